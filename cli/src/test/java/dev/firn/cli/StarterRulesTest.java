package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.cli.internal.command.StarterFile;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("server")
class StarterRulesTest {
  /** A view stands in for Citus's catalog. */
  @Test
  void noRuleMatchesATableThatWouldBeParked(@TempDir Path folder) throws Exception {
    Path file = folder.resolve("firn.yaml");
    String text;
    try (LocalPostgres postgres = LocalPostgres.start()) {
      CliTestDatabase database =
          CliTestDatabase.create(
              postgres,
              "shop",
              """
              CREATE TABLE plain (id int PRIMARY KEY);
              CREATE TABLE sharded (id int PRIMARY KEY);
              CREATE VIEW pg_dist_partition (logicalrelid) AS VALUES ('sharded'::regclass)
              """);
      text =
          new StarterFile(database.url(), Optional.empty(), Optional.empty())
              .generate(file, Map.of());
    }

    PipelineSettings settings = PipelineFile.parse(text, file, Map.of());
    assertThat(settings.ruleFor(new TableName("public", "plain"))).isPresent();
    assertThat(settings.ruleFor(new TableName("public", "sharded"))).isEmpty();
    assertThat(text).contains("Left out, because Citus", "Athena needs format 2");
  }
}

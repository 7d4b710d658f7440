package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.servers.LocalMySql;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlExampleTest {
  private static final Path EXAMPLE = Path.of("../examples/mysql");

  @ParameterizedTest
  @EnumSource
  void theExampleRunsAsItIs(LocalMySql.Flavor flavor) throws IOException, SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      Path file =
          Files.copy(EXAMPLE.resolve("firn.yaml"), pipeline.folder().resolve("example.yaml"));
      PipelineSettings settings =
          PipelineFile.load(
              file,
              Map.of(
                  "MYSQL_ADDRESS", pipeline.server().address(), "FIRN_MASK_KEY", "k".repeat(64)));
      pipeline.sql(Files.readString(EXAMPLE.resolve("shop.sql")));
      assertThat(new IngestEngine(settings).sync().rowsCopied()).isEqualTo(5);
      pipeline.sql(Files.readString(EXAMPLE.resolve("changes.sql")));
      assertThat(new IngestEngine(settings).sync().rowsCopied()).isZero();

      assertThat(
              pipeline.query(
                  "SELECT o.id, name, length(email), status, total, currency FROM shop.orders o"
                      + " JOIN shop.customers c ON c.id = customer_id ORDER BY 1"))
          .containsExactly(
              "1|Ann|64|paid|19.90|EUR", "3|Bo|null|new|42.00|EUR", "4|Bo|null|shipped|7.50|CHF");
    }
  }

  @Test
  void initWritesAFileThatSyncs() throws SQLException, IOException {
    try (MySqlPipeline pipeline = new MySqlPipeline(LocalMySql.Flavor.MARIADB)) {
      pipeline.sql(
          "CREATE TABLE `odd ``name'` (id int PRIMARY KEY); INSERT INTO `odd ``name'` VALUES (7)");
      try (FirnProcess init =
          new FirnProcess(
              pipeline.folder(),
              List.of(),
              Map.of(),
              List.of("init", pipeline.server().url(pipeline.name())))) {
        init.assertExits(0);
      }
      Path file = pipeline.folder().resolve("firn.yaml");
      assertThat(file).content().contains("key id");
      new IngestEngine(PipelineFile.load(file, Map.of())).sync();
      pipeline.sql(
          "ALTER TABLE `odd ``name'` ADD `a``b` int DEFAULT 1; INSERT INTO `odd ``name'` VALUES (8,"
              + " 2)");
      assertThat(new IngestEngine(PipelineFile.load(file, Map.of())).sync().rowsCopied()).isZero();

      assertThat(pipeline.query("SELECT * FROM $.odd__name_ ORDER BY 1"))
          .containsExactly("7|1", "8|2");
    }
  }
}

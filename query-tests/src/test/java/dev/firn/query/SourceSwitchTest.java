package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalMySql;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A pipeline's name and lake stay, and its source becomes one of another kind. */
class SourceSwitchTest {
  @AutoClose
  private final PostgresTestDatabase postgres =
      new PostgresTestDatabase(SharedServers.postgres(), "UTF8");

  @AutoClose private final MySqlPipeline fixture = new MySqlPipeline(LocalMySql.Flavor.MARIADB);

  @AutoClose
  private final MongoTestDatabase mongo = new MongoTestDatabase(SharedServers.mongo(), fixture);

  @ParameterizedTest
  @ValueSource(strings = {"postgres", "mysql", "mongodb", "files"})
  void isRefusedAndLeavesTheLakeAlone(String first) {
    String table = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";
    postgres.execute(table);
    fixture.sql(table);
    mongo.insert("t", "{_id: 1}");
    DebeziumEvents.append(fixture.folder().resolve("in"), DebeziumEvents.insert("t", "{'id':1}"));
    Map<String, String> sources =
        Map.of(
            "postgres",
            "{type: postgres, url: '%s', reader: direct}"
                .formatted(postgres.server().url(postgres.name())),
            "mysql",
            "{type: mysql, url: '%s'}".formatted(fixture.server().url(fixture.name())),
            "mongodb",
            mongo.yaml(),
            "files",
            "{type: files, path: in, format: debezium-json}");
    fixture.sourceKeys(sources.get(first)).sync();
    Map<String, Snapshot> before = snapshots();

    for (String next : List.of("mysql", "mongodb", "files")) {
      if (!next.equals(first)) {
        fixture.sourceKeys(sources.get(next));
        for (Runnable command :
            List.<Runnable>of(fixture.engine()::sync, fixture.engine()::recopyAll)) {
          assertThatThrownBy(command::run, next)
              .isInstanceOf(FirnException.NeedsDecision.class)
              .hasMessageContaining("another kind of source");
        }
      }
    }
    assertThat(snapshots()).isNotEmpty().isEqualTo(before);
    fixture.sourceKeys(sources.get(first)).sync();
  }

  private Map<String, Snapshot> snapshots() {
    Map<String, Snapshot> current = new TreeMap<>();
    fixture.lake().tables().forEach((name, table) -> current.put(name, table.currentSnapshot()));
    return current;
  }
}

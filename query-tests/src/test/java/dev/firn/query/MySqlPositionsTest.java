package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalMySql;
import dev.firn.servers.LocalMySql.Flavor;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlPositionsTest {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)";

  @ParameterizedTest
  @EnumSource
  void filesAndOffsetsHoldAcrossRotationsUntilAPurge(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor).source(", positions: file")) {
      pipeline.step(TABLE);
      pipeline.step(
          "INSERT INTO t VALUES (2, 2); FLUSH BINARY LOGS; ALTER TABLE t ADD w int DEFAULT 1;"
              + " UPDATE t SET v = 0; FLUSH BINARY LOGS");
      assertThat(pipeline.sync().checkpoint().orElseThrow().position().text())
          .matches("binlog\\.\\d+:\\d+");
      assertThat(pipeline.copies("t")).isOne();

      pipeline.sql("DELETE FROM t WHERE id = 1");
      MySqlPipeline.purge(pipeline.session());
      assertGap(pipeline, "now starts at binlog.");
      pipeline.source("").engine().recopyAll();
      pipeline.step("INSERT INTO t VALUES (3, 3, 3)");
      assertThat(pipeline.sync().checkpoint().orElseThrow().position().text())
          .startsWith("1/")
          .doesNotContain("binlog");
    }
  }

  @ParameterizedTest
  @CsvSource({
    "MYSQL, @@gtid_executed",
    "MYSQL, file",
    "MARIADB, @@gtid_binlog_pos",
    "MARIADB, file"
  })
  void startsFromAGivenPositionWithoutACopy(Flavor flavor, String kind) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.sql(TABLE);
      String tooEarly = position(pipeline, kind);
      pipeline.sql("INSERT INTO t VALUES (0, 0); ALTER TABLE t ADD w int");
      String start = position(pipeline, kind);
      pipeline.sql(
          "INSERT INTO t VALUES (2, 2, 2), (3, 3, 3); UPDATE t SET w = 1 WHERE id = 1; DELETE FROM"
              + " t WHERE id = 3");

      assertThatThrownBy(pipeline.source(", start: '" + tooEarly + "'")::sync)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContaining("have changed since source.start");
      assertThatThrownBy(pipeline.source(", start: 'binlog.999999:4'")::sync)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContaining("the binlog reaches from");
      assertThat(pipeline.source(", start: '" + start + "'").sync().rowsCopied()).isZero();
      assertThat(pipeline.query("SELECT * FROM $.t ORDER BY id")).containsExactly("1|1|1", "2|2|2");
    }
  }

  /** Its GTIDs come again, and soon there are more of them than the lake has seen. */
  @ParameterizedTest
  @EnumSource
  void aServerThatWasResetIsAGapEvenOnceItIsAheadAgain(Flavor flavor) throws SQLException {
    String reset = flavor == Flavor.MYSQL ? "RESET BINARY LOGS AND GTIDS;" : "RESET MASTER;";
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.step(reset + TABLE);
      // A file's time has whole seconds.
      pipeline.sql(
          "DO SLEEP(1); UPDATE t SET v = 2;" + reset + "UPDATE t SET id = id + 1;".repeat(20));

      assertGap(pipeline, "it was reset");
      pipeline.engine().recopyAll();
      pipeline.step("INSERT INTO t VALUES (0, 0)");
    }
  }

  @ParameterizedTest
  @EnumSource
  void gtidsCarryOverToAReplica(Flavor flavor) throws SQLException {
    boolean mysql = flavor == Flavor.MYSQL;
    try (LocalMySql replica =
            LocalMySql.builder(flavor)
                .setting("server-id", "2")
                .setting("log-slave-updates", "ON")
                .start();
        Connection promoted = replica.connect("mysql");
        MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      replica.createDatabase(pipeline.name());
      pipeline.sql(mysql ? "RESET BINARY LOGS AND GTIDS" : "RESET MASTER");
      MySqlPipeline.execute(
          promoted,
          (mysql
                  ? "RESET BINARY LOGS AND GTIDS; CHANGE REPLICATION SOURCE TO SOURCE_HOST ="
                      + " '127.0.0.1', SOURCE_PORT = %s, SOURCE_USER = 'root',"
                      + " SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1; START REPLICA"
                  : "RESET MASTER; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %s,"
                      + " MASTER_USER = 'root', MASTER_USE_GTID = slave_pos; START REPLICA")
              .formatted(pipeline.server().port()));
      pipeline.step(TABLE);
      // A tag, or another domain.
      pipeline.sql(
          (mysql ? "SET gtid_next = 'AUTOMATIC:batch'" : "SET gtid_domain_id = 7")
              + "; INSERT INTO t VALUES (2, 2)");
      pipeline.sync();
      pipeline.sql("ALTER TABLE t ADD w int DEFAULT 5; INSERT INTO t VALUES (3, 3, 3)");
      MySqlPipeline.execute(
          promoted,
          "DO %s('%s', 120); STOP REPLICA; USE %s; UPDATE t SET v = 0 WHERE id = 1"
              .formatted(
                  mysql ? "WAIT_FOR_EXECUTED_GTID_SET" : "MASTER_GTID_WAIT",
                  position(pipeline, mysql ? "@@gtid_executed" : "@@gtid_binlog_pos"),
                  pipeline.name()));

      pipeline.sourceKeys("{type: mysql, url: '%s'}".formatted(replica.url(pipeline.name())));
      assertThat(pipeline.sync().rowsCopied()).isZero();
      assertThat(pipeline.query("SELECT * FROM $.t ORDER BY id"))
          .containsExactly("1|0|5", "2|2|5", "3|3|3");

      // The former primary lacks the last change.
      assertGap(pipeline.source(""), "put back to an earlier state");
      // On MariaDB its numbers are now ahead of the lake's, in another history.
      pipeline.sql("INSERT INTO t (id) VALUES (4); INSERT INTO t (id) VALUES (5)");
      assertGap(pipeline, "The lake was left as it is");
      pipeline.engine().recopyAll();
      pipeline.step("DELETE FROM t WHERE id = 4");
    }
  }

  @Test
  void aServiceOutlastsARestartOfTheServer() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline.settings("commit: {interval: 50ms}").step(TABLE);
      try (BackgroundRun service = pipeline.run()) {
        pipeline.sql("INSERT INTO t VALUES (2, 2)");
        service.await("it streams", () -> pipeline.query("SELECT id FROM $.t").size() == 2);
        pipeline.server().restart();
        try (Connection again = pipeline.connect()) {
          MySqlPipeline.execute(again, "DELETE FROM t WHERE id = 1");
        }
        service.await(
            "it goes on", () -> pipeline.query("SELECT * FROM $.t").equals(List.of("2|2")));
      }
      assertThat(pipeline.copies("t")).isOne();
    }
  }

  /** As most MySQL servers are set up. */
  @Test
  void aServerWithoutGtidsIsFollowedByFileAndOffset() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.withoutGtids(
          () -> {
            pipeline.step(TABLE);
            pipeline.step("UPDATE t SET v = 2");
          });
      pipeline.step("INSERT INTO t VALUES (2, 2)");
      assertThat(pipeline.copies("t")).isOne();
      assertThat(pipeline.sync().checkpoint().orElseThrow().position().text())
          .startsWith("binlog.");
    }
  }

  private static String position(MySqlPipeline pipeline, String kind) {
    if (!kind.equals("file")) {
      return pipeline.value("SELECT " + kind).replace("\n", "");
    }
    List<List<Object>> files = JdbcRows.read(pipeline.session(), "SHOW BINARY LOGS");
    return files.get(files.size() - 1).get(0) + ":" + files.get(files.size() - 1).get(1);
  }

  private static void assertGap(MySqlPipeline pipeline, String cause) {
    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll(cause, "firn recopy --all");
  }
}

package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.servers.LocalMySql;
import dev.firn.servers.LocalMySql.Flavor;
import dev.firn.servers.TcpRelay;
import dev.firn.source.CheckFinding;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** One table's trouble stays with it, no wait is endless, and the server never waits for Firn. */
class MySqlTroubleTest {
  private static final String TWO_TABLES =
      "CREATE TABLE good (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, v longblob);"
          + " INSERT INTO t VALUES (1, 'a');";

  /** Ten megabytes, which no buffer on the way holds. */
  private static final String LARGE_TABLE =
      """
      CREATE TABLE t (id int PRIMARY KEY, v text);
      INSERT INTO t WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 500) SELECT n, REPEAT('x', 20000) FROM s;
      """;

  @ParameterizedTest
  @EnumSource
  void aTableThatTheUserCanNoLongerSeeIsParkedUntilItMayAgain(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      String user = pipeline.name();
      pipeline.sql(
          TWO_TABLES
              + """
              CREATE TABLE gone LIKE good; CREATE TABLE part LIKE t; CREATE USER %1$s IDENTIFIED BY 'x';
              GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %1$s; GRANT SELECT ON good TO %1$s;
              GRANT SELECT ON t TO %1$s; GRANT SELECT ON gone TO %1$s; GRANT SELECT ON part TO %1$s
              """
                  .formatted(user));
      pipeline
          .sourceKeys(
              "{type: mysql, url: 'mysql://%s:x@%s/%1$s'}"
                  .formatted(user, pipeline.server().address()))
          .sync();

      pipeline.sql(
          """
          REVOKE SELECT ON t FROM %1$s; REVOKE SELECT ON part FROM %1$s; GRANT SELECT (id) ON part TO %1$s;
          CREATE TABLE _t_gho LIKE t; GRANT SELECT ON _t_gho TO %1$s; DROP TABLE gone;
          ALTER TABLE t ADD n int; INSERT INTO t VALUES (2, 'b', 2); INSERT INTO part VALUES (1, 'c'); INSERT INTO good VALUES (1)
          """
              .formatted(user));
      Map<String, String> parked = pipeline.engine().sync().parked();
      assertThat(parked).containsOnlyKeys(pipeline.inLake("t"), pipeline.inLake("part"));
      assertThat(parked.values()).allMatch(reason -> reason.contains("GRANT SELECT ON"));
      assertThat(pipeline.lake().has(pipeline.inLake("_t_gho"))).isFalse();
      assertThat(pipeline.engine().check())
          .filteredOn(finding -> finding.isFailure() || finding.text().contains("recopy"))
          .extracting(CheckFinding::subject)
          .containsExactlyInAnyOrderElementsOf(parked.keySet());
      pipeline.assertEqual("good");

      pipeline.step("DROP TABLE _t_gho; GRANT SELECT ON %s.* TO %1$s".formatted(user));
      assertThat(pipeline.copies("t")).isOne();
    }
  }

  /**
   * A statement on two tables keeps its exclusive lock on the first while it waits for the other.
   */
  @ParameterizedTest
  @EnumSource
  void aMetadataLockHoldsBackOnlyItsTable(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor);
        Connection reader = pipeline.connect();
        Connection migration = pipeline.connect()) {
      pipeline.settings("tables: [{match: $.good}, {match: $.t}]");
      pipeline.sql(
          TWO_TABLES
              + "ALTER TABLE t ADD p int, ADD FOREIGN KEY (p) REFERENCES good (id); CREATE TABLE z"
              + " (id int)");
      pipeline.sync();
      pipeline.sql("INSERT INTO good VALUES (1); INSERT INTO t (id) VALUES (2)");
      MySqlPipeline.execute(reader, "BEGIN; SELECT * FROM z");
      CompletableFuture<Void> renaming =
          inBackground(() -> MySqlPipeline.execute(migration, "RENAME TABLE t TO t2, z TO z2"));
      String waiting =
          "SELECT COALESCE(MAX(ID), 0) FROM information_schema.PROCESSLIST WHERE DB = DATABASE()"
              + " AND STATE LIKE 'Waiting for table metadata%'";
      Await.until("the rename waits", () -> !pipeline.value(waiting).equals("0"));

      assertThat(pipeline.syncExpectingParked(pipeline.inLake("t"))).contains("metadata lock");
      pipeline.assertEqual("good");

      pipeline.sql("KILL QUERY " + pipeline.value(waiting));
      assertThatThrownBy(renaming::join).hasMessageContaining("RENAME");
      pipeline.sync();
      pipeline.assertEqual("t");
    }
  }

  /** The large event takes two packets, and the reader must find the next one behind them. */
  @Test
  void aRowOverTheLimitParksItsTableUntilItIsShortened() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.step(TWO_TABLES);
      pipeline.sql("INSERT INTO t VALUES (7, REPEAT('x', 17e6)); INSERT INTO good VALUES (1)");
      LoweredLimits.with(
          "firn.mysql.max-row-bytes",
          1 << 20,
          () -> {
            String reason = pipeline.syncExpectingParked(pipeline.inLake("t"));
            pipeline.assertEqual("good");
            assertThat(pipeline.value(reason.replaceFirst("(?s).*(SELECT .* > \\d+).*", "$1")))
                .isEqualTo("7");
            pipeline.step("UPDATE t SET v = 'short' WHERE id = 7");
          });
    }
  }

  @Test
  void aCopyGivesWayToDdlInTheMiddleOfARangeAndGoesOn() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.settings("copy: {workers: 1, max-rate: 100KB/s}");
      pipeline.sql("SET lock_wait_timeout = 30; " + LARGE_TABLE);
      CompletableFuture<SessionOutcome> sync =
          CompletableFuture.supplyAsync(pipeline::sync, task -> new Thread(task).start());
      awaitCopy(pipeline);

      pipeline.sql("DELETE FROM t WHERE id > 1; ALTER TABLE t ADD INDEX (v(9))");

      assertThat(sync.join().complete()).isTrue();
      pipeline.assertEqual("t");
    }
  }

  /** An open transaction that has chosen to be anonymous counts as committing. */
  @Test
  void aCopyThatFindsNoQuietMomentWaitsAlone() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.withoutGtids(
          () -> {
            pipeline.step("CREATE TABLE good (id int PRIMARY KEY)");
            pipeline.sql("CREATE TABLE t LIKE good; INSERT INTO good VALUES (1)");
            pipeline.sql("SET gtid_next = ANONYMOUS; BEGIN");
            try {
              LoweredLimits.with(
                  "firn.snapshot.wait-ms",
                  1,
                  () ->
                      assertThat(pipeline.syncExpectingParked(pipeline.inLake("t")))
                          .contains("gtid_mode = ON"));
            } finally {
              pipeline.sql("ROLLBACK; SET gtid_next = AUTOMATIC");
            }
            pipeline.assertEqual("good");
            pipeline.step("DO 0");
          });
    }
  }

  @Test
  void aFrozenConnectionIsGivenUp() throws SQLException, IOException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB);
        TcpRelay relay = new TcpRelay(pipeline.server().port())) {
      pipeline.sql(TWO_TABLES);
      pipeline.sourceKeys(
          "{type: mysql, url: 'mysql://root@127.0.0.1:%d/%s?sslMode=disabled'}"
              .formatted(relay.port(), pipeline.name()));
      // The first is a copy's query, and the second is sent only on the binlog's connection.
      for (String statement : new String[] {"SELECT `id`, `v`", "@master_binlog_checksum"}) {
        relay.freezeAt(statement);
        LoweredLimits.withShortStall(
            () ->
                assertThatThrownBy(pipeline::sync, statement)
                    .isInstanceOf(FirnException.OutsideFailure.class)
                    .hasMessageContaining("no progress"));
      }
      relay.thaw();
      pipeline.step("INSERT INTO good VALUES (1)");
    }
  }

  @ParameterizedTest
  @EnumSource
  @Tag("other-servers")
  void theServerWaitsForFirnNeitherAtACommitNorAtItsShutdown(Flavor flavor) throws SQLException {
    LocalMySql.Builder builder = LocalMySql.builder(flavor);
    String role = flavor == Flavor.MYSQL ? "source" : "master";
    if (flavor == Flavor.MYSQL) {
      builder.setting("plugin-load-add", "semisync_source.so");
    }
    try (LocalMySql server = builder.start();
        MySqlPipeline pipeline = new MySqlPipeline(server)) {
      pipeline.settings("copy: {workers: 1, max-rate: 10KB/s}\ncommit: {interval: 100ms}");
      pipeline.step("CREATE TABLE good (id int PRIMARY KEY)");
      pipeline.sql(LARGE_TABLE);
      pipeline.sql(
          "SET GLOBAL rpl_semi_sync_%s_enabled = ON, GLOBAL rpl_semi_sync_%1$s_timeout = 1"
              .formatted(role));
      String file;
      try (BackgroundRun service = pipeline.run()) {
        awaitCopy(pipeline);
        pipeline.sql("INSERT INTO good VALUES (1)");
        service.await("the row has come", () -> !pipeline.query("SELECT * FROM $.good").isEmpty());
        assertThat(
                pipeline.value(
                    "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%s_clients'".formatted(role)))
            .endsWith("|0");

        file =
            pipeline.value("SHOW " + (flavor == Flavor.MYSQL ? "BINARY LOG" : "MASTER") + " STATUS")
                .split("\\|", -1)[0];
        server.stop();
      }
      // A server that had to be killed has no such last event.
      server.resume();
      try (Connection again = pipeline.connect()) {
        assertThat(JdbcRows.lines(again, "SHOW BINLOG EVENTS IN '" + file + "'"))
            .last()
            .asString()
            .contains("|Stop|");
      }
    }
  }

  /** Waits until the server has rows that the throttled copy does not take yet. */
  private static void awaitCopy(MySqlPipeline pipeline) {
    String reading =
        "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND INFO LIKE"
            + " 'SELECT `id`, `v`%'";
    Await.until("the copy reads", () -> !pipeline.value(reading).equals("0"));
  }

  private static CompletableFuture<Void> inBackground(Runnable work) {
    return CompletableFuture.runAsync(work, task -> new Thread(task).start());
  }
}

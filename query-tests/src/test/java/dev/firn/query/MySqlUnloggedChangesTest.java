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
import org.junit.jupiter.params.provider.EnumSource;

/** Changes that leave no row events for their table, but some other trace. */
class MySqlUnloggedChangesTest {
  @ParameterizedTest
  @EnumSource
  void aStatementThatReachesAnotherDatabaseThroughATrigger(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.sql(
          """
          CREATE TABLE t (id int PRIMARY KEY); CREATE DATABASE %s_b;
          CREATE TABLE %1$s_b.loud (id int); CREATE TABLE %1$s_b.quiet (id int);
          CREATE TRIGGER %1$s_b.passes AFTER INSERT ON %1$s_b.loud FOR EACH ROW INSERT INTO %1$s.t VALUES (NEW.id)
          """
              .formatted(pipeline.name()));
      pipeline.sync();
      String statement =
          "SET binlog_format = STATEMENT; INSERT INTO %s_b.%s VALUES (1); SET binlog_format = ROW";

      pipeline.step(statement.formatted(pipeline.name(), "loud"));
      pipeline.step(statement.formatted(pipeline.name(), "quiet"));

      // Only MySQL logs which databases a statement has reached.
      assertThat(pipeline.copies("t")).isEqualTo(flavor == Flavor.MYSQL ? 2 : 3);
    }
  }

  @Test
  void cascadesThatTheCatalogNoLongerShows() throws SQLException {
    // The name of each case, and what its script does to the tables @_top, @_mid and @_low.
    List<String[]> cases =
        """
        renamed | RENAME TABLE @_mid TO @_away; DELETE FROM @_away; RENAME TABLE @_away TO @_mid
        above | ALTER TABLE @_mid ADD CONSTRAINT @_k FOREIGN KEY (id) REFERENCES @_top (id) ON DELETE CASCADE; DELETE FROM @_top; ALTER TABLE @_mid DROP FOREIGN KEY @_k
        inline | ALTER TABLE @_low ADD (t int DEFAULT 1, CONSTRAINT @_k FOREIGN KEY (t) REFERENCES @_top (id) ON DELETE CASCADE); DELETE FROM @_top; ALTER TABLE @_low DROP FOREIGN KEY @_k
        updates | ALTER TABLE @_low ADD CONSTRAINT @_k FOREIGN KEY (n) REFERENCES @_mid (n) ON UPDATE CASCADE; UPDATE @_mid SET n = 2; ALTER TABLE @_low DROP FOREIGN KEY @_k
        """
            .lines()
            .map(line -> line.split(" \\| ", -1))
            .toList();
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      for (String[] parts : cases) {
        pipeline.sql(
            """
            CREATE TABLE @_top (id int PRIMARY KEY); CREATE TABLE @_mid (id int PRIMARY KEY, n int UNIQUE);
            CREATE TABLE @_low (id int PRIMARY KEY, n int, FOREIGN KEY (id) REFERENCES @_mid (id) ON DELETE CASCADE);
            INSERT INTO @_top VALUES (1); INSERT INTO @_mid VALUES (1, 1); INSERT INTO @_low VALUES (1, 1)
            """
                .replace("@", parts[0]));
      }
      pipeline.settings("tables: [{match: $.*_low}]").sync();
      cases.forEach(parts -> pipeline.sql(parts[1].replace("@", parts[0])));
      pipeline.sync();
      assertThat(cases).allSatisfy(parts -> pipeline.assertEqual(parts[0] + "_low"));
    }
  }

  @Test
  void aServerThatLogsItsCascadesNeedsNoCopyWhenForeignKeysComeAndGo() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.sql(
          """
          CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3), (4);
          CREATE TABLE c (id int PRIMARY KEY, CONSTRAINT k FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE);
          INSERT INTO c VALUES (1), (2), (3)
          """);
      pipeline.sync();
      pipeline.step(
          """
          SET foreign_key_checks = 0; DELETE FROM p WHERE id = 4; SET foreign_key_checks = 1;
          DELETE FROM p WHERE id = 1; ALTER TABLE c DROP FOREIGN KEY k
          """);
      pipeline.step(
          """
          ALTER TABLE c ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE;
          DELETE FROM p WHERE id = 2; ALTER TABLE c DROP FOREIGN KEY k
          """);
      boolean logsCascades =
          !JdbcRows.lines(pipeline.session(), "SHOW VARIABLES LIKE 'innodb_native_foreign_keys'")
              .isEmpty();
      assertThat(pipeline.copies("c")).isEqualTo(logsCascades ? 1 : 3);
    }
  }

  @Test
  void aVirtualColumnThatChangesByItself() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline
          .settings("tables: [{match: $.without, columns: {age: {exclude: true}}}, {match: $.*}]")
          .sql(
              """
              CREATE TABLE t (id int PRIMARY KEY, born datetime, age bigint AS (TIMESTAMPDIFF(MICROSECOND, born, NOW(6))) VIRTUAL);
              CREATE TABLE without LIKE t; INSERT INTO t (id, born) VALUES (1, '2000-01-01')
              """);
      pipeline.sync();
      long then = Long.parseLong(pipeline.value("SELECT age FROM t"));
      pipeline.sync();

      assertThat(Long.parseLong(pipeline.query("SELECT age FROM $.t").get(0))).isGreaterThan(then);
      assertThat(pipeline.copies("without")).isOne();
    }
  }

  /** MariaDB's default. No check of the settings meets the replica while it runs. */
  @Test
  void aReplicaThatAppliedChangesWithoutLoggingThemIsAGap() throws SQLException {
    LocalMySql primary = SharedServers.mysql(Flavor.MARIADB);
    try (LocalMySql replica = LocalMySql.builder(Flavor.MARIADB).setting("server-id", "2").start();
        MySqlPipeline pipeline = new MySqlPipeline(replica);
        Connection application = primary.connect("mysql")) {
      String table = "CREATE TABLE %s.t (id int PRIMARY KEY)".formatted(pipeline.name());
      primary.createDatabase(pipeline.name());
      MySqlPipeline.execute(application, table);
      pipeline.sql(
          """
          %s; SET GLOBAL gtid_slave_pos = '%s';
          CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos
          """
              .formatted(table, position(application), primary.port()));
      pipeline.sync();

      MySqlPipeline.execute(application, "INSERT INTO %s.t VALUES (1)".formatted(pipeline.name()));
      pipeline.sql(
          "START REPLICA; DO MASTER_GTID_WAIT('%s', 120); STOP REPLICA"
              .formatted(position(application)));

      assertThatThrownBy(pipeline::sync)
          .isInstanceOf(FirnException.NeedsDecision.class)
          .hasMessageContainingAll("log_slave_updates", "firn recopy --all");
      pipeline.engine().recopyAll();
      pipeline.step("INSERT INTO t VALUES (2)");
      assertThat(pipeline.query("SELECT id FROM $.t ORDER BY id")).containsExactly("1", "2");
    }
  }

  private static String position(Connection mariaDb) {
    return JdbcRows.lines(mariaDb, "SELECT @@gtid_binlog_pos").get(0);
  }
}

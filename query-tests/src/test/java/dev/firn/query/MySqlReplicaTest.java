package dev.firn.query;

import static dev.firn.servers.LocalMySql.Flavor.MYSQL;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** MySQL 9.6 logs its own cascades, but not those of the changes that it applies for an 8.4. */
@Tag("other-servers")
class MySqlReplicaTest {
  private static final String TABLES =
      """
      CREATE TABLE parent (id int PRIMARY KEY, v int);
      CREATE TABLE child (id int PRIMARY KEY, p int, CONSTRAINT up FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
      CREATE TABLE leaf (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES child (id) ON DELETE SET NULL);
      INSERT INTO parent VALUES (1, 1), (2, 2), (3, 3); INSERT INTO child SELECT * FROM parent; INSERT INTO leaf SELECT * FROM parent
      """;

  private static LocalMySql primary;
  private static LocalMySql replica;

  @AutoClose private MySqlPipeline pipeline;
  @AutoClose private Connection application;

  @BeforeAll
  static void replicate() throws SQLException {
    primary = LocalMySql.builder(MYSQL).release("8.4").start();
    replica = LocalMySql.builder(MYSQL).release("9.6").setting("server-id", "2").start();
    try (Connection first = primary.connect("mysql");
        Connection second = replica.connect("mysql")) {
      MySqlPipeline.execute(first, "RESET BINARY LOGS AND GTIDS");
      MySqlPipeline.execute(
          second,
          """
          CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, SOURCE_USER = 'root',
            SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1; START REPLICA
          """
              .formatted(primary.port()));
    }
  }

  @AfterAll
  static void stop() {
    for (LocalMySql server : new LocalMySql[] {replica, primary}) {
      if (server != null) {
        server.close();
      }
    }
  }

  @BeforeEach
  void createTables() throws SQLException {
    pipeline = new MySqlPipeline(replica);
    application = primary.connect("mysql");
    onPrimary("CREATE DATABASE IF NOT EXISTS %s; USE %1$s;".formatted(pipeline.name()) + TABLES);
    assertThat(pipeline.value("SELECT @@innodb_native_foreign_keys + 0")).isEqualTo("0");
  }

  @Test
  void cascadesFromThePrimaryReachTheLake() {
    pipeline.sync();
    onPrimary("UPDATE parent SET v = 9");
    assertThat(pipeline.sync().rowsCopied()).as("after what cannot cascade").isZero();

    for (String change :
        List.of(
            "DELETE FROM parent WHERE id = 1",
            "UPDATE parent SET id = 5 WHERE id = 2",
            "DELETE FROM parent WHERE id = 3; ALTER TABLE child DROP FOREIGN KEY up",
            """
            ALTER TABLE child ADD CONSTRAINT again FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE;
            DELETE FROM parent; ALTER TABLE child DROP FOREIGN KEY again
            """)) {
      onPrimary(change);
      pipeline.step("DO 0");
    }
    assertThat(pipeline.query("SELECT * FROM $.leaf ORDER BY id"))
        .containsExactly("1|null", "2|null", "3|null");
  }

  @Test
  void soDoThoseThroughATableThatFirnMayNotSee() {
    pipeline.sql(
        """
        CREATE USER %s IDENTIFIED BY 'x'; GRANT SELECT ON leaf TO %1$s;
        GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %1$s
        """
            .formatted(pipeline.name()));
    pipeline
        .sourceKeys(
            "{type: mysql, password: x, url: 'mysql://%s@%s/%1$s'}"
                .formatted(pipeline.name(), replica.address()))
        .sync();
    pipeline.sql("DELETE FROM parent WHERE id = 3");
    assertThat(pipeline.sync().rowsCopied()).as("after the replica's own cascade").isZero();

    onPrimary("DELETE FROM parent WHERE id = 1");
    pipeline.sync();
    pipeline.assertEqual("leaf");
  }

  @Test
  void itsOwnCascadesNeedNoCopy() {
    pipeline.sync();
    pipeline.step("DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 5 WHERE id = 2");
    assertThat(List.of(pipeline.copies("child"), pipeline.copies("leaf"))).containsOnly(1);
  }

  @Test
  void aTableThatIsTooLargeToCopyAgainIsParked() {
    pipeline.settings("recopy-max-size: 1KB\ntables: [{match: $.child}]").sync();
    onPrimary("DELETE FROM parent WHERE id = 1");
    assertThat(pipeline.syncExpectingParked(pipeline.inLake("child")))
        .contains("deletes in " + pipeline.inLake("parent"), "firn recopy");
    pipeline.recopy(pipeline.inLake("child"));
    pipeline.assertEqual("child");
  }

  private void onPrimary(String script) {
    MySqlPipeline.execute(application, script);
    assertThat(
            pipeline.value(
                "SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', 120)"
                    .formatted(JdbcRows.lines(application, "SELECT @@gtid_executed").get(0))))
        .isEqualTo("0");
  }
}

package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql.Flavor;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlSchemaTest {
  /**
   * Ways to change the table {@code @} with no row event, one a line, after what the table needs
   * for it.
   */
  private static final String UNLOGGED =
      """
      dropped_partition | PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (2), PARTITION b VALUES LESS THAN (9)) | ALTER TABLE @ DROP PARTITION a
      emptied_partition | PARTITION BY HASH (id) PARTITIONS 2 | ALTER TABLE @ TRUNCATE PARTITION p1
      exchanged | PARTITION BY HASH (id) PARTITIONS 2 | CREATE TABLE @_x (id int PRIMARY KEY, n int, s varchar(9)); ALTER TABLE @ EXCHANGE PARTITION p0 WITH TABLE @_x; DROP TABLE @_x
      swapped | | CREATE TABLE @_gho LIKE @; ALTER TABLE @_gho ADD extra int NOT NULL; INSERT INTO @_gho SELECT *, 5 FROM @; RENAME /* gh-ost */ TABLE @ TO @_del, @_gho TO @; DROP TABLE @_del
      recreated | | DROP TABLE @; CREATE TABLE @ (id int PRIMARY KEY, n int, s varchar(9))
      shortened | | SET sql_mode = ''; ALTER TABLE @ MODIFY s varchar(2); SET sql_mode = DEFAULT
      there_and_back | | SET sql_mode = ''; ALTER TABLE @ MODIFY n tinyint; ALTER TABLE @ MODIFY n int; SET sql_mode = DEFAULT
      default_changed | | ALTER TABLE @ ADD d date DEFAULT '2020-01-01'; ALTER TABLE @ ALTER d SET DEFAULT '2020-01-02'
      rounded_default | | ALTER TABLE @ ADD d float DEFAULT 1.2345678; ALTER TABLE @ ADD e int, FORCE
      computed_default | | ALTER TABLE @ ADD d datetime DEFAULT CURRENT_TIMESTAMP
      rekeyed | | ALTER TABLE @ DROP PRIMARY KEY; INSERT INTO @ VALUES (1, 7, 'twice'); DELETE FROM @ WHERE n = 7; ALTER TABLE @ ADD PRIMARY KEY (id)
      unlogged_ddl | | SET sql_log_bin = 0; ALTER TABLE @ ADD d int DEFAULT 1; SET sql_log_bin = 1
      minimal_image | | SET binlog_row_image = MINIMAL; UPDATE @ SET n = 0; SET binlog_row_image = FULL
      """;

  @ParameterizedTest
  @EnumSource
  void everydayDdlInABacklogNeedsNoCopy(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.step(
          """
          CREATE TABLE t (id int PRIMARY KEY, n int unsigned, gone text, `old name` varchar(5) CHARACTER SET latin1,
            e enum('a', 'c'), f float, p decimal(5,2), last int, twice int AS (id * 2) VIRTUAL);
          INSERT INTO t VALUES (1, 1, 'x', 'é', 'c', 0.1, 1.5, 1, DEFAULT);
          CREATE TABLE again (id int PRIMARY KEY, v int DEFAULT 7); INSERT INTO again VALUES (1, 1)
          """);
      Map<String, Integer> fields = pipeline.lake().fieldIds(pipeline.inLake("t"));
      pipeline.step(
          """
          INSERT INTO t VALUES (2, 4294967295, 'x', 'ü', 'c', 0.2, 2.5, 2, DEFAULT);
          ALTER TABLE t ADD COLUMN plain int AFTER id, ADD (status varchar(9) NOT NULL DEFAULT 'née 🙂', zero int NOT NULL);
          INSERT INTO t (id, plain, n, e, zero) VALUES (3, 3, 3, 'a', 3);
          /* a tool's note */ alter table `t` drop gone, rename column `old name` to `größe`, ADD INDEX by_n (n) COMMENT 'a, DROP n';
          UPDATE t SET plain = 5 WHERE id = 3;
          ALTER TABLE t MODIFY n bigint, MODIFY e enum('a', 'b', 'c'), MODIFY f double, CHANGE p price decimal(9,2),
            MODIFY last int FIRST, MODIFY `größe` varchar(300) CHARACTER SET utf8mb4, ALGORITHM = COPY;
          INSERT INTO t (id, n, e, `größe`, price, zero) VALUES (4, -4, 'b', '🙂', 1234567.89, 4);
          ALTER TABLE t ADD passing int; INSERT INTO t (id, passing, zero) VALUES (5, 5, 5); ALTER TABLE t DROP passing;
          ALTER TABLE t ADD since date DEFAULT '2020-02-29', ADD rate double DEFAULT 1.2345678, ADD flag bit(1) DEFAULT 1, ADD raw binary(2) DEFAULT X'01';
          DROP INDEX by_n ON t; OPTIMIZE TABLE t; ANALYZE TABLE t;
          INSERT INTO again VALUES (2, 2); ALTER TABLE again DROP v; ALTER TABLE again ADD v int DEFAULT 7; INSERT INTO again VALUES (3, 3)
          """);
      pipeline.deleteCache();
      pipeline.step(
          "UPDATE t SET price = 1 WHERE id = 1; TRUNCATE again; INSERT INTO again VALUES (4, 4)");

      assertThat(List.of(pipeline.copies("t"), pipeline.copies("again"))).containsOnly(1);
      assertThat(pipeline.log()).doesNotContain("Comparing");
      assertThat(pipeline.lake().fieldIds(pipeline.inLake("t")))
          .containsEntry("größe", fields.get("old name"))
          .containsEntry("price", fields.get("p"))
          .containsEntry("n", fields.get("n"));
    }
  }

  @ParameterizedTest
  @EnumSource
  void whatChangesRowsWithoutEventsIsCopiedAgain(Flavor flavor) throws SQLException {
    List<String[]> cases = UNLOGGED.lines().map(line -> line.split("\\|", -1)).toList();
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.sql(
          cases.stream()
                  .map(
                      parts ->
                          "CREATE TABLE %s (id int PRIMARY KEY, n int, s varchar(9)) %s; INSERT INTO %1$s VALUES (1, 1000, 'one'), (2, 2, 'two');"
                              .formatted(parts[0], parts[1]))
                  .collect(joining())
              + "CREATE TABLE bystander (id int PRIMARY KEY)");
      pipeline.sync();
      pipeline.step(
          cases.stream()
                  .map(
                      parts ->
                          (parts[2] + "; INSERT IGNORE INTO @ (id) VALUES (3);")
                              .replace("@", parts[0].strip()))
                  .collect(joining())
              + "INSERT INTO bystander VALUES (1)");

      assertThat(cases)
          .map(parts -> parts[0].strip())
          .allMatch(table -> pipeline.copies(table) == 2);
      assertThat(pipeline.copies("bystander")).isOne();
      assertThat(pipeline.sync().rowsCopied()).isZero();
    }
  }

  @ParameterizedTest
  @EnumSource
  void cascadesAndStatementsNeverGoUnnoticed(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline
          .settings("tables: [{match: $.child}, {match: $.leaf}]")
          .sql(
              """
              CREATE TABLE parent (id int PRIMARY KEY, v int);
              CREATE TABLE child (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
              CREATE TABLE leaf (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES child (id) ON DELETE SET NULL);
              INSERT INTO parent VALUES (1, 1), (2, 2); INSERT INTO child VALUES (1, 1), (2, 2); INSERT INTO leaf VALUES (1, 1), (2, 2)
              """);
      pipeline.sync();
      pipeline.sql(
          "UPDATE parent SET v = 9; ALTER TABLE parent ADD w int; INSERT INTO child VALUES (3, 2)");
      assertThat(pipeline.sync().rowsCopied()).as("after what cannot cascade").isZero();

      for (String change :
          List.of(
              "UPDATE parent SET id = 5 WHERE id = 2",
              "DELETE FROM parent WHERE id = 1",
              "SET binlog_format = STATEMENT; UPDATE leaf SET id = id + 10; SET binlog_format ="
                  + " ROW")) {
        pipeline.sql(change);
        pipeline.sync();
        pipeline.assertEqual("child");
        pipeline.assertEqual("leaf");
      }
      // The server that logs its cascades needs a copy only for the statement.
      assertThat(pipeline.copies("leaf"))
          .isEqualTo(
              JdbcRows.lines(pipeline.session(), "SHOW VARIABLES LIKE 'innodb_native_foreign_keys'")
                      .isEmpty()
                  ? 3
                  : 2);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aServiceFollowsDdlAndParksWhatTheRulesRefuse(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline
          .settings("commit: {interval: 50ms}")
          .sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (0, 0)");
      pipeline.sync();
      try (BackgroundRun service = pipeline.run()) {
        for (int i = 1; i <= 4; i++) {
          pipeline.sql(
              "ALTER TABLE t ADD c%1$s int DEFAULT %1$s AFTER id; INSERT INTO t (id, c%1$s) VALUES (%1$s, -1)"
                  .formatted(i));
          String last = "c" + i;
          if (i % 2 == 0) {
            service.await(
                "the column is there",
                () -> pipeline.lake().fieldIds(pipeline.inLake("t")).containsKey(last));
          }
        }
      }
      pipeline.step("DO 0");
      assertThat(pipeline.copies("t")).isOne();

      pipeline.step(
          """
          UPDATE t SET v = id; ALTER TABLE t MODIFY v varchar(9) NOT NULL, ADD due date NOT NULL DEFAULT '2020-01-01',
            ADD seen int NOT NULL, MODIFY c1 decimal(65,30)
          """);
      pipeline.step("ALTER TABLE t MODIFY due datetime(3) NOT NULL, MODIFY id bigint unsigned");

      pipeline.sql("ALTER TABLE t MODIFY v int");
      assertThat(pipeline.syncExpectingParked(pipeline.inLake("t")))
          .contains("\"v varchar(9) NOT NULL\"", "firn recopy");
      pipeline.recopy(pipeline.inLake("t"));
      pipeline.step("UPDATE t SET v = 7");
    }
  }

  @Test
  void djangoNeedsNoCopyAndGhostLeaksNoMaskedColumn() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline.sql(
          "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY, email text);"
              + " INSERT INTO t VALUES (1); INSERT INTO u VALUES (1, 'secret')");
      pipeline
          .settings("tables: [{match: $.u, columns: {email: {mask: sha256}}}, {match: $.*}]")
          .sync();
      pipeline.sql(
          """
          ALTER TABLE t ADD c int DEFAULT -1 NOT NULL, ADD s varchar(5) DEFAULT 'x' NOT NULL;
          ALTER TABLE t ALTER c DROP DEFAULT, ALTER s DROP DEFAULT;
          CREATE TABLE _u_gho (id int PRIMARY KEY, address text); INSERT INTO _u_gho SELECT * FROM u
          """);
      assertThat(pipeline.sync().rowsCopied()).isZero();
      pipeline.assertEqual("t");
      pipeline.sql("RENAME TABLE u TO _u_del, _u_gho TO u");
      pipeline.sync();
      assertThat(pipeline.lake().fieldIds(pipeline.inLake("u"))).containsOnlyKeys("id");
      assertThat(pipeline.lake().tables())
          .containsOnlyKeys(pipeline.inLake("t"), pipeline.inLake("u"));
    }
  }

  @Test
  void aServiceStopsFollowingWhatCascadesKeepReaching() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline
          .settings("commit: {interval: 50ms}")
          .step(
              """
              CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE);
              INSERT INTO p VALUES (1), (2), (3), (4); INSERT INTO c SELECT * FROM p
              """);
      try (BackgroundRun service = pipeline.run()) {
        for (int id = 1; id <= 3; id++) {
          int gone = id;
          pipeline.sql("DELETE FROM p WHERE id = " + id);
          service.await(
              "the delete has arrived",
              () ->
                  pipeline.query("SELECT id FROM $.p").size() == 4 - gone
                      && pipeline.copies("c") == Math.min(3, 1 + gone));
        }
      }
      assertThat(pipeline.copies("c")).isEqualTo(3);
      assertThat(pipeline.log()).contains("keep cascading");
      pipeline.step("DO 0");
    }
  }
}

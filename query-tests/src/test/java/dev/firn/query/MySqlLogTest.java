package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql.Flavor;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlLogTest {
  @ParameterizedTest
  @EnumSource
  void followsEveryKindOfKeyAndOfEvent(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline.step(
          """
          CREATE TABLE keyless (a int, b text); INSERT INTO keyless VALUES (1, 'x'), (1, 'x'), (1, 'x'), (NULL, NULL);
          CREATE TABLE folded (k varchar(9) PRIMARY KEY, v int); INSERT INTO folded VALUES ('a', 1), ('b', 2);
          CREATE TABLE uniquely (n int, d date NOT NULL, v json, UNIQUE (n), UNIQUE (d));
          SET sql_mode = ''; INSERT INTO uniquely VALUES (1, '0000-00-00', '[1]'), (2, '0001-01-01', '[2]');
          CREATE TABLE large (id int PRIMARY KEY, v longtext, w varchar(99), %s)
          """
              .formatted(
                  flavor == Flavor.MYSQL
                      ? "j json, INDEX ((id + 1)), INDEX ((CAST(j AS UNSIGNED ARRAY)))"
                      : "j text, UNIQUE (j)"));
      String compression =
          flavor == Flavor.MYSQL
              ? "SET binlog_transaction_compression = "
              : "SET GLOBAL log_bin_compress = ";
      pipeline.step(
          """
          DELETE FROM keyless WHERE a = 1 LIMIT 1; UPDATE keyless SET b = 'y' WHERE a = 1 LIMIT 1; UPDATE keyless SET a = 2 WHERE a IS NULL;
          UPDATE folded SET k = 'A' WHERE k = 'a'; REPLACE INTO folded VALUES ('B', 3); UPDATE folded SET k = CONCAT(k, 'x');
          UPDATE uniquely SET n = NULL WHERE n = 1; DELETE FROM uniquely WHERE n = 2;
          INSERT INTO large VALUES (1, 'small', 'w', '[1, 2]');
          %1$s ON; BEGIN; INSERT INTO large VALUES (2, REPEAT('z', 9000), 'w', '[3]'); UPDATE large SET w = 'packed'; COMMIT;
          ALTER TABLE large ADD n int COMMENT '%2$s'; %1$s OFF;
          BEGIN; INSERT INTO folded VALUES ('kept', 1); SAVEPOINT s; INSERT INTO folded VALUES ('undone', 1); ROLLBACK TO s; COMMIT
          """
              .formatted(compression, "c".repeat(400)));

      assertThat(List.of("keyless", "folded", "uniquely", "large"))
          .allMatch(table -> pipeline.copies(table) == 1);

      // With a table that cannot roll back, the log gets the rows that were undone too. Under
      // GTIDs MySQL refuses that, but it can log only the changes to a JSON value.
      pipeline.step(
          "CREATE TABLE plain (id int) ENGINE = MyISAM;"
              + (flavor == Flavor.MARIADB
                  ? """
                  BEGIN; INSERT INTO folded VALUES ('first', 1); SAVEPOINT s; INSERT INTO folded VALUES ('undone', 1);
                  INSERT INTO plain VALUES (1); ROLLBACK TO s; COMMIT
                  """
                  : """
                  UPDATE uniquely SET v = JSON_ARRAY(1, REPEAT('x', 99)); SET binlog_row_value_options = PARTIAL_JSON;
                  UPDATE uniquely SET v = JSON_SET(v, '$[0]', 7)
                  """));
      assertThat(pipeline.copies(flavor == Flavor.MARIADB ? "folded" : "uniquely")).isEqualTo(2);
      assertThat(pipeline.log()).contains("ENGINE = InnoDB");
    }
  }

  @ParameterizedTest
  @EnumSource
  void anAppendTableGetsWholeOldRowsAndOnlyTheWantedEvents(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      pipeline
          .settings(
              "tables: [{match: $.t, mode: append, operations: [read, update, delete, truncate]}]")
          .sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
      pipeline.sync();
      pipeline.sql(
          "INSERT INTO t VALUES (2, 'b'); UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id"
              + " = 2; TRUNCATE t");
      pipeline.sync();

      assertThat(pipeline.query("SELECT __commit_event, id, v FROM $.t ORDER BY __event_number"))
          .containsExactly(
              "read|1|a",
              "update_preimage|1|a",
              "update_postimage|1|c",
              "delete|2|b",
              "truncate|null|null");
      assertThat(
              pipeline.query(
                  "SELECT DISTINCT __event_timestamp > now() - INTERVAL '1' HOUR AND"
                      + " __event_timestamp <= now() FROM $.t"))
          .containsExactly("true");
    }
  }
}

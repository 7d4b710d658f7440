package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.plan.TableState;
import dev.firn.servers.LocalMySql.Flavor;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;

/** What the rules that hide columns need to know of a table. */
class MySqlLineageTest {

  @Test
  void aTableThatTakesAnothersNameHasAnotherIdentityThoughItsColumnsAreTheSame()
      throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MYSQL)) {
      pipeline.step("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)");
      String first = identity(pipeline);
      pipeline.step("ALTER TABLE t CHANGE v w int");
      assertThat(identity(pipeline)).isEqualTo(first);

      pipeline.step("CREATE TABLE u LIKE t; RENAME TABLE t TO old, u TO t; DROP TABLE old");
      assertThat(identity(pipeline)).isNotEqualTo(first);
    }
  }

  @Test
  void aHiddenColumnStaysHiddenThroughRenamesAndExpressions() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline
          .settings(
              "tables: [{match: $.t, columns: {card: {exclude: true}}, %s}, {match: '*', %1$s}]"
                  .formatted(LakeSearch.PLAIN_FILES))
          .sql(
              """
              CREATE TABLE t (id int PRIMARY KEY, card text, note text, low text AS (LOWER(card)) VIRTUAL, spare text DEFAULT (card));
              INSERT INTO t (id, card, note) VALUES (1, 'planted', 'plain')
              """);
      pipeline.sync();
      pipeline.sql(
          "ALTER TABLE t CHANGE card pan text; INSERT INTO t (id, pan) VALUES (2, 'planted')");
      pipeline.engine().sync();
      pipeline.engine().recopyAll();
      pipeline.sql("RENAME TABLE t TO u");
      pipeline.sync();

      assertThat(pipeline.query("SELECT * FROM $.u ORDER BY id"))
          .containsExactly("1|plain", "2|null");
      assertThat(LakeSearch.filesWith(pipeline, "planted")).isEmpty();
    }
  }

  @Test
  void aHiddenColumnThatTakesItsNeighboursNameInARenamedTableIsHeld() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline
          .settings("tables: [{match: $.t, columns: {card: {exclude: true}}}, {match: '*'}]")
          .sql(
              """
              CREATE TABLE t (id int PRIMARY KEY, name text, note text, card text);
              INSERT INTO t VALUES (1, 'Ada', 'plain', 'planted')
              """);
      pipeline.sync();
      pipeline.sql(
          "ALTER TABLE t DROP note; ALTER TABLE t CHANGE card note text; RENAME TABLE t TO u");
      pipeline.sync();

      assertThat(pipeline.query("SELECT * FROM $.u")).containsExactly("1|Ada");
    }
  }

  private static String identity(MySqlPipeline pipeline) {
    return TableState.of(pipeline.lake().table(pipeline.inLake("t")), pipeline.name()).identity();
  }
}

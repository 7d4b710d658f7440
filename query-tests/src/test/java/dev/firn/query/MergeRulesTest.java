package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** {@code merge: non-null} and {@code deletes: soft}. */
class MergeRulesTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @BeforeEach
  void createTable() {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, a text, n numeric(5,0));
        INSERT INTO t VALUES (1, 'one', 1), (2, 'two', 2), (3, 'three', 'NaN');
        """);
  }

  @Test
  void aNullKeepsTheStoredValue() {
    pipeline.settings("tables: [{match: public.t, merge: non-null}]").sync();
    pipeline.sql(
        """
        UPDATE t SET a = NULL, n = 10 WHERE id = 1;
        UPDATE t SET n = NULL WHERE id = 1;
        DELETE FROM t WHERE id = 2;
        INSERT INTO t VALUES (2, NULL, 20);
        UPDATE t SET id = 30, a = NULL, n = NULL WHERE id = 3;
        """);
    pipeline.sync();

    assertThat(
            pipeline.lake().query("SELECT id, a, n, element_at(_rescued, 'n') FROM t ORDER BY id"))
        .containsExactly("1|one|10|null", "2|null|20|null", "30|three|null|NaN");
  }

  @Test
  void keptValuesSurviveAWiderColumn() {
    pipeline.sql("ALTER TABLE t ADD m int DEFAULT 5; VACUUM FULL t");
    pipeline.settings("tables: [{match: public.t, merge: non-null}]").sync();
    pipeline.sql("UPDATE t SET a = NULL WHERE id = 1; ALTER TABLE t ALTER m TYPE bigint");
    pipeline.sync();

    assertThat(pipeline.lake().query("SELECT a, m FROM t WHERE id = 1")).containsExactly("one|5");
  }

  @Test
  void softlyDeletedRowsStayWithTheirLastValues() {
    pipeline.settings("tables: [{match: public.t, deletes: soft}]").sync();

    pipeline.step(
        """
        UPDATE t SET a = 'last' WHERE id = 1;
        DELETE FROM t WHERE id = 1;
        UPDATE t SET id = 20 WHERE id = 2;
        INSERT INTO t VALUES (4, 'brief', 4);
        DELETE FROM t WHERE id = 4;
        """);
    assertThat(deleted()).containsExactly("1|last", "2|two", "4|brief");

    pipeline.step("TRUNCATE t; INSERT INTO t VALUES (1, 'back', 1), (5, 'five', 5)");
    assertThat(deleted()).containsExactly("2|two", "3|three", "4|brief", "20|two");

    pipeline.sql("DELETE FROM t WHERE id = 5");
    pipeline.recopy("public.t");
    pipeline.assertEqual();
    assertThat(deleted()).containsExactly("2|two", "3|three", "4|brief", "5|five", "20|two");
  }

  @Test
  void softlyDeletedRowsSurviveMigrations() {
    pipeline.sql("DELETE FROM t WHERE id = 3");
    pipeline.settings("compatibility: none\ntables: [{match: public.t, deletes: soft}]").sync();
    pipeline.step("DELETE FROM t WHERE id = 1");

    pipeline.step("ALTER TABLE t ALTER id TYPE bigint, ADD tier text DEFAULT 'basic'");
    assertThat(pipeline.lake().copies("t")).isOne();
    pipeline.step("ALTER TABLE t ALTER n TYPE text, ADD tag uuid DEFAULT gen_random_uuid()");
    assertThat(deleted()).containsExactly("1|one");
  }

  @Test
  void turningSoftDeletesOnAsksForARecopy() {
    pipeline.sync();
    pipeline.settings("tables: [{match: public.t, deletes: soft}]");
    assertThat(pipeline.syncExpectingParked("public.t")).contains("deletes to soft");

    pipeline.recopy("public.t");
    pipeline.step("DELETE FROM t WHERE id = 1");
    assertThat(deleted()).containsExactly("1|one");
  }

  private List<String> deleted() {
    return pipeline.lake().query("SELECT id, a FROM t WHERE _firn_deleted ORDER BY id");
  }
}

package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Values that their columns in the lake cannot hold. */
class RescuedValuesTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void columnHoldsTheNearestValueAndRescuedTheExactText() {
    pipeline.settings("tables: [{match: public.t, columns: {n: {type: 'decimal(38,9)'}}}]");
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY, n numeric, d date, cells int[])");
    assertThat(pipeline.lake().fieldIds("t")).doesNotContainKey(LakeComparison.RESCUED);

    pipeline.step("INSERT INTO t VALUES (1, 0.0000000025, 'infinity', '{{1}}')");
    pipeline.step(
        "INSERT INTO t VALUES (2, 'NaN', '-infinity', '{1}'), (3, 1, '2020-01-01', NULL)");

    assertThat(
            pipeline
                .lake()
                .query(
                    """
                    SELECT CAST(n AS varchar), CAST(d AS varchar), cells, element_at(_rescued, 'n'), cardinality(_rescued)
                    FROM t ORDER BY id\
                    """))
        .containsExactly(
            "0.000000002|9999-12-31|null|0.0000000025|3",
            "null|0001-01-01|[1]|NaN|2",
            "1.000000000|2020-01-01|null|null|null");
    assertThat(pipeline.log()).containsOnlyOnce("t.n has values that");
  }

  @Test
  void keysThatLookAlikeInTheLakeStayApart() {
    pipeline.settings(
        "tables: [{match: public.amounts, columns: {k: {type: 'decimal(38,9)'}}}, {match: '*'}]");
    pipeline.step(
        """
        CREATE TABLE amounts (k numeric PRIMARY KEY, v int);
        CREATE TABLE days (k date PRIMARY KEY, v int);
        CREATE TABLE moments (k timestamptz, t time, v int, PRIMARY KEY (k, t));
        CREATE TABLE lists (k int[] PRIMARY KEY, v int);
        CREATE TABLE reals (k float8 PRIMARY KEY, v int);
        INSERT INTO amounts VALUES ('NaN', 1), ('Infinity', 2), (1e-20, 3), (2e-20, 4), (0, 5), (1e40, 6), (1.50, 7);
        INSERT INTO days VALUES ('infinity', 1), ('9999-12-31', 2), ('-infinity', 3), ('0001-01-01', 4);
        INSERT INTO moments VALUES ('infinity', '24:00', 1), ('infinity', '00:00', 2),
          ('100000-01-01 00:00+00', '24:00', 3), ('9999-12-31 23:59:59.999999+00', '24:00', 4);
        INSERT INTO lists VALUES ('{{1}}', 1), ('{1}', 2), ('[0:0]={1}', 3), ('{}', 4), ('{NULL}', 5);
        INSERT INTO reals VALUES ('NaN', 1), ('-0', 2), ('Infinity', 3), (0.1, 4);
        """);
    String[] tables = {"amounts", "days", "moments", "lists", "reals"};
    for (String change :
        new String[] {"UPDATE %s SET v = v + 10", "DELETE FROM %s WHERE v IN (11, 14)"}) {
      for (String table : tables) {
        pipeline.sql(change.formatted(table));
      }
      pipeline.sync();
      pipeline.assertEqual();
      pipeline.deleteCache();
    }
    pipeline.step(
        """
        UPDATE amounts SET k = 'NaN' WHERE k = 0;
        UPDATE amounts SET k = 0.000000000000000000010 WHERE k = 1e-20;
        UPDATE amounts SET k = 1.5000 WHERE k = 1.5;
        UPDATE days SET k = 'infinity' WHERE k = '9999-12-31';
        UPDATE lists SET k = '{{1}}' WHERE k = '{1}';
        UPDATE reals SET k = 0 WHERE k = 0;
        """);
    assertThat(tables).allSatisfy(table -> assertThat(pipeline.lake().copies(table)).isOne());
  }

  @Test
  void followTheirColumnThroughARenameAndADrop() {
    pipeline.step(
        """
        CREATE TABLE t (id int PRIMARY KEY, a numeric, b numeric);
        INSERT INTO t VALUES (1, 'NaN', 1), (2, 2, 'Infinity');
        """);
    pipeline.step("ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a");
    pipeline.step("ALTER TABLE t DROP c; ALTER TABLE t ADD c numeric");
    pipeline.step("ALTER TABLE t ADD d date DEFAULT 'infinity'");
  }
}

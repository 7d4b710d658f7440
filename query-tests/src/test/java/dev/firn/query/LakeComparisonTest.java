package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Every other test trusts the comparison, so it must be able to fail. */
class LakeComparisonTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void noticesTheSmallestDifferences() {
    pipeline.sql(
        """
        CREATE TABLE t (note text, at timestamptz, ratio float8, amount numeric, tags int[]);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT '', '2020-01-01 00:00+00', 0, 'NaN', '{1,NULL}' FROM generate_series(1, 2);
        """);
    pipeline.start("sync").assertExits(0);
    pipeline.assertEqual();

    for (String change :
        List.of(
            "UPDATE t SET note = NULL",
            "UPDATE t SET at = at + interval '1 microsecond'",
            "UPDATE t SET ratio = '-0'",
            "UPDATE t SET amount = NULL",
            "UPDATE t SET tags = '[0:1]={1,NULL}'",
            "INSERT INTO t SELECT * FROM t LIMIT 1",
            "DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t)",
            "ALTER TABLE t ADD extra int",
            "CREATE TABLE other (id int)")) {
      pipeline.sql("BEGIN; " + change);
      assertThatThrownBy(pipeline::assertEqual, change).isInstanceOf(AssertionError.class);
      pipeline.sql("ROLLBACK");
    }
    pipeline.assertEqual();
  }
}

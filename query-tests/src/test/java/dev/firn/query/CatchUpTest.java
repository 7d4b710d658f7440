package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** A table's way back from PostgreSQL's log, after it was parked. */
class CatchUpTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void aTableTooLargeToCopyCatchesUpOnACopyOfTheSlot() {
    String change = "UPDATE t SET n = n + 1; INSERT INTO other SELECT max(id) + 1 FROM other";
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2);
        CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)
        """);
    pipeline.settings("compatibility: full\nrecopy-max-size: 1KB").sync();
    pipeline.sql(change + "; ALTER TABLE t ALTER n TYPE bigint");
    pipeline.syncExpectingParked("public.t");
    pipeline.sql(change + "; DELETE FROM t WHERE id = 2");
    pipeline.syncExpectingParked("public.t");
    pipeline.assertEqual("other");

    pipeline.settings("recopy-max-size: 1KB").step(change);

    assertThat(pipeline.lake().copies("t")).isOne();
    assertThat(pipeline.log())
        .contains("public.t catches up on a reader of its own", "Comparing n of public.t")
        .doesNotContain("could not catch up");
    assertThat(TransferWorkload.confirmedPosition(pipeline))
        .isEqualTo(TransferWorkload.checkpoint(pipeline));
  }
}

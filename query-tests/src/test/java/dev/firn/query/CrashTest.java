package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Firn ends between two steps, and a new one with an empty disk loses and repeats nothing. */
class CrashTest extends OnBothReaders {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  /** An error unwinds without removing what a commit may refer to, as a kill does. */
  private static final class Crash extends Error {
    private static final long serialVersionUID = 1L;
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource({
    "files written, .*, false, 0",
    "keyless table committed, accounts, false, 1",
    "keyed table committed, entries, false, 1",
    "tables committed, checkpoint.*, false, 2",
    "checkpoint written, checkpoint.*, true, 2"
  })
  void goesOnAfter(String step, String dyingCommit, boolean lands, int tablesCommitted) {
    TransferWorkload.createAndSync(pipeline)
        .sql(TransferWorkload.TRANSFER + TransferWorkload.TRANSFER);
    String acknowledged = TransferWorkload.confirmedPosition(pipeline);
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  if (lands || !table.matches(dyingCommit)) {
                    commit.run();
                  }
                  if (table.matches(dyingCommit)) {
                    throw new Crash();
                  }
                });

    assertThatThrownBy(lake.engine()::sync).isInstanceOf(Crash.class);

    assertThat(
            pipeline.lake().snapshots("accounts", "changes").size()
                + pipeline.lake().snapshots("entries", "changes").size())
        .isEqualTo(tablesCommitted);
    assertThat(TransferWorkload.checkpoint(pipeline).equals(acknowledged)).isEqualTo(!lands);
    assertThat(TransferWorkload.confirmedPosition(pipeline))
        .as("acknowledged after " + step)
        .isEqualTo(acknowledged);
    pipeline.deleteCache();
    pipeline.step(TransferWorkload.TRANSFER);
    assertThat(pipeline.lake().copies("entries")).isOne();
  }

  @Test
  void acknowledgesTheCheckpointAndGoesOnFromThere() {
    TransferWorkload.createAndSync(pipeline).step(TransferWorkload.TRANSFER);

    assertThat(TransferWorkload.confirmedPosition(pipeline))
        .isEqualTo(TransferWorkload.checkpoint(pipeline));
    assertThat(
            pipeline
                .lake()
                .query(
                    "SELECT table_name, snapshot_id FROM firn_meta.checkpoint_"
                        + pipeline.name()
                        + " WHERE status = 'live'"))
        .containsExactlyInAnyOrderElementsOf(
            pipeline
                .lake()
                .query(
                    "SELECT 'public.accounts', snapshot_id FROM \"accounts$refs\" WHERE name ="
                        + " 'main' UNION ALL SELECT 'public.entries', snapshot_id FROM"
                        + " \"entries$refs\" WHERE name = 'main'"));
    pipeline.deleteCache();
    pipeline.step(TransferWorkload.TRANSFER);
  }

  @Test
  void survivesKillsUnderLoad() {
    Random random = new Random(7);
    pipeline.settings("commit: {interval: 100ms}").sql(TransferWorkload.TABLES);
    pipeline.lake().open();
    try (BackgroundLoad load = new BackgroundLoad(pipeline, TransferWorkload.TRANSFER)) {
      for (int kill = 0; kill < 3; kill++) {
        try (FirnProcess process = pipeline.start("run")) {
          Await.until("a commit of changes", () -> process.err().contains("Committed"));
          LockSupport.parkNanos(random.nextInt(400_000_000));
          assertThat(process.isAlive()).isTrue();
        }
        if (kill == 1) {
          pipeline.deleteCache();
        }
      }
    }
    pipeline.sync();

    pipeline.assertEqual();
    for (Snapshot snapshot : pipeline.lake().history("accounts").stream().limit(8).toList()) {
      assertThat(
              pipeline
                  .lake()
                  .value(
                      "SELECT sum(balance) FROM accounts FOR VERSION AS OF "
                          + snapshot.snapshotId()))
          .isEqualTo("50000");
    }
  }

  @Test
  void anInterruptAcknowledgesNothing() {
    TransferWorkload.createAndSync(pipeline).sql(TransferWorkload.TRANSFER);
    String acknowledged = TransferWorkload.confirmedPosition(pipeline);
    Thread caller = Thread.currentThread();
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onWrite(
                (file, write) -> {
                  caller.interrupt();
                  throw new UncheckedIOException(new InterruptedIOException("interrupted"));
                });

    try {
      assertThatThrownBy(lake.engine()::sync).isInstanceOf(FirnException.OutsideFailure.class);
    } finally {
      Thread.interrupted();
    }

    assertThat(TransferWorkload.confirmedPosition(pipeline)).isEqualTo(acknowledged);
    pipeline.step("SELECT");
  }
}

package dev.firn.engine.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;

import dev.firn.engine.simulation.SimulatedProcess.FaultSchedule;
import java.nio.file.Path;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The catalog begins to fail for one table when a sync has only its maintenance left. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TroubleAtEndOfSyncTest {
  private static final String TABLE = "shop.orders";

  @TempDir Path folder;
  private final FaultCounts tally = new FaultCounts();

  @Test
  void aTableWithAHistoryThatCannotBeLoadedAfterItsCommitFailsNoSync() {
    SimulatedHistory history = history().withHistoryTables();
    history.playLaterSync(
        8,
        (operation, subject, random) -> {
          if (operation == FaultPoint.COMMIT && subject.equals(TABLE)) {
            history.breakInLake(TABLE);
          }
          return Optional.empty();
        });

    assertThat(history.hasHadTrouble(TABLE)).isTrue();
    assertThat(tally.count("commands that failed")).isZero();
  }

  /** The table's compaction and its count run together, and the compaction ends first. */
  @Test
  void theSyncDoesNotWaitForTheOtherJobOfATableWhoseCompactionCannotCommit() {
    assumeThat(Runtime.getRuntime().availableProcessors()).isGreaterThan(1);
    SimulatedHistory history = history();
    CompletableFuture<Thread> compaction = new CompletableFuture<>();
    CompletableFuture<Void> counting = new CompletableFuture<>();
    history.playLaterSync(
        30,
        new FaultSchedule() {
          @Override
          public void before(FaultPoint operation, String subject) {
            Thread job = Thread.currentThread();
            if (!subject.equals(TABLE) || !job.getName().equals("firn-maintenance")) {
              return;
            }
            compaction.complete(job);
            if (job.equals(compaction.join())) {
              counting.join();
            } else if (!counting.isDone()) {
              history.breakInLake(TABLE);
              counting.complete(null);
              await(compaction.join());
            }
          }

          @Override
          public Optional<Fault> at(FaultPoint operation, String subject, SplittableRandom random) {
            return Optional.empty();
          }
        });

    assertThat(counting).isDone();
    assertThat(tally.count("commands that failed")).isZero();
  }

  private SimulatedHistory history() {
    return new SimulatedHistory(1, FaultyTransactions.Kind.NONE, folder.resolve("history"), tally);
  }

  private static void await(Thread thread) {
    try {
      thread.join();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}

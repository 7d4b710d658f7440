package dev.firn.engine.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.simulation.SimulatedProcess.FaultSchedule;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Histories of the {@link FaultSimulation} that could pass for a gap in the log, fault by fault.
 */
class OvertakenInstanceTest {
  private static final String CHECKPOINTS = "firn_meta.checkpoint_" + ModelCheck.PIPELINE;
  private static final FaultSchedule CALM = (operation, subject, random) -> Optional.empty();

  @TempDir Path folder;
  private final FaultCounts tally = new FaultCounts();

  @Test
  void anInstanceThatWakesAfterARivalsCheckpointReportsNoGap() {
    history().playSyncs(CALM, once(Fault.RIVAL, FaultPoint.READ_LOG, ""));

    assertThat(tally.count("commands that failed")).isOne();
  }

  @Test
  void aTableThatARivalHasMovedSinceTheLogWasLookedAtIsNoGap() {
    new SimulatedHistory(1, FaultyTransactions.Kind.NONE, folder.resolve("history"), tally)
        .playSyncAfterRestart(
            once(Fault.RIVAL, FaultPoint.LOAD_TABLE, "shop.orders"),
            once(Fault.CRASH_BEFORE, FaultPoint.COMMIT, CHECKPOINTS));

    assertThat(tally.count("commands that failed")).isPositive();
  }

  @Test
  void aFirstCheckpointThatLandsLateStillHasItsLog() {
    SimulatedHistory history = history();
    history.lake().holdDelayed(true);
    history.playSyncs(
        once(Fault.LANDS_LATE, FaultPoint.COMMIT, CHECKPOINTS),
        (operation, subject, random) -> {
          if (operation == FaultPoint.COMMIT && subject.equals(CHECKPOINTS)) {
            history.lake().holdDelayed(false);
            history.lake().deliverDelayed();
            return Optional.of(Fault.CRASH_BEFORE);
          }
          return Optional.empty();
        });

    assertThat(tally.count("commands that failed")).isEqualTo(2);
  }

  @Test
  void rangesThatWereStagedBeforeAnyCheckpointAreNotResumedInAnotherLog() {
    CompletableFuture<Void> staged = new CompletableFuture<>();
    history()
        .playTotalLossAfter(
            new FaultSchedule() {
              @Override
              public void before(FaultPoint operation, String subject) {
                if (operation == FaultPoint.COMMIT && subject.equals(CHECKPOINTS)) {
                  staged.orTimeout(1, TimeUnit.MINUTES).join();
                }
              }

              @Override
              public Optional<Fault> at(
                  FaultPoint operation, String subject, SplittableRandom random) {
                return operation == FaultPoint.COMMIT
                        && subject.equals("shop.orders")
                        && staged.complete(null)
                    ? Optional.of(Fault.CRASH_AFTER)
                    : Optional.empty();
              }
            });

    assertThat(tally.count("commands that failed")).isOne();
  }

  /** The new primary has no changes to the table, so its successor has no cause to commit. */
  @ParameterizedTest
  @EnumSource
  void aCommitThatWasUnderWayDuringALossyFailoverIsRefused(FaultyTransactions.Kind kind) {
    new SimulatedHistory(1, kind, folder.resolve("history"), tally)
        .playLaterSync(4, once(Fault.FAILOVER_AND_RIVAL, FaultPoint.COMMIT, "shop.orders"));

    assertThat(tally.count("commands that failed")).isOne();
  }

  private SimulatedHistory history() {
    return new SimulatedHistory(1, folder.resolve("history"), tally);
  }

  private static FaultSchedule once(Fault fault, FaultPoint when, String where) {
    AtomicBoolean struck = new AtomicBoolean();
    return (operation, subject, random) ->
        operation == when
                && List.of(subject.split(" ", -1)).contains(where)
                && !struck.getAndSet(true)
            ? Optional.of(fault)
            : Optional.empty();
  }
}

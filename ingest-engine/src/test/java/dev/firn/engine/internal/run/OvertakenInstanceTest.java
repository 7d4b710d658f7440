package dev.firn.engine.internal.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.internal.run.Instance.Schedule;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Histories of the {@link Simulation} that could pass for a gap in the log, fault by fault. */
class OvertakenInstanceTest {
  private static final String CHECKPOINTS = "firn_meta.checkpoint_" + ModelCheck.PIPELINE;
  private static final Schedule CALM = (operation, subject, random) -> Optional.empty();

  @TempDir Path folder;
  private final Tally tally = new Tally();

  @Test
  void anInstanceThatWakesAfterARivalsCheckpointReportsNoGap() {
    history().playSyncs(CALM, once(Fault.RIVAL, Operation.READ_LOG, ""));

    assertThat(tally.count("commands that failed")).isOne();
  }

  @Test
  void aFirstCheckpointThatLandsLateStillHasItsLog() {
    History history = history();
    history.lake().holdDelayed(true);
    history.playSyncs(
        once(Fault.LANDS_LATE, Operation.COMMIT, CHECKPOINTS),
        (operation, subject, random) -> {
          if (operation == Operation.COMMIT && subject.equals(CHECKPOINTS)) {
            history.lake().holdDelayed(false);
            history.lake().deliverDelayed();
            return Optional.of(Fault.CRASH_BEFORE);
          }
          return Optional.empty();
        });

    assertThat(tally.count("commands that failed")).isEqualTo(2);
  }

  private History history() {
    return new History(1, folder.resolve("history"), tally);
  }

  private static Schedule once(Fault fault, Operation when, String where) {
    AtomicBoolean struck = new AtomicBoolean();
    return (operation, subject, random) ->
        operation == when && subject.equals(where) && !struck.getAndSet(true)
            ? Optional.of(fault)
            : Optional.empty();
  }
}

package dev.firn.engine.admin;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/**
 * When a wait began, by the clock of the machine that writes the checkpoints. That is taken to be
 * this machine's time, until the checkpoints show otherwise.
 */
final class WaitStart {
  private Instant time;
  private Optional<Instant> lastCheckpoint = Optional.empty();
  private Optional<Duration> lastLook = Optional.empty();
  private int newCheckpoints;

  WaitStart(Instant byOwnClock) {
    this.time = byOwnClock;
  }

  Instant time() {
    return time;
  }

  /**
   * Takes in a look at the lake.
   *
   * @param checkpoint the time of the checkpoint that it has found
   * @param waited for how long the wait had lasted when the look began
   * @param now this machine's time at its end
   */
  void looked(Optional<Instant> checkpoint, Duration waited, Instant now) {
    if (checkpoint.isPresent() && !checkpoint.equals(lastCheckpoint) && newCheckpoints < 2) {
      Instant written = checkpoint.get();
      if (written.isAfter(now)) {
        // This clock is behind. The checkpoint was not there yet at the last look.
        time = Collections.max(List.of(time, written.minus(lastLook.orElse(Duration.ZERO))));
      }
      if (lastLook.isPresent() && ++newCheckpoints == 2) {
        // This one was begun after one that has appeared during the wait, whatever any clock says.
        time = Collections.min(List.of(time, written));
      }
    }
    lastCheckpoint = checkpoint;
    lastLook = Optional.of(waited);
  }
}

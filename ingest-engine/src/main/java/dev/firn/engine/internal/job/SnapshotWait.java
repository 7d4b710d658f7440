package dev.firn.engine.internal.job;

import dev.firn.engine.context.PipelineControl;
import dev.firn.source.SnapshotUnavailableException;
import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Waits for a snapshot where nothing else can go on without it. */
public final class SnapshotWait {
  private static final Duration RETRY_DELAY = Duration.ofSeconds(1);

  private SnapshotWait() {}

  /** For how long a command lets a table wait for a snapshot. Tests set the property. */
  public static Duration commandTimeout() {
    return Duration.ofMillis(Long.getLong("firn.snapshot.wait-ms", 20_000));
  }

  /**
   * Repeats an attempt that gets no snapshot.
   *
   * @param onWait takes the reason before each pause
   * @throws SnapshotUnavailableException once the time is up, or the session has to end
   */
  public static <T> T retry(
      PipelineControl control, Duration timeout, Supplier<T> attempt, Consumer<String> onWait) {
    Instant deadline = null;
    while (true) {
      try {
        return attempt.get();
      } catch (SnapshotUnavailableException e) {
        deadline = Objects.requireNonNullElse(deadline, Instant.now().plus(timeout));
        if (Instant.now().isAfter(deadline) || control.isOutOfTime()) {
          throw e;
        }
        onWait.accept(String.valueOf(e.getMessage()));
        control.sleep(RETRY_DELAY);
        if (control.isSessionEnding()) {
          throw e;
        }
      }
    }
  }
}

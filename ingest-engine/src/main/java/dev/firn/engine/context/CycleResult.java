package dev.firn.engine.context;

import org.jspecify.annotations.Nullable;

/**
 * How a sync cycle ends, which tells its session what to do next. A step within a cycle returns an
 * {@code Optional<CycleResult>}, which is empty if the cycle goes on.
 */
public sealed interface CycleResult {
  /** The session ends too. */
  enum Finished implements CycleResult {
    DONE,
    /** It was told to stop, or ran out of time, before it was done. */
    STOPPED
  }

  /** The cycle has made progress, and what follows needs a new plan. */
  record Replan(String reason) implements CycleResult {}

  /**
   * Something has changed under the cycle, which dropped what it had not committed. A session
   * retries only so often without a new checkpoint.
   *
   * @param cause the exception that aborted a callback, if that is what ended the cycle
   */
  record Retry(String reason, @Nullable RuntimeException cause) implements CycleResult {
    public Retry(String reason) {
      this(reason, null);
    }
  }
}

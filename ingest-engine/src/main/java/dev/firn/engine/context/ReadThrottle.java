package dev.firn.engine.context;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.config.CopySettings;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;

/**
 * Holds all reads of a pipeline's snapshots together to {@code copy.max-rate}. A reader pauses
 * after each batch for as long as the batch's bytes take at that rate, after the pauses of the
 * other readers. Thread-safe.
 */
final class ReadThrottle {
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  /** The time that reading and writing a batch took counts towards its pause, up to this much. */
  private static final long MAX_CREDIT_NANOS = Duration.ofMillis(500).toNanos();

  private final CopySettings settings;
  private long paidUntil = System.nanoTime();

  ReadThrottle(CopySettings settings) {
    this.settings = settings;
  }

  /**
   * Makes an empty batch so small that each worker fills about one a second. A long pause would
   * look like a stalled connection, to the source and to the health check.
   */
  ChangeBatch limit(ChangeBatch batch) {
    settings
        .maxBytesPerSecond()
        .ifPresent(rate -> batch.limitSourceBytes(rate / settings.workers()));
    return batch;
  }

  /** Waits until the rate allows for bytes that were read, or the read is cancelled. */
  void pause(LongSupplier bytes, BooleanSupplier cancelled) {
    if (settings.maxBytesPerSecond().isEmpty()) {
      return;
    }
    long end = reserve(bytes.getAsLong(), System.nanoTime());
    while (end - System.nanoTime() > 0
        && !cancelled.getAsBoolean()
        && !Thread.currentThread().isInterrupted()) {
      LockSupport.parkNanos(Math.min(POLL_NANOS, end - System.nanoTime()));
    }
  }

  /** Returns the time at which the reader of some bytes may go on. */
  synchronized long reserve(long bytes, long now) {
    if (now - paidUntil > MAX_CREDIT_NANOS) {
      paidUntil = now - MAX_CREDIT_NANOS;
    }
    paidUntil += (long) (1e9 * bytes / settings.maxBytesPerSecond().orElseThrow());
    return paidUntil;
  }
}

package dev.firn.cli.internal.service;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.admin.PipelineStatus;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Caches the pipeline's status for callers that ask often. Reading the status loads every table, so
 * it is read only on demand, and for at most about a tenth of the time. Thread-safe.
 */
final class StatusCache {
  private static final Duration MIN_REFRESH_INTERVAL = Duration.ofSeconds(1);
  private static final Duration REFRESH_TIMEOUT = Duration.ofSeconds(3);
  private static final int IDLE_TO_WORK_RATIO = 10;

  /** The last status that could be read, and why there is no newer one. */
  record Entry(Optional<PipelineStatus> status, Instant time, Optional<String> problem) {}

  private final Supplier<PipelineStatus> source;
  private volatile Entry last = new Entry(Optional.empty(), Instant.now(), Optional.empty());
  private volatile long nextRefreshNanos = System.nanoTime();
  private CompletableFuture<Void> refresh = CompletableFuture.completedFuture(null);

  StatusCache(Supplier<PipelineStatus> source) {
    this.source = source;
  }

  /** Returns the latest entry. If a refresh is due, it first waits a short time for that. */
  Entry get() {
    refreshIfDue()
        .copy()
        .completeOnTimeout(null, REFRESH_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS)
        .join();
    return last;
  }

  private synchronized CompletableFuture<Void> refreshIfDue() {
    if (refresh.isDone() && System.nanoTime() - nextRefreshNanos >= 0) {
      refresh =
          CompletableFuture.runAsync(
              this::read, task -> DaemonThreads.newThread("firn-status", task).start());
    }
    return refresh;
  }

  private void read() {
    long started = System.nanoTime();
    Instant time = Instant.now();
    // The first read is slow because it loads classes, so its time is not counted.
    boolean first = last.status.isEmpty();
    try {
      last = new Entry(Optional.of(source.get()), time, Optional.empty());
    } catch (RuntimeException e) {
      last =
          new Entry(
              last.status,
              last.time,
              Optional.of("The status could not be read: " + Failures.describe(e) + "."));
    }
    long now = System.nanoTime();
    nextRefreshNanos =
        now
            + Math.max(
                MIN_REFRESH_INTERVAL.toNanos(), first ? 0 : IDLE_TO_WORK_RATIO * (now - started));
  }
}

package dev.firn.cli.internal.service;

import dev.firn.catalog.internal.Daemons;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.run.Status;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * The pipeline's status for callers that ask often. Reading it loads every table, so it is read
 * only when asked for, and takes a small share of the time at most. Thread-safe.
 */
final class StatusReader {
  private static final Duration FRESH = Duration.ofSeconds(1);
  private static final Duration PATIENCE = Duration.ofSeconds(3);
  private static final int REST_PER_WORK = 10;

  /** The last status that could be read, and why there is no newer one. */
  record Reading(Optional<Status> status, Instant time, Optional<String> problem) {}

  private final Supplier<Status> source;
  private volatile Reading last = new Reading(Optional.empty(), Instant.now(), Optional.empty());
  private volatile long due = System.nanoTime();
  private CompletableFuture<Void> underWay = CompletableFuture.completedFuture(null);

  StatusReader(Supplier<Status> source) {
    this.source = source;
  }

  /** Waits a little for a new reading, if one is due. */
  Reading get() {
    start().copy().completeOnTimeout(null, PATIENCE.toMillis(), TimeUnit.MILLISECONDS).join();
    return last;
  }

  private synchronized CompletableFuture<Void> start() {
    if (underWay.isDone() && System.nanoTime() - due >= 0) {
      underWay =
          CompletableFuture.runAsync(
              this::read, task -> Daemons.thread("firn-status", task).start());
    }
    return underWay;
  }

  private void read() {
    long started = System.nanoTime();
    Instant time = Instant.now();
    // The first reading also loads classes.
    boolean first = last.status.isEmpty();
    try {
      last = new Reading(Optional.of(source.get()), time, Optional.empty());
    } catch (RuntimeException e) {
      last =
          new Reading(
              last.status,
              last.time,
              Optional.of("The status could not be read: " + Failures.describe(e) + "."));
    }
    long now = System.nanoTime();
    due = now + Math.max(FRESH.toNanos(), first ? 0 : REST_PER_WORK * (now - started));
  }
}

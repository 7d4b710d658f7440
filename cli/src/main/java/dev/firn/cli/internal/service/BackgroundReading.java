package dev.firn.cli.internal.service;

import dev.firn.catalog.failure.Failures;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.function.Supplier;

/**
 * Repeats a reading of the lake or the source in the background, so that no request waits for one.
 * While someone is looking it reads for about a tenth of the time, and otherwise once a minute.
 * Thread-safe.
 */
final class BackgroundReading<T> {
  private static final Duration MIN_REST = Duration.ofSeconds(1);
  private static final Duration MAX_REST = Duration.ofMinutes(1);
  private static final Duration MAX_AGE = Duration.ofMinutes(3);
  private static final int REST_TO_WORK_RATIO = 10;

  /**
   * The last value that could be read.
   *
   * @param readAt when the reading of that value began; {@link Instant#MIN} if there is none
   * @param problem why the latest attempt has given no newer value
   */
  record Reading<T>(Optional<T> value, Instant readAt, Optional<String> problem) {
    /** The value, unless it is too old to be passed off as the present. */
    Optional<T> current(Instant now) {
      return problem.isEmpty() && readAt.isAfter(now.minus(MAX_AGE)) ? value : Optional.empty();
    }

    Optional<Instant> time() {
      return value.isPresent() ? Optional.of(readAt) : Optional.empty();
    }
  }

  private final Supplier<T> reader;
  private final Executor executor;
  private final InstantSource clock;
  private Reading<T> last = new Reading<>(Optional.empty(), Instant.MIN, Optional.empty());
  private boolean underWay;
  private Instant endedAt = Instant.EPOCH;
  private Duration took = Duration.ZERO;
  private Duration rest = MIN_REST;

  BackgroundReading(Supplier<T> reader, Executor executor, InstantSource clock) {
    this.reader = reader;
    this.executor = executor;
    this.clock = clock;
  }

  /** Returns the latest reading, and starts another if it is time. */
  synchronized Reading<T> get() {
    startAfter(rest);
    return last;
  }

  synchronized Reading<T> last() {
    return last;
  }

  /** Starts a reading if nobody has asked for one in the last minute. */
  synchronized void refreshIfIdle() {
    startAfter(MAX_REST);
  }

  private void startAfter(Duration pause) {
    // The absolute value, as the clock may have been set back.
    if (!underWay && Duration.between(endedAt, clock.instant()).abs().compareTo(pause) >= 0) {
      underWay = true;
      executor.execute(this::read);
    }
  }

  private void read() {
    Instant started = clock.instant();
    try {
      T value = reader.get();
      finish(started, Optional.of(value), Optional.empty());
    } catch (RuntimeException | Error e) {
      finish(started, Optional.empty(), Optional.of(Failures.describe(e)));
    }
  }

  private synchronized void finish(Instant started, Optional<T> value, Optional<String> problem) {
    last =
        value.isPresent()
            ? new Reading<>(value, started, problem)
            : new Reading<>(last.value, last.readAt, problem);
    underWay = false;
    endedAt = clock.instant();
    Duration before = took;
    took = value.isPresent() ? Duration.between(started, endedAt) : Duration.ZERO;
    // One slow reading has met a timeout or loaded classes. Only two in a row show what it costs.
    Duration cost = Collections.min(List.of(before, took)).multipliedBy(REST_TO_WORK_RATIO);
    rest = Collections.max(List.of(MIN_REST, Collections.min(List.of(cost, MAX_REST))));
  }
}

package dev.firn.events.internal.intent;

import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import java.time.Duration;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives a time by which a record had been published, without trusting another machine's clock: a
 * record before the log's end was published before that end was asked for. Thread-safe.
 */
public final class PublishTimeBound {
  private static final Duration REFRESH_INTERVAL = Duration.ofSeconds(1);

  private final Supplier<LogCursor> ends;
  private @Nullable LogCursor end;
  private long endSeenAt;

  /**
   * @param ends asks the log where it ends now
   */
  public PublishTimeBound(Supplier<LogCursor> ends) {
    this.ends = ends;
  }

  /** In the terms of {@link System#nanoTime}. */
  synchronized long publishedBy(LogRecord record) {
    if (end == null
        || (!end.has(record) && System.nanoTime() - endSeenAt > REFRESH_INTERVAL.toNanos())) {
      end = ends.get();
      endSeenAt = System.nanoTime();
    }
    return end.has(record) ? endSeenAt : System.nanoTime();
  }
}

package dev.firn.events.internal.intent;

import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import java.time.Duration;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Tells, without trusting another machine's clock, a time by which a record had been published: one
 * before the log's end as it was at some moment had been by then. Thread-safe.
 */
public final class PublishTimeBound {
  private static final Duration REFRESH_INTERVAL = Duration.ofSeconds(1);

  private final Supplier<LogCursor> ends;
  private @Nullable LogCursor end;
  private long endSeenAt;

  /** Takes what tells where the log ends now. */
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

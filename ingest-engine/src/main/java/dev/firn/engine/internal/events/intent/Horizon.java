package dev.firn.engine.internal.events.intent;

import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.LogRecord;
import java.time.Duration;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Tells, without trusting another machine's clock, a time by which a record had been published: one
 * before the log's end as it was at some moment had been by then. Thread-safe.
 */
public final class Horizon {
  private static final Duration RENEWAL = Duration.ofSeconds(1);

  private final Supplier<Cursor> ends;
  private @Nullable Cursor end;
  private long seen;

  /** Takes what tells where the log ends now. */
  public Horizon(Supplier<Cursor> ends) {
    this.ends = ends;
  }

  /** In the terms of {@link System#nanoTime}. */
  synchronized long publishedBy(LogRecord record) {
    if (end == null || (!end.has(record) && System.nanoTime() - seen > RENEWAL.toNanos())) {
      end = ends.get();
      seen = System.nanoTime();
    }
    return end.has(record) ? seen : System.nanoTime();
  }
}

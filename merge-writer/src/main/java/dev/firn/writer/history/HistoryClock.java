package dev.firn.writer.history;

import dev.firn.columnar.batch.ChangeOrigin;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Gives each transaction its time in a history table: its commit time, or if that is not after the
 * time of the one before, a microsecond after that. So periods follow the log's order, and at any
 * time the history shows whole transactions.
 */
final class HistoryClock {
  static final long UNSET = Long.MIN_VALUE;

  /** A time that had to be moved further than this is not exact. Some sources count in seconds. */
  private static final long TOLERANCE_MICROS = TimeUnit.SECONDS.toMicros(1);

  private static final long MAX_LEAD_MICROS = TimeUnit.DAYS.toMicros(1);

  private long micros;
  private boolean exact;
  private @Nullable ChangeOrigin transaction;

  HistoryClock(long micros) {
    this.micros = micros;
  }

  /** A time that is far ahead is a mistake, and all later ones would have to follow it. */
  static boolean isPlausible(long micros) {
    return micros <= now() + MAX_LEAD_MICROS;
  }

  long micros() {
    return micros;
  }

  boolean isExact() {
    return exact;
  }

  /** Moves on to a change, unless it belongs to the same transaction as the last. */
  void advance(@Nullable ChangeOrigin origin) {
    if (origin != null && transaction != null && isSameTransaction(origin, transaction)) {
      return;
    }
    transaction = origin;
    if (origin == null || !origin.timed() || !isPlausible(origin.commitMicros())) {
      // Firn's own time would be ahead of all the changes in a backlog.
      micros = micros == UNSET ? now() : micros + 1;
      exact = false;
    } else {
      micros = after(origin.commitMicros());
      exact = !origin.snapshotRead() && micros - origin.commitMicros() <= TOLERANCE_MICROS;
    }
  }

  /** The time that something would get which happened at a given one. */
  long after(long wanted) {
    return Math.max(wanted, micros + 1);
  }

  /** Makes the next change get a later time than this, whatever its transaction. */
  void endAt(long time) {
    micros = time;
    transaction = null;
  }

  private static long now() {
    return TimeUnit.MILLISECONDS.toMicros(System.currentTimeMillis());
  }

  /** A change that has neither an id nor a place in the log is a transaction of its own. */
  private static boolean isSameTransaction(ChangeOrigin one, ChangeOrigin other) {
    return one.commitMicros() == other.commitMicros()
        && (one.transaction() != null
            ? one.transaction().equals(other.transaction())
            : one.lsn() != null && one.lsn().equals(other.lsn()));
  }
}

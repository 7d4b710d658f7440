package dev.firn.source.ability;

import dev.firn.source.SourcePosition;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * A {@code Source} that can tell up to which time a position has every transaction. That becomes
 * the tables' {@code complete_through}. Its factory says so with {@code
 * SourceFactory#hasWatermarks}.
 *
 * <p>The engine asks between transactions, at the start of each cycle and about once for each
 * commit. It has called {@code logState} before, but for a new pipeline not yet {@code restartLog}.
 */
public interface SupportsWatermark {
  /**
   * Every transaction that was committed up to the time, by the database's clock, is before the
   * position. Later ones may be too.
   */
  record Watermark(Instant time, SourcePosition position) {}

  /** The time on the database server's clock. */
  Instant clock();

  /**
   * A recent watermark, or empty if there is none just now. A stream must get to its position
   * without any further change to the database.
   *
   * <p>Read the clock first and the log's end second. A commit time in the log does not serve, as
   * the next transaction's may be earlier. Where the source is in doubt, it gives an earlier time.
   *
   * @param wait how long it may wait for commits that are under way, so that the time is not before
   *     this call, and the position not after the next {@code currentPosition}
   */
  Optional<Watermark> watermark(Duration wait);
}

package dev.firn.source.ability;

import java.util.OptionalLong;

/**
 * A {@code Source} that holds its log back for each pipeline, as a replication slot does. Someone
 * else could move that hold forward, so before each commit the engine makes sure that the log does
 * not start after what it has acknowledged.
 */
public interface SupportsLogRetention {
  /** How much log the source holds for this pipeline alone, if it holds any. It needs no lock. */
  OptionalLong retainedBytes();

  /**
   * How much more log the source would hold before it gives all of it up, if it has such a limit.
   * The engine stops holding the log for a parked table well before that.
   */
  default OptionalLong spareBytes() {
    return OptionalLong.empty();
  }

  /**
   * Stops holding the log, and removes all that the pipeline has made in the database. It is called
   * with the lock held.
   */
  void detach();
}

package dev.firn.source.ability;

import dev.firn.source.SourceSnapshot;

/**
 * A {@link SourceSnapshot} that goes on reading newer rows when the database no longer has those of
 * its position. The engine then applies the log from the position on, which must make the rows
 * right.
 */
public interface SupportsSnapshotExpiry {
  /** Whether it has read any row of a later time. */
  boolean hasExpired();

  static boolean hasExpired(SourceSnapshot snapshot) {
    return snapshot instanceof SupportsSnapshotExpiry expiring && expiring.hasExpired();
  }
}

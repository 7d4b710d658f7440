package dev.firn.source.ability;

import dev.firn.source.SourceTransaction;
import java.util.Optional;

/**
 * A {@code Source} whose positions cannot show that the database was restored from a backup. After
 * each restart of the database, the engine reads the log up to its checkpoint again, and compares
 * the last transaction there with the one that it has stored.
 */
public interface SupportsRestoreDetection {
  /** A text that changes whenever the database is started. */
  String incarnation();

  /** What each {@code ChangeStream} of such a source implements. */
  interface TransactionTracker {
    /** The last whole transaction that the stream has read, whether or not a table wanted it. */
    Optional<SourceTransaction> lastTransaction();
  }
}

package dev.firn.source.ability;

import dev.firn.source.SourcePosition;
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

  /**
   * Where this server's log parts from that of an earlier incarnation, as after a failover. Empty
   * if it does not, or if that is not known. The engine reports a gap if the lake has anything from
   * after that point, and otherwise stores the present incarnation before it reads on.
   */
  default Optional<Fork> findFork(String incarnation) {
    return Optional.empty();
  }

  /**
   * The end of what two logs have in common.
   *
   * @param description a clause, such as "a standby took over at 0/1A2B"
   */
  record Fork(SourcePosition position, String description) {}

  /** What each {@code ChangeStream} of such a source implements. */
  interface TransactionTracker {
    /** The last whole transaction that the stream has read, whether or not a table wanted it. */
    Optional<SourceTransaction> lastTransaction();
  }
}

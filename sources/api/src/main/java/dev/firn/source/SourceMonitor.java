package dev.firn.source;

import dev.firn.source.table.TableName;

/**
 * Where a source says what it is doing while no row arrives, for the service's status and health.
 * Any thread may call it, and no call blocks. A reason is shown to the user: whole sentences that
 * say what is waited for and what a person can do, with no secret and no row's value.
 */
public interface SourceMonitor {
  /** For a source that nobody watches. */
  SourceMonitor NONE = new SourceMonitor() {};

  /** A wait that is shown until it is closed. */
  interface Wait extends AutoCloseable {
    /** Replaces the reason, and keeps the time at which the wait began. */
    default void explain(String reason) {}

    @Override
    void close();
  }

  /** Says that long work is advancing. Waiting for a lock or a transaction is not progress. */
  default void progressed() {}

  /** Begins a wait that holds back the whole pipeline. */
  default Wait waiting(String reason) {
    return () -> {};
  }

  /** Begins a wait that holds back one table. */
  default Wait waiting(TableName table, String reason) {
    return () -> {};
  }
}

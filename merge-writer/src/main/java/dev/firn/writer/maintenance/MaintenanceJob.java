package dev.firn.writer.maintenance;

/**
 * Slow work on a table's files. {@link TableMaintenance} plans it and commits it on the writer's
 * thread. In between it is {@link #run} once, on any thread, which keeps a failure for the commit.
 */
public interface MaintenanceJob extends Runnable, AutoCloseable {
  /** Makes {@link #run} end as soon as there is something to commit. */
  void finishEarly();

  /** Whether {@link #run} has ended, with or without success. */
  boolean hasRun();

  /** The work that it takes, as bytes. */
  long cost();

  /** Stops the work, waits for that, and removes its files unless they were committed. */
  @Override
  void close();
}

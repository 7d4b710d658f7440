package dev.firn.benchmarks;

import java.io.IOException;
import java.sql.SQLException;

/** A reader of the workload. Each run of a phase starts from the same state. */
interface Contender {
  Cost run(Phase phase) throws IOException, SQLException, InterruptedException;

  /**
   * Compares the last run's result with the source.
   *
   * @throws WrongResult if they differ
   */
  void check(Phase phase, Digest source) throws IOException;

  /** Called once, between the last copy and the workload's changes. */
  default void beforeChanges() throws IOException, SQLException, InterruptedException {}
}

package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.RowChecksum;
import java.io.IOException;
import java.sql.SQLException;

/** A reader of the workload. Each run of a phase starts from the same state. */
public interface Contender {
  ProcessCost run(Phase phase) throws IOException, SQLException, InterruptedException;

  /**
   * Compares the last run's result with the source.
   *
   * @throws WrongResultException if they differ
   */
  void check(Phase phase, RowChecksum source) throws IOException;

  /** Called once, between the last copy and the workload's changes. */
  default void beforeChanges() throws IOException, SQLException, InterruptedException {}
}

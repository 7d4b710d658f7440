package dev.firn.benchmarks;

import java.io.IOException;
import java.sql.SQLException;

/** A reader of the workload. Each run starts from the same state, and checks its own result. */
interface Contender {
  String name();

  /** Reads the whole table, which has the given content. */
  Cost copy(Digest table) throws IOException, SQLException, InterruptedException;

  /** Called once, between the last copy and the workload's changes. */
  default void beforeChanges() throws IOException, SQLException, InterruptedException {}

  /** Reads every change, after which the table has the given content. */
  Cost changes(Digest table) throws IOException, SQLException, InterruptedException;
}

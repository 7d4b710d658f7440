package dev.firn.engine.internal.postgres;

import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;

/** Takes one table's rows from the log, in order. */
interface RowSink extends AutoCloseable {
  /** The tuple is valid only during the call. A {@code BEFORE} is followed by its update. */
  void row(ChangeBatch.Operation operation, Tuple tuple);

  void truncate(Origin origin);

  /** Passes on whatever is held back. */
  void flush();

  /** Drops whatever is held back. */
  @Override
  void close();
}

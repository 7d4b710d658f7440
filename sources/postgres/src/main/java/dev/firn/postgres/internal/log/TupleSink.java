package dev.firn.postgres.internal.log;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;

/** Takes one table's rows from the log, in order. */
interface TupleSink extends AutoCloseable {
  /** The tuple is valid only during the call. A {@code BEFORE} is followed by its update. */
  void row(ChangeBatch.Operation operation, LogTuple tuple);

  void truncate(ChangeOrigin origin);

  /** Passes on the buffered rows. */
  void flush();

  /** Discards the buffered rows. */
  @Override
  void close();
}

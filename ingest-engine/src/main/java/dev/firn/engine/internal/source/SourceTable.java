package dev.firn.engine.internal.source;

import dev.firn.writer.ChangeBatch;
import java.util.List;
import java.util.Optional;
/** A table as its source described it at one moment. */
public interface SourceTable {
  TableName name();

  /** Tells this table from another that has had, or will have, its name. */
  String identity();

  List<SourceColumn> columns();

  /** The ids of the columns by which the log identifies a row. None means the whole row. */
  List<Integer> key();

  /** Why the log cannot follow the table, with the fix. Such a table can only be copied. */
  Optional<String> whyNotFollowed();

  /** Everything whose change the log would not tell. It holds no value of any row. */
  String fingerprint();

  /** What has happened to the table, behind the log's back, since it had that fingerprint. */
  Drift driftSince(String fingerprint);

  /**
   * Sets the batch's current row, at a column, to the value that the rows which were there before the
   * column was added have in it. It is rescued if need be.
   */
  void writeInitialValue(Projection.Output output, ChangeBatch batch, int column);
}

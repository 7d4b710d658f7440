package dev.firn.engine.context;

import dev.firn.columnar.batch.ChangeBatch;

/** Rows that a table has taken, by operation, and the values among them that were rescued. */
public record RowCounts(long copied, long inserted, long updated, long deleted, long rescued) {
  public static final RowCounts NONE = new RowCounts(0, 0, 0, 0, 0);

  public static RowCounts ofChanges(ChangeBatch batch) {
    return new RowCounts(
        0,
        batch.count(ChangeBatch.Operation.INSERT),
        batch.count(ChangeBatch.Operation.UPDATE),
        batch.count(ChangeBatch.Operation.DELETE),
        batch.rescuedValues());
  }

  public RowCounts plus(RowCounts other) {
    return new RowCounts(
        copied + other.copied,
        inserted + other.inserted,
        updated + other.updated,
        deleted + other.deleted,
        rescued + other.rescued);
  }
}

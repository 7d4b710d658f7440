package dev.firn.source;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * A snapshot without rows, for tables that start empty at a position and are filled from the log.
 *
 * @param isInPast whether the position is before the log's end, so that a first sync must go on to
 *     read the log
 */
public record EmptySnapshot(SourcePosition position, boolean isInPast) implements SourceSnapshot {

  @Override
  public List<RowCondition> split(SourceTable table, int ranges) {
    return List.of();
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {}

  @Override
  public void close() {}
}

package dev.firn.source;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** What stands in for a copy where tables start empty at a position. */
public record EmptySnapshot(SourcePosition position, boolean isInPast) implements SourceSnapshot {

  @Override
  public List<RowCondition> split(SourceTable table, int ranges) {
    return List.of();
  }

  @Override
  public long estimateRows(SourceTable table) {
    return 0;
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

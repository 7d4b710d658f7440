package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.writer.ChangeBatch;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.FieldVector;

/**
 * What stands in for a first copy under {@code source.start}: tables that are empty at that
 * position.
 */
record GivenStart(String position) implements SourceSnapshot {
  @Override
  public boolean isPast() {
    return true;
  }

  @Override
  public List<String> split(SourceTable table, int ranges) {
    return List.of();
  }

  @Override
  public long estimateRows(SourceTable table) {
    return 0;
  }

  @Override
  public void read(
      Projection projection,
      String condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {}

  @Override
  public IntPredicate test(
      Projection projection, Drift.RowFilter filter, List<FieldVector> vectors) {
    return row -> false;
  }

  @Override
  public void close() {}
}

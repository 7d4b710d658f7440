package dev.firn.engine.internal.source;

import dev.firn.writer.internal.ChangeBatch;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.FieldVector;

/** The database as of exactly one position. Thread-safe. */
public interface SourceSnapshot extends AutoCloseable {
  /** Every row of a table, as a range. */
  String WHOLE_TABLE = "";

  String position();

  /**
   * False once the source has had to read rows of a later time. Its log, applied from the position
   * on, must then make them right.
   */
  default boolean isExact() {
    return true;
  }

  /** Whether it shows a time before it was taken, so that a sync has to go on from there. */
  default boolean isPast() {
    return false;
  }

  /**
   * Splits a table for copying.
   *
   * @return conditions, in the source's dialect, of which each row meets exactly one
   */
  List<String> split(SourceTable table, int ranges);

  /** About how many rows a table has. */
  long estimateRows(SourceTable table);

  /**
   * Reads the rows that meet a condition, in key order, as inserts. The receiver is given the batch
   * whenever it is full, and returns an empty one to go on with; the last one is closed.
   */
  void read(
      Projection projection,
      String condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver);

  /**
   * Tests rows of the lake against a filter.
   *
   * @param vectors one for each of the filter's columns, then the rescued values
   */
  default IntPredicate test(
      Projection projection, Drift.RowFilter filter, List<FieldVector> vectors) {
    throw new IllegalStateException("No drift of this source has a filter");
  }

  /** Ends the snapshot, and with it any read that is under way. */
  @Override
  void close();
}

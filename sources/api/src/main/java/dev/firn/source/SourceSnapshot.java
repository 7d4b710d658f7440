package dev.firn.source;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * The database as of exactly one position: it has every transaction before the position, and none
 * after. It must be thread-safe, since several threads {@link #split} and {@link #read} tables at
 * once while the source streams others. It throws as a {@link Source} does, and an {@link
 * TableOutOfSyncException} for a table that is no longer as described.
 */
public interface SourceSnapshot extends AutoCloseable {
  SourcePosition position();

  /**
   * Splits a table so that several threads can copy it, and an interrupted copy can be resumed. A
   * resumed copy has ranges from different snapshots, which the stream must then reconcile: see
   * {@link TableSubscription#readBack}.
   *
   * @param ranges about how many are wanted
   * @return conditions of which each row meets exactly one
   */
  default List<RowCondition> split(SourceTable table, int ranges) {
    return List.of(RowCondition.ALL_ROWS);
  }

  /** About how many rows a table has, to show a copy's progress, or 0 if that is not known. */
  default long estimateRows(SourceTable table) {
    return 0;
  }

  /**
   * Reads the rows that meet a condition, in key order, as inserts.
   *
   * @param first supplies the first batch to fill
   * @param receiver takes the batch when it is full and after the last row, on the calling thread,
   *     and returns an empty one. This method closes the batch that it holds at the end, also if it
   *     throws
   */
  void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver);

  /**
   * Whether the read that the calling thread is in has been ended from outside, as by {@link
   * #close}. A receiver that pauses for {@code copy.max-rate} asks this often, and returns early so
   * that the read can notice.
   */
  default boolean isReadCancelled() {
    return false;
  }

  /**
   * Says whether all the work that uses it could go on from a later snapshot, or may start again.
   * At first that is not so. A snapshot that others wait for may then end sooner, and its reads
   * throw a {@link SnapshotUnavailableException}. Any thread may call this, also after {@link
   * #close}.
   */
  default void setResumable(boolean resumable) {}

  /** Ends the snapshot, and with it any read that is under way. It may be called twice. */
  @Override
  void close();
}

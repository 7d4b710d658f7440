package dev.firn.source.column;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.TableSubscription;
import dev.firn.source.table.Projection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Gathers one table's rows into batches, and hands on each batch that is full.
 *
 * <p>For each row, call {@link #startRow}, write the values to the {@link #column columns}, and
 * call {@link #endRow}. Call {@link #flush} at the end of a copy, and in a stream before saying
 * that the rows were delivered. Not thread-safe.
 */
public final class RowBatcher implements AutoCloseable {
  /** A limit for a copy, or for rows whose size includes the message around them. */
  public static final int LARGE_BATCH_BYTES = 8 << 20;

  /** A limit for a stream, which may have an unfinished batch for each of many tables. */
  public static final int SMALL_BATCH_BYTES = 4 << 20;

  private static final int MAX_ROWS = 16_384;

  private final ColumnWriter[] columns;
  private final Supplier<ChangeBatch> newBatch;

  /** Hands on a full batch, and attaches the next one or none. */
  private final BiConsumer<RowBatcher, ChangeBatch> handOn;

  private final int maxBytes;
  private @Nullable ChangeBatch batch;

  private RowBatcher(
      List<Projection.Output> outputs,
      int maxBytes,
      Supplier<ChangeBatch> newBatch,
      BiConsumer<RowBatcher, ChangeBatch> handOn) {
    this.columns = outputs.stream().map(ColumnWriter::new).toArray(ColumnWriter[]::new);
    this.maxBytes = maxBytes;
    this.newBatch = newBatch;
    this.handOn = handOn;
  }

  /**
   * For a table's changes. It holds a batch only while it has rows to hand on.
   *
   * @param maxBytes a batch is full once the sizes given to {@link #endRow} add up to this
   */
  public static RowBatcher ofLog(
      List<Projection.Output> outputs, int maxBytes, TableSubscription.Receiver receiver) {
    return new RowBatcher(
        outputs,
        maxBytes,
        receiver::newBatch,
        (rows, full) -> {
          rows.attach(null);
          receiver.accept(full);
        });
  }

  /** For a copy, with the arguments of {@code SourceSnapshot.read}. */
  public static RowBatcher ofCopy(
      List<Projection.Output> outputs,
      int maxBytes,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    RowBatcher batcher =
        new RowBatcher(outputs, maxBytes, first, (rows, full) -> rows.attach(receiver.apply(full)));
    batcher.attach(first.get());
    return batcher;
  }

  /** The writer of an output, by its place in the list. It stays the same from batch to batch. */
  public ColumnWriter column(int output) {
    return columns[output];
  }

  /**
   * Begins a row.
   *
   * @param origin the row's transaction; null for a row of a copy
   */
  public void startRow(@Nullable ChangeOrigin origin) {
    if (batch == null) {
      attach(newBatch.get());
    }
    if (origin != null) {
      requireNonNull(batch).setOrigin(origin);
    }
  }

  /** Says that the row tells only of some columns, so that those which it lacks are unchanged. */
  public void markPartial() {
    requireNonNull(batch).markPartial();
  }

  /**
   * Ends a row, and hands on the batch if it is full. An old key stays with its update.
   *
   * @param rowBytes about how large the row was in the source
   */
  public void endRow(ChangeBatch.Operation operation, long rowBytes) {
    ChangeBatch current = requireNonNull(batch);
    current.endRow(operation);
    boolean large = current.addSourceBytes(rowBytes, maxBytes);
    if (operation != ChangeBatch.Operation.BEFORE && (current.size() >= MAX_ROWS || large)) {
      flush();
    }
  }

  /** Hands on the rows so far, if there are any. */
  public void flush() {
    if (batch != null && batch.size() > 0) {
      handOn.accept(this, batch);
    }
  }

  /** Drops the rows that were not handed on. */
  @Override
  public void close() {
    if (batch != null) {
      batch.close();
      attach(null);
    }
  }

  private void attach(@Nullable ChangeBatch next) {
    batch = next;
    for (ColumnWriter column : columns) {
      column.attach(next);
    }
  }
}

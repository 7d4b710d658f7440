package dev.firn.source.table;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** Which columns of a source table go into a batch, and as what. */
public record Projection(SourceTable table, List<Output> outputs) {
  /**
   * A column of the batch.
   *
   * @param type the one to write, which a rule or a widening may have made different from the
   *     column's
   * @param mask if present, the batch gets this hash of the value's text in place of the value
   * @param batchColumn the column's index in the batch
   * @param numberText whether it is a string that gets numbers without their trailing zeros
   */
  public record Output(
      SourceColumn column, Type type, @Nullable Mask mask, int batchColumn, boolean numberText) {
    public Output(SourceColumn column, Type type, @Nullable Mask mask, int batchColumn) {
      this(column, type, mask, batchColumn, false);
    }

    public boolean masked() {
      return mask != null;
    }
  }

  /** The place of a source column among the outputs, or -1. */
  public int indexOf(int columnId) {
    return IntStream.range(0, outputs.size())
        .filter(i -> outputs.get(i).column().id() == columnId)
        .findAny()
        .orElse(-1);
  }
}

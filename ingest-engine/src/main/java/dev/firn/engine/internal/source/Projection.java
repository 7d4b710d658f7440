package dev.firn.engine.internal.source;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Type;

/** Which columns of a source table go into a batch, and as what. */
public record Projection(SourceTable table, List<Output> outputs) {
  /**
   * A column of the batch.
   *
   * @param masked whether it gets the SHA-256 of the value's text, in hex, instead of the value
   */
  public record Output(SourceColumn column, Type type, boolean masked, int batchColumn) {}

  /** The place of a source column among the outputs, or -1. */
  public int indexOf(int columnId) {
    return IntStream.range(0, outputs.size())
        .filter(i -> outputs.get(i).column().id() == columnId)
        .findAny()
        .orElse(-1);
  }
}

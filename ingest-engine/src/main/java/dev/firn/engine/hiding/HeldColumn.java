package dev.firn.engine.hiding;

import dev.firn.source.table.TableName;
import java.util.List;
import org.apache.iceberg.Table;

/** A column that is left out of the lake until the pipeline file names it. */
public record HeldColumn(String name, String reason) {
  /** Those of a lake table, as of the last time that the pipeline looked at its source. */
  public static List<HeldColumn> of(Table table, String pipeline) {
    return TableDecisions.read(table, pipeline).map(TableDecisions::held).orElse(List.of());
  }

  /** The cause, and how to settle it. */
  public String explain(TableName table) {
    return ("The column %s of %s is held out of the lake, because %s. Name it under columns in a"
            + " rule for that table: with {} to store it, or with a mask or exclude.")
        .formatted(name, table, reason);
  }
}

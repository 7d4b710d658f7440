package dev.firn.engine.internal.source;

/** A table's exact name in its source. */
public record TableName(String schema, String table) {
  @Override
  public String toString() {
    return schema + "." + table;
  }
}

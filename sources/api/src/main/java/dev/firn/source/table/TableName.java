package dev.firn.source.table;

import java.io.Serializable;

/** A table's exact name in its source. */
public record TableName(String schema, String table) implements Serializable {
  /** The schema of Firn's own tables, which is also their namespace in the lake. */
  public static final String FIRN_SCHEMA = "firn_meta";

  @Override
  public String toString() {
    return schema + "." + table;
  }
}

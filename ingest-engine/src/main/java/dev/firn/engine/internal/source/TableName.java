package dev.firn.engine.internal.source;

import java.io.Serializable;

/** A table's exact name in its source. */
public record TableName(String schema, String table) implements Serializable {
  @Override
  public String toString() {
    return schema + "." + table;
  }
}

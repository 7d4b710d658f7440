package dev.firn.catalog.table;

import org.apache.iceberg.Table;

/** Table names as messages show them. */
public final class TableNames {
  private TableNames() {}

  /** A table's name without the catalog's, which Iceberg puts in front. */
  public static String of(Table table) {
    return table.name().substring(table.name().indexOf('.') + 1);
  }
}

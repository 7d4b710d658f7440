package dev.firn.engine.plan;

import dev.firn.source.table.TableName;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;

/** A table of the lake, and the source table that it stands for. */
public record LakeTable(TableIdentifier id, TableName source, Table table) {
  public String name() {
    return id.toString();
  }
}

package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.TableNames;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;

/** Looks up a table's snapshots and schemas. */
final class Snapshots {
  private Snapshots() {}

  static Snapshot require(Table table, long id) {
    Snapshot snapshot = table.snapshot(id);
    if (snapshot == null) {
      throw new FirnException.NeedsDecision(
          "%s has no snapshot %d: it has expired or was thinned, or is another table's. Start from a later one, or read every row again. maintenance.retain says how long snapshots are kept, and maintenance.max-snapshots how many."
              .formatted(TableNames.of(table), id));
    }
    return snapshot;
  }

  /** Firn removes old schemas, with their snapshots, when it purges hidden values. */
  static Schema requireSchema(Table table, int id) {
    Schema schema = table.schemas().get(id);
    if (schema == null) {
      throw new FirnException.NeedsDecision(
          "%s no longer has the columns with which its changes were to be read. Read every row again."
              .formatted(TableNames.of(table)));
    }
    return schema;
  }
}

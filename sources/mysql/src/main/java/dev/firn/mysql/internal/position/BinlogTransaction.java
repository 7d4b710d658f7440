package dev.firn.mysql.internal.position;

import dev.firn.columnar.batch.ChangeOrigin;

/**
 * Identifies a transaction in the binlog, as its GTID event describes it.
 *
 * @param source its GTID's UUID and tag, or MariaDB's domain; empty if it has no GTID
 */
public record BinlogTransaction(
    String source, long serverId, long number, FileOffset start, long commitMicros) {
  public ChangeOrigin origin() {
    return new ChangeOrigin(
        commitMicros,
        source.isEmpty() ? null : number,
        (start.fileNumber() << Integer.SIZE) + start.offset(),
        null);
  }
}

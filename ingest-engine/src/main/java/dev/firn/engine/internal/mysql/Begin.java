package dev.firn.engine.internal.mysql;

import dev.firn.writer.internal.Origin;

/**
 * The event that opens a transaction, and what names it.
 *
 * @param source its GTID's UUID and tag, or MariaDB's domain; empty if it has no GTID
 */
record Begin(String source, long server, long number, Coordinates start, long commitMicros) {
  Origin origin() {
    return new Origin(
        commitMicros,
        source.isEmpty() ? null : number,
        (start.fileNumber() << Integer.SIZE) + start.offset(),
        null);
  }
}

package dev.firn.events.history;

import dev.firn.events.format.EventContext.SnapshotMarker;
import dev.firn.events.format.EventTime;
import org.jspecify.annotations.Nullable;

/**
 * The point from which a table's events alone make up its rows: a truncation, or the start of a
 * snapshot.
 *
 * @param after for a snapshot whose first row has no marker, the time of the latest event known to
 *     precede it. Null while there is none, as the log may then have only the end of the snapshot.
 * @param position the stream's position before the record
 * @param location of the record, for messages
 * @param rewinds whether other partitions may have later events before that position
 */
public record TableReset(
    Kind kind,
    PartitionTime at,
    @Nullable EventTime after,
    String position,
    String location,
    boolean rewinds) {
  /** What shows the reset. The names are stored. */
  public enum Kind {
    TRUNCATION,
    /** A snapshot's first row that may also be its last, so that no last-row marker follows. */
    ONLY_ROW,
    /** A snapshot whose first row has Debezium's first-row marker. */
    MARKED,
    /** A snapshot whose first row lacks that marker. */
    UNMARKED
  }

  TableReset with(Kind newKind, @Nullable EventTime newAfter) {
    return new TableReset(newKind, at, newAfter, position, location, rewinds);
  }

  /** Whether an event is from before the reset, going by time alone. */
  boolean isLaterThan(EventTime time, SnapshotMarker marker) {
    if (kind == Kind.UNMARKED && marker != SnapshotMarker.NONE) {
      return after != null && !after.isBefore(time);
    }
    return time.isBefore(at.time());
  }
}

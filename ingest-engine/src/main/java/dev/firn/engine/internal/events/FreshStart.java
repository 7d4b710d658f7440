package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.format.EventContext.SnapshotMarker;
import dev.firn.engine.internal.events.format.Moment;
import org.jspecify.annotations.Nullable;

/**
 * The point from which a table's events alone make its rows: a truncation, or the start of a
 * snapshot.
 *
 * @param after for a snapshot whose first row has no marker, the latest event known to precede it.
 *     Null while there is none, as the log may then have only the end of the snapshot.
 * @param position the stream's, before the record
 * @param place of the record
 * @param rewinds whether other partitions may have later events before that position
 */
record FreshStart(
    Kind kind,
    EventMark mark,
    @Nullable Moment after,
    String position,
    String place,
    boolean rewinds) {
  /** How the start is known. */
  enum Kind {
    TRUNCATION,
    /** A marked first row that may be the table's only one, and so lack the marker of the last. */
    ONLY_ROW,
    MARKED,
    UNMARKED
  }

  FreshStart with(Kind newKind, @Nullable Moment newAfter) {
    return new FreshStart(newKind, mark, newAfter, position, place, rewinds);
  }

  /** Whether an event is from before it, going by time alone. */
  boolean isLaterThan(Moment moment, SnapshotMarker marker) {
    if (kind == Kind.UNMARKED && marker != SnapshotMarker.NONE) {
      return after != null && !after.isBefore(moment);
    }
    return moment.isBefore(mark.moment());
  }
}

package dev.firn.events.format;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What an event says beyond its row.
 *
 * @param database tells apart the databases whose tables may have one name; empty if unknown
 * @param ddl what a statement did. If there is any, the event stands for that and nothing else.
 * @param documentKey MongoDB's, until the rows have been given the columns of the table's key
 */
public record EventContext(
    String database,
    EventTime time,
    SnapshotMarker snapshot,
    List<DdlEffect> ddl,
    @Nullable DocumentKey documentKey) {
  public static final EventContext NONE = at(EventTime.UNKNOWN);

  /** A row's place in a snapshot that reads whole tables. */
  public enum SnapshotMarker {
    /** A change, or a row of an incremental snapshot. */
    NONE,
    /** The first row of all. A table that has only this row has no other marker. */
    FIRST,
    FIRST_OF_TABLE,
    WITHIN,
    /** A table that has only this row has no other marker. The same holds for {@link #LAST}. */
    LAST_OF_TABLE,
    LAST;

    public boolean starts() {
      return this == FIRST || this == FIRST_OF_TABLE;
    }

    public boolean ends() {
      return this == LAST || this == LAST_OF_TABLE;
    }
  }

  public EventContext(
      String database, EventTime time, SnapshotMarker snapshot, List<DdlEffect> ddl) {
    this(database, time, snapshot, ddl, null);
  }

  EventContext with(@Nullable DocumentKey key) {
    return new EventContext(database, time, snapshot, ddl, key);
  }

  public static EventContext at(EventTime time) {
    return new EventContext("", time, SnapshotMarker.NONE, List.of());
  }
}

package dev.firn.engine.internal.events;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.EventContext;
import dev.firn.engine.internal.events.format.EventContext.SnapshotMarker;
import dev.firn.engine.internal.events.format.Moment;
import dev.firn.engine.internal.events.log.Offsets;
import org.jspecify.annotations.Nullable;

/**
 * A table's history for a job, whose readers each have only some of the partitions and cannot go
 * back. So it only finds the events that call for a {@link TableRebuild}, at which the job parks
 * the table for the command to go on with.
 *
 * <p>Readers share it as they do the table's shape: it only grows, and an event is written only
 * once the stored history {@link #fits} it. Of two events that are at odds, the one that is learned
 * second therefore meets an {@link #objection}, whichever readers they come from.
 */
public final class JobHistory {
  /** Why a job parks a table at a second snapshot. */
  public static final String SECOND_SNAPSHOT =
      "a new snapshot is to replace its rows, which a job cannot do. Stop the job";

  private static final String TRUNCATED =
      "it was truncated, and a job cannot order that against other partitions. Stop the job";

  /** A job does not store how far each partition has come. */
  static final Moment ANY_TIME = new Moment(Long.MAX_VALUE, 0);

  private final JsonNode stored;
  private final HistoryState state;
  private final String position;
  private final Offsets committed;
  private boolean grown;

  /**
   * @param position the table's
   */
  public JobHistory(JsonNode stored, String position, Offsets committed) {
    this.stored = stored;
    this.state = HistoryState.fromJson(stored);
    this.position = position;
    this.committed = committed;
  }

  public JsonNode toJson() {
    return grown ? state.toJson() : stored;
  }

  /** Why a job cannot go on with the table at an event, if it cannot. */
  public @Nullable String objection(ChangeEvent event, Offsets.Entry record) {
    // A snapshot that changes have followed before its end has broken off.
    if (state.stale && (state.frozen || state.change == null || state.end != null)) {
      return "its rows are still to be replaced from a snapshot. Stop the job until that has ended";
    }
    if (!counts(event)) {
      return null;
    }
    Lane lane = Lane.of(record);
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      boolean unknownLanes =
          Moment.BEGINNING.equals(state.oldest) && !event.context().ddl().isEmpty();
      return state.hasLaneBesides(lane) || unknownLanes ? TRUNCATED : null;
    }
    Moment moment = event.context().moment();
    FreshStart start = state.start;
    if (start != null && !lane.equals(start.mark().lane())) {
      if (start.kind() != FreshStart.Kind.TRUNCATION) {
        if (start.kind() != FreshStart.Kind.UNMARKED && moment.isBefore(start.mark().moment())) {
          return SECOND_SNAPSHOT;
        }
      } else if (!state.lanes.contains(lane) && !committed.covers(offsetsOf(start))) {
        return TRUNCATED;
      }
    }
    SnapshotMarker marker = event.context().snapshot();
    boolean second =
        (marker.starts() && state.oldest != null && state.oldest.isBefore(moment))
            || (marker != SnapshotMarker.NONE
                && (isBefore(state.change, moment) || isBefore(state.end, moment)));
    return second ? SECOND_SNAPSHOT : null;
  }

  /** Whether an event is from before a truncation that another partition has had. */
  public boolean isLate(ChangeEvent event, Offsets.Entry record) {
    FreshStart start = state.start;
    return start != null
        && start.kind() == FreshStart.Kind.TRUNCATION
        && new EventMark(Lane.of(record), event.context().moment()).wasOvertakenBy(start.mark());
  }

  /** Whether the history has all that an event would add to it. */
  public boolean fits(ChangeEvent event, Offsets.Entry record) {
    if (!counts(event) || isLate(event, record)) {
      return true;
    }
    FreshStart start = state.start;
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      return start != null
          && start.kind() == FreshStart.Kind.TRUNCATION
          && offsetsOf(start).has(record);
    }
    Moment moment = event.context().moment();
    SnapshotMarker marker = event.context().snapshot();
    return state.lanes.contains(Lane.of(record))
        && ANY_TIME.equals(state.latest)
        && state.oldest != null
        && !moment.isBefore(state.oldest)
        && (marker != SnapshotMarker.NONE || isNoLater(state.change, moment))
        && (!marker.ends() || isNoLater(state.end, moment))
        && (!marker.starts() || start != null);
  }

  /** Grows the history so that an event fits, unless there is an objection to it. */
  public void learn(ChangeEvent event, Offsets.Entry record) {
    if (fits(event, record) || objection(event, record) != null) {
      return;
    }
    grown = true;
    EventMark mark = new EventMark(Lane.of(record), event.context().moment());
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      Offsets after = Offsets.parse("");
      after.pass(record);
      String own = Positions.of(0, after.toString());
      state.start = new FreshStart(FreshStart.Kind.TRUNCATION, mark, null, own, "", false);
      return;
    }
    SnapshotMarker marker = event.context().snapshot();
    state.lanes.add(mark.lane());
    state.latest = ANY_TIME;
    if (state.oldest == null || mark.moment().isBefore(state.oldest)) {
      state.oldest = mark.moment();
    }
    if (marker == SnapshotMarker.NONE && !isNoLater(state.change, mark.moment())) {
      state.change = mark;
    } else if (marker.ends() && !isNoLater(state.end, mark.moment())) {
      state.end = mark;
    } else if (marker.starts() && state.start == null) {
      state.start =
          new FreshStart(FreshStart.Kind.MARKED, mark, null, position, record.place(), true);
    }
  }

  /** Formats without a context have neither snapshots nor truncations. */
  private static boolean counts(ChangeEvent event) {
    return event.kind() == ChangeEvent.Kind.TRUNCATE || !event.context().equals(EventContext.NONE);
  }

  private static Offsets offsetsOf(FreshStart start) {
    return Offsets.parse(Positions.inLog(start.position()));
  }

  private static boolean isBefore(@Nullable EventMark mark, Moment moment) {
    return mark != null && mark.moment().isBefore(moment);
  }

  private static boolean isNoLater(@Nullable EventMark mark, Moment moment) {
    return mark != null && !moment.isBefore(mark.moment());
  }
}

package dev.firn.events.history;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventContext;
import dev.firn.events.format.EventContext.SnapshotMarker;
import dev.firn.events.format.EventTime;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.TopicOffsets;
import org.jspecify.annotations.Nullable;

/**
 * A table's history in a Flink job, whose readers each have only some of the partitions and cannot
 * seek back. A job therefore cannot rebuild a table. It only detects the events that call for a
 * rebuild, and parks the table, for the {@code firn} command to go on with.
 *
 * <p>Readers share the history as they do the table's schema: it only grows, and an event is
 * written only once the stored history {@link #fits} it. So of two conflicting events, the one that
 * is added second gives a {@link #reasonToPark}, whichever readers they come from.
 */
public final class FlinkTableHistory {
  /** Why a job parks a table at a second snapshot. */
  public static final String SECOND_SNAPSHOT =
      "a new snapshot is to replace its rows, which a job cannot do. Stop the job";

  private static final String TRUNCATED =
      "it was truncated, and a job cannot order that against other partitions. Stop the job";

  /** A job does not store how far each partition has come. */
  static final EventTime ANY_TIME = new EventTime(Long.MAX_VALUE, 0);

  private final JsonNode stored;
  private final TableHistoryState state;
  private final String position;
  private final TopicOffsets committed;
  private boolean changed;

  /**
   * @param position the table's position in the log
   */
  public FlinkTableHistory(JsonNode stored, String position, TopicOffsets committed) {
    this.stored = stored;
    this.state = TableHistoryState.fromJson(stored);
    this.position = position;
    this.committed = committed;
  }

  public JsonNode toJson() {
    return changed ? state.toJson() : stored;
  }

  /** Why a job cannot go on with the table at an event, if it cannot. */
  public @Nullable String reasonToPark(ChangeEvent event, TopicOffsets.Entry record) {
    // A snapshot that changes have followed before its end has broken off.
    if (state.stale && (state.frozen || state.lastChange == null || state.snapshotEnd != null)) {
      return "its rows are still to be replaced from a snapshot. Stop the job until that has ended";
    }
    if (!affectsHistory(event)) {
      return null;
    }
    LogPartition partition = LogPartition.of(record);
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      boolean unknownPartitions =
          EventTime.BEGINNING.equals(state.oldest) && !event.context().ddl().isEmpty();
      return state.hasOtherPartition(partition) || unknownPartitions ? TRUNCATED : null;
    }
    EventTime time = event.context().time();
    TableReset start = state.start;
    if (start != null && !partition.equals(start.at().partition())) {
      if (start.kind() != TableReset.Kind.TRUNCATION) {
        if (start.kind() != TableReset.Kind.UNMARKED && time.isBefore(start.at().time())) {
          return SECOND_SNAPSHOT;
        }
      } else if (!state.partitions.contains(partition) && !committed.covers(offsetsOf(start))) {
        return TRUNCATED;
      }
    }
    SnapshotMarker marker = event.context().snapshot();
    boolean second =
        (marker.starts() && state.oldest != null && state.oldest.isBefore(time))
            || (marker != SnapshotMarker.NONE
                && (isBefore(state.lastChange, time) || isBefore(state.snapshotEnd, time)));
    return second ? SECOND_SNAPSHOT : null;
  }

  /** Whether an event is from before a truncation that another partition has had. */
  public boolean isLate(ChangeEvent event, TopicOffsets.Entry record) {
    TableReset start = state.start;
    return start != null
        && start.kind() == TableReset.Kind.TRUNCATION
        && new PartitionTime(LogPartition.of(record), event.context().time()).precedes(start.at());
  }

  /** Whether the history has all that an event would add to it. */
  public boolean fits(ChangeEvent event, TopicOffsets.Entry record) {
    if (!affectsHistory(event) || isLate(event, record)) {
      return true;
    }
    TableReset start = state.start;
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      return start != null
          && start.kind() == TableReset.Kind.TRUNCATION
          && offsetsOf(start).has(record);
    }
    EventTime time = event.context().time();
    SnapshotMarker marker = event.context().snapshot();
    return state.partitions.contains(LogPartition.of(record))
        && ANY_TIME.equals(state.latest)
        && state.oldest != null
        && !time.isBefore(state.oldest)
        && (marker != SnapshotMarker.NONE || isNoLater(state.lastChange, time))
        && (!marker.ends() || isNoLater(state.snapshotEnd, time))
        && (!marker.starts() || start != null);
  }

  /** Extends the history so that an event fits, unless the event parks the table. */
  public void learn(ChangeEvent event, TopicOffsets.Entry record) {
    if (fits(event, record) || reasonToPark(event, record) != null) {
      return;
    }
    changed = true;
    PartitionTime at = new PartitionTime(LogPartition.of(record), event.context().time());
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      TopicOffsets after = TopicOffsets.parse("");
      after.advancePast(record);
      String own = EventPositions.of(0, after.toString());
      state.start = new TableReset(TableReset.Kind.TRUNCATION, at, null, own, "", false);
      return;
    }
    SnapshotMarker marker = event.context().snapshot();
    state.partitions.add(at.partition());
    state.latest = ANY_TIME;
    if (state.oldest == null || at.time().isBefore(state.oldest)) {
      state.oldest = at.time();
    }
    if (marker == SnapshotMarker.NONE && !isNoLater(state.lastChange, at.time())) {
      state.lastChange = at;
    } else if (marker.ends() && !isNoLater(state.snapshotEnd, at.time())) {
      state.snapshotEnd = at;
    } else if (marker.starts() && state.start == null) {
      state.start =
          new TableReset(TableReset.Kind.MARKED, at, null, position, record.location(), true);
    }
  }

  /** Formats without a context have neither snapshots nor truncations. */
  private static boolean affectsHistory(ChangeEvent event) {
    return event.kind() == ChangeEvent.Kind.TRUNCATE || !event.context().equals(EventContext.NONE);
  }

  private static TopicOffsets offsetsOf(TableReset start) {
    return TopicOffsets.parse(EventPositions.inLog(start.position()));
  }

  private static boolean isBefore(@Nullable PartitionTime at, EventTime time) {
    return at != null && at.time().isBefore(time);
  }

  private static boolean isNoLater(@Nullable PartitionTime at, EventTime time) {
    return at != null && !time.isBefore(at.time());
  }
}

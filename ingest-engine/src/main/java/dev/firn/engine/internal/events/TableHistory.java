package dev.firn.engine.internal.events;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.EventContext.SnapshotMarker;
import dev.firn.engine.internal.events.format.Moment;
import dev.firn.engine.internal.events.log.LogRecord;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Follows the events that are about a whole table: truncations, snapshots, and statements that
 * change rows without saying which.
 *
 * <p>A truncation or a complete snapshot is a {@link FreshStart}: the events from there on make the
 * table's rows. A table that still has rows from before one is <i>stale</i>. It keeps them while
 * the snapshot is under way, so that readers never see a part of it, and one that breaks off
 * removes nothing. Once it is complete, {@link TableRebuild} reads the log again from the start,
 * and replaces the rows in one commit.
 *
 * <p>Within a {@link Lane} the log's order counts. Between lanes only the events' times do, since
 * Kafka's partitions are read in no order. So every step here allows for events that were produced
 * earlier and are read later, and the outcome is judged only when all lanes have been read as far
 * as they went.
 *
 * <p>A table whose rows a statement has changed is <i>damaged</i>. It takes no more events, and is
 * parked unless a fresh start follows.
 */
final class TableHistory {
  private final HistoryState state;
  private final boolean keyless;
  private final boolean versioned;
  private final Supplier<String> position;
  private @Nullable Lane lastLane;

  /**
   * @param position gives the stream's, before the record at hand
   */
  TableHistory(JsonNode stored, boolean keyless, boolean versioned, Supplier<String> position) {
    this.state = HistoryState.fromJson(stored);
    // What a job or an earlier release has applied was produced before now.
    if (stored.isMissingNode() || JobHistory.ANY_TIME.equals(state.latest)) {
      state.latest = new Moment(System.currentTimeMillis(), 0);
    }
    this.keyless = keyless;
    this.versioned = versioned;
    this.position = position;
  }

  JsonNode toJson() {
    return state.toJson();
  }

  /** Notes an event of a row, and says whether to apply it now. */
  boolean admits(ChangeEvent event, LogRecord record) {
    if (event.kind() == ChangeEvent.Kind.TOMBSTONE) {
      return !state.frozen;
    }
    EventMark mark = new EventMark(Lane.of(record), event.context().moment());
    SnapshotMarker marker = event.context().snapshot();
    if (state.loss != null && !state.damaged && mark.wasOvertakenBy(state.loss)) {
      damage();
    }
    if (isBeforeStart(mark, marker)) {
      if (isComplete()) {
        return false;
      }
      noteOlder(mark, marker);
    } else if (marker == SnapshotMarker.NONE) {
      state.change = later(state.change, mark);
      if (state.firstChange == null || mark.wasOvertakenBy(state.firstChange)) {
        state.firstChange = mark;
      }
    } else {
      noteSnapshotRow(mark, marker, record);
    }
    noteRow(mark);
    // Without a key, the snapshot's rows would stand beside the old ones, and the changes after it
    // may be to rows that only it has.
    if (keyless && state.stale && marker == SnapshotMarker.NONE && isComplete()) {
      state.frozen = true;
    }
    return !state.frozen && !(keyless && state.stale && marker != SnapshotMarker.NONE);
  }

  /**
   * Notes a truncation, and says whether to apply it now.
   *
   * @param ddl whether it is a statement, which has a topic of its own and may be read weeks late
   */
  boolean admitsTruncation(EventMark mark, LogRecord record, boolean ddl) {
    if (isBeforeStart(mark, SnapshotMarker.NONE)) {
      state.stale |= !isComplete();
      return false;
    }
    boolean overtaken =
        (state.hasLaneBesides(mark.lane())
                || (ddl && hasUnknownPast() && mark.lane().isPartition()))
            && state.latest != null
            && mark.moment().isBefore(state.latest);
    begin(FreshStart.Kind.TRUNCATION, mark, null, record, overtaken);
    Moment oldest = state.oldest;
    if (!state.stale
        && !state.lanes.contains(mark.lane())
        && overtaken
        && oldest != null
        && mark.moment().isBefore(oldest)) {
      return false; // All its rows are later ones.
    }
    if (overtaken || (state.loss != null && !state.mending)) {
      state.stale = true;
      state.frozen = true;
      return false;
    }
    replaced();
    return true;
  }

  /**
   * Notes an event after which the table's rows are not known.
   *
   * @param evenIfEmpty whether rows may have come, too
   */
  void lose(EventMark mark, String reason, boolean evenIfEmpty) {
    boolean beforeStart = isBeforeStart(mark, SnapshotMarker.NONE);
    if (beforeStart && isComplete()) {
      return;
    }
    if (state.loss == null || !mark.wasOvertakenBy(state.loss)) {
      state.loss = mark;
      state.lossReason = reason;
      state.mending = beforeStart;
    }
    Moment oldest = state.oldest;
    if (evenIfEmpty
        || (oldest != null
            && (state.lanes.contains(mark.lane()) || !mark.moment().isBefore(oldest)))) {
      damage();
    }
  }

  /** Notes that the events from here on cannot be applied to the rows so far. */
  void awaitSnapshot(String reason) {
    state.loss = new EventMark(Lane.FILES, Moment.BEGINNING);
    state.lossReason = reason;
    state.mending = state.stale && !state.damaged;
    damage();
  }

  /** Notes the last row of a whole snapshot, whichever table it is of. */
  void snapshotEnded(EventMark mark) {
    FreshStart start = state.start;
    if (start != null && !isComplete() && !mark.wasOvertakenBy(start.mark())) {
      state.endedElsewhere = true;
    }
  }

  /** The same for one that was read before, and so may be of an earlier snapshot. */
  void snapshotHadEnded(EventMark mark) {
    if (state.start != null && mark.mayFollow(state.start.mark())) {
      snapshotEnded(mark);
    }
  }

  /** Forgets a snapshot that was to replace the rows, now that it is said to be a partial one. */
  void forgetSnapshot() {
    if (state.start != null && state.start.kind() != FreshStart.Kind.TRUNCATION && !state.frozen) {
      afterGap();
    }
  }

  /** Whether it has rows of which it is not known when, and in which lanes, they came. */
  boolean hasUnknownPast() {
    return Moment.BEGINNING.equals(state.oldest);
  }

  /** Forgets what rests on having seen every event. */
  void afterGap() {
    if (state.frozen && !state.damaged) {
      awaitSnapshot("the log has lost events that were to replace its rows");
    }
    state.start = null;
    state.change = null;
    state.firstChange = null;
    state.row = null;
    state.end = null;
    state.mending = false;
    state.stale = state.damaged;
  }

  /** Whether there is something to do once the log has been read to its end. */
  boolean isUnsettled() {
    return state.stale && (state.damaged || isComplete() || isBrokenOff());
  }

  /** Whether the rows can, and must, be replaced by those since the start. */
  boolean isRebuildDue() {
    return state.stale && isComplete() && (!state.damaged || state.mending);
  }

  /** Why a table that is unsettled cannot be rebuilt. */
  String damageReason() {
    return state.damaged ? state.lossReason : "the snapshot that was to replace its rows broke off";
  }

  FreshStart start() {
    return requireNonNull(state.start);
  }

  Set<Lane> lanes() {
    return state.lanes;
  }

  /**
   * Whether an event that is read again is one of those since the start.
   *
   * @param earlierInLog whether the stream had passed it when it met the start
   */
  boolean isSinceStart(ChangeEvent event, Lane lane, boolean earlierInLog) {
    FreshStart start = start();
    Moment moment = event.context().moment();
    SnapshotMarker marker = event.context().snapshot();
    if (!lane.equals(start.mark().lane())) {
      return !start.isLaterThan(moment, marker);
    }
    if (!earlierInLog) {
      return !isBeforeStart(new EventMark(lane, moment), marker);
    }
    return start.kind() == FreshStart.Kind.UNMARKED
        && marker != SnapshotMarker.NONE
        && !start.isLaterThan(moment, marker);
  }

  /** Notes that the table now has only the rows since the start. */
  void replaced() {
    FreshStart start = start();
    boolean empty = start.kind() == FreshStart.Kind.TRUNCATION && !state.stale;
    state.oldest = empty ? null : start.mark().moment();
    state.stale = false;
    state.frozen = false;
    state.damaged = false;
    if (state.mending) {
      state.loss = null;
      state.mending = false;
    }
  }

  private boolean isComplete() {
    FreshStart start = state.start;
    if (start == null) {
      return false;
    }
    boolean ended = state.end != null;
    return switch (start.kind()) {
      case TRUNCATION -> true;
      case MARKED -> ended;
      case ONLY_ROW -> ended || state.endedElsewhere || state.change != null;
      case UNMARKED -> start.after() != null && (ended || state.endedElsewhere);
    };
  }

  /** A connector sends changes only when its snapshot is over, one way or another. */
  private boolean isBrokenOff() {
    return state.frozen && state.change != null;
  }

  private boolean isBeforeStart(EventMark mark, SnapshotMarker marker) {
    FreshStart start = state.start;
    if (start == null) {
      return false;
    }
    if (!mark.lane().equals(start.mark().lane())) {
      return start.isLaterThan(mark.moment(), marker);
    }
    // A table has versions because its log is not in order. A clock that went back is no proof.
    Moment then = start.mark().moment();
    return versioned
        && start.kind() == FreshStart.Kind.TRUNCATION
        && mark.moment().isBefore(then)
        && mark.moment().tiebreak() < then.tiebreak();
  }

  private void noteOlder(EventMark mark, SnapshotMarker marker) {
    FreshStart start = start();
    Moment after = start.after();
    state.stale = true;
    if (start.kind() == FreshStart.Kind.UNMARKED
        && marker == SnapshotMarker.NONE
        && (after == null || after.isBefore(mark.moment()))) {
      state.start = start.with(start.kind(), mark.moment());
    }
  }

  private void noteSnapshotRow(EventMark mark, SnapshotMarker marker, LogRecord record) {
    boolean spread =
        state.hasLaneBesides(mark.lane()) || (hasUnknownPast() && mark.lane().isPartition());
    if (marker.starts()) {
      Moment oldest = state.oldest;
      state.stale |=
          oldest != null && (state.lanes.contains(mark.lane()) || oldest.isBefore(mark.moment()));
      boolean alone =
          marker == SnapshotMarker.FIRST && (state.row == null || !state.row.mayFollow(mark));
      begin(alone ? FreshStart.Kind.ONLY_ROW : FreshStart.Kind.MARKED, mark, null, record, spread);
      return;
    }
    Moment boundary = continuesSnapshot(marker) ? null : boundaryBefore(mark);
    EventMark end = state.end;
    if (boundary != null || state.start == null) {
      state.stale |= boundary != null && state.oldest != null;
      begin(FreshStart.Kind.UNMARKED, mark, boundary, record, spread);
    } else if (marker.ends() && end != null && mark.wasOvertakenBy(end)) {
      // The end that was read before belongs to a later snapshot. The stream has passed it, so
      // in its lane too only times tell what follows it.
      state.stale = true;
      EventMark anywhere = new EventMark(new Lane(end.lane().topic(), -1), end.moment());
      begin(FreshStart.Kind.UNMARKED, anywhere, mark.moment(), record, true);
      state.end = end;
      return;
    } else if (start().kind() == FreshStart.Kind.ONLY_ROW) {
      state.start = start().with(FreshStart.Kind.MARKED, null);
    }
    state.row = later(state.row, mark);
    if (marker.ends()) {
      state.end = later(state.end, mark);
    }
  }

  /** A connector that has marked a start marks the next one too, unless that is a lone row. */
  private boolean continuesSnapshot(SnapshotMarker marker) {
    FreshStart start = state.start;
    return start != null
        && state.end == null
        && (start.kind() == FreshStart.Kind.MARKED
            || (start.kind() == FreshStart.Kind.ONLY_ROW && !marker.ends()));
  }

  /**
   * The latest event that shows a row to be of a new snapshot. A row that is only sent twice has
   * its old time.
   */
  private @Nullable Moment boundaryBefore(EventMark mark) {
    Moment moment = mark.moment();
    EventMark change = state.change;
    if (change != null
        && (change.lane().equals(mark.lane())
            ? !moment.isBefore(change.moment())
            : change.moment().isBefore(moment))) {
      return change.moment();
    }
    if (state.end != null && state.end.moment().isBefore(moment)) {
      return state.end.moment();
    }
    if (state.firstChange != null && state.firstChange.moment().isBefore(moment)) {
      return state.firstChange.moment();
    }
    FreshStart start = state.start;
    return start != null
            && start.kind() == FreshStart.Kind.TRUNCATION
            && start.mark().moment().isBefore(moment)
        ? start.mark().moment()
        : null;
  }

  private void begin(
      FreshStart.Kind kind,
      EventMark mark,
      @Nullable Moment after,
      LogRecord record,
      boolean rewinds) {
    state.start = new FreshStart(kind, mark, after, position.get(), record.place(), rewinds);
    state.change = ifAfter(state.change, mark);
    EventMark firstChange = ifAfter(state.firstChange, mark);
    state.firstChange = firstChange != null ? firstChange : state.change;
    state.row = ifAfter(state.row, mark);
    state.end = ifAfter(state.end, mark);
    state.endedElsewhere = false;
    state.mending = state.loss != null && !mark.wasOvertakenBy(state.loss);
  }

  private void noteRow(EventMark mark) {
    if (!mark.lane().equals(lastLane)) {
      lastLane = mark.lane();
      state.lanes.add(lastLane);
    }
    if (state.oldest == null || mark.moment().isBefore(state.oldest)) {
      state.oldest = mark.moment();
    }
    if (state.latest == null || !mark.moment().isBefore(state.latest)) {
      state.latest = mark.moment();
    }
  }

  private void damage() {
    state.damaged = true;
    state.stale = true;
    state.frozen = true;
  }

  private static @Nullable EventMark ifAfter(@Nullable EventMark known, EventMark start) {
    return known != null && known.mayFollow(start) ? known : null;
  }

  private static EventMark later(@Nullable EventMark known, EventMark mark) {
    return known != null && mark.wasOvertakenBy(known) ? known : mark;
  }
}

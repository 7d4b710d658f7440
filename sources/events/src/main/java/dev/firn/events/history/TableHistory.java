package dev.firn.events.history;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventContext.SnapshotMarker;
import dev.firn.events.format.EventTime;
import dev.firn.events.log.LogRecord;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Follows the events that are about a whole table: truncations, snapshots, and statements that
 * change rows without saying which.
 *
 * <p>A truncation or a complete snapshot is a {@link TableReset}: the events from there on make the
 * table's rows. A table that still has rows from before one is <i>stale</i>. It keeps them while
 * the snapshot is under way, so that readers never see a part of it, and one that breaks off
 * removes nothing. Once it is complete, {@code TableRebuild} reads the log again from the start,
 * and replaces the rows in one commit.
 *
 * <p>Within a {@link LogPartition} the log's order counts. Between lanes only the events' times do,
 * since Kafka's partitions are read in no order. So every step here allows for events that were
 * produced earlier and are read later, and the outcome is judged only when all lanes have been read
 * as far as they went.
 *
 * <p>A table whose rows a statement has changed is <i>damaged</i>. It takes no more events, and is
 * parked unless a fresh start follows.
 */
public final class TableHistory {
  private final TableHistoryState state;
  private final boolean keyless;
  private final boolean versioned;
  private final Supplier<String> position;
  private @Nullable LogPartition lastPartition;

  /**
   * @param position gives the stream's, before the record at hand
   */
  public TableHistory(
      JsonNode stored, boolean keyless, boolean versioned, Supplier<String> position) {
    this.state = TableHistoryState.fromJson(stored);
    // What a job or an earlier release has applied was produced before now.
    if (stored.isMissingNode() || FlinkTableHistory.ANY_TIME.equals(state.latest)) {
      state.latest = new EventTime(System.currentTimeMillis(), 0);
    }
    this.keyless = keyless;
    this.versioned = versioned;
    this.position = position;
  }

  public JsonNode toJson() {
    return state.toJson();
  }

  /** Notes an event of a row, and says whether to apply it now. */
  public boolean admits(ChangeEvent event, LogRecord record) {
    if (event.kind() == ChangeEvent.Kind.TOMBSTONE) {
      return !state.frozen;
    }
    PartitionTime mark = new PartitionTime(LogPartition.of(record), event.context().time());
    SnapshotMarker marker = event.context().snapshot();
    if (state.loss != null && !state.damaged && mark.precedes(state.loss)) {
      damage();
    }
    if (isBeforeStart(mark, marker)) {
      if (isComplete()) {
        return false;
      }
      recordOlder(mark, marker);
    } else if (marker == SnapshotMarker.NONE) {
      state.lastChange = later(state.lastChange, mark);
      if (state.firstChange == null || mark.precedes(state.firstChange)) {
        state.firstChange = mark;
      }
    } else {
      recordSnapshotRow(mark, marker, record);
    }
    recordRow(mark);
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
  public boolean admitsTruncation(PartitionTime mark, LogRecord record, boolean ddl) {
    if (isBeforeStart(mark, SnapshotMarker.NONE)) {
      state.stale |= !isComplete();
      return false;
    }
    boolean overtaken =
        (state.hasOtherPartition(mark.partition())
                || (ddl && hasUnknownPast() && mark.partition().isKafka()))
            && state.latest != null
            && mark.time().isBefore(state.latest);
    startAt(TableReset.Kind.TRUNCATION, mark, null, record, overtaken);
    EventTime oldest = state.oldest;
    if (!state.stale
        && !state.partitions.contains(mark.partition())
        && overtaken
        && oldest != null
        && mark.time().isBefore(oldest)) {
      return false; // All its rows are later ones.
    }
    if (overtaken || (state.loss != null && !state.resetAfterLoss)) {
      state.stale = true;
      state.frozen = true;
      return false;
    }
    rowsReplaced();
    return true;
  }

  /**
   * Notes an event after which the table's rows are not known.
   *
   * @param evenIfEmpty whether rows may have come, too
   */
  public void recordLoss(PartitionTime mark, String reason, boolean evenIfEmpty) {
    boolean beforeStart = isBeforeStart(mark, SnapshotMarker.NONE);
    if (beforeStart && isComplete()) {
      return;
    }
    if (state.loss == null || !mark.precedes(state.loss)) {
      state.loss = mark;
      state.lossReason = reason;
      state.resetAfterLoss = beforeStart;
    }
    EventTime oldest = state.oldest;
    if (evenIfEmpty
        || (oldest != null
            && (state.partitions.contains(mark.partition()) || !mark.time().isBefore(oldest)))) {
      damage();
    }
  }

  /** Notes that the events from here on cannot be applied to the rows so far. */
  public void awaitSnapshot(String reason) {
    state.loss = new PartitionTime(LogPartition.FILES, EventTime.BEGINNING);
    state.lossReason = reason;
    state.resetAfterLoss = state.stale && !state.damaged;
    damage();
  }

  /** Notes the last row of a whole snapshot, whichever table it is of. */
  public void snapshotEnded(PartitionTime mark) {
    TableReset start = state.start;
    if (start != null && !isComplete() && !mark.precedes(start.at())) {
      state.endedElsewhere = true;
    }
  }

  /** The same for one that was read before, and so may be of an earlier snapshot. */
  public void snapshotHadEnded(PartitionTime mark) {
    if (state.start != null && mark.mayFollow(state.start.at())) {
      snapshotEnded(mark);
    }
  }

  /** Forgets a snapshot that was to replace the rows, now that it is said to be a partial one. */
  public void forgetSnapshot() {
    if (state.start != null && state.start.kind() != TableReset.Kind.TRUNCATION && !state.frozen) {
      afterGap();
    }
  }

  /** Whether it has rows of which it is not known when, and in which lanes, they came. */
  public boolean hasUnknownPast() {
    return EventTime.BEGINNING.equals(state.oldest);
  }

  /** Forgets what rests on having seen every event. */
  public void afterGap() {
    if (state.frozen && !state.damaged) {
      awaitSnapshot("the log has lost events that were to replace its rows");
    }
    state.start = null;
    state.lastChange = null;
    state.firstChange = null;
    state.lastSnapshotRow = null;
    state.snapshotEnd = null;
    state.resetAfterLoss = false;
    state.stale = state.damaged;
  }

  /** Whether there is something to do once the log has been read to its end. */
  public boolean needsResolving() {
    return state.stale && (state.damaged || isComplete() || isBrokenOff());
  }

  /** Whether the rows can, and must, be replaced by those since the start. */
  public boolean isRebuildDue() {
    return state.stale && isComplete() && (!state.damaged || state.resetAfterLoss);
  }

  /** Why a table that is unsettled cannot be rebuilt. */
  public String damageReason() {
    return state.damaged ? state.lossReason : "the snapshot that was to replace its rows broke off";
  }

  public TableReset start() {
    return requireNonNull(state.start);
  }

  public Set<LogPartition> partitions() {
    return state.partitions;
  }

  /**
   * Whether an event that is read again is one of those since the start.
   *
   * @param earlierInLog whether the stream had passed it when it met the start
   */
  public boolean isSinceStart(ChangeEvent event, LogPartition lane, boolean earlierInLog) {
    TableReset start = start();
    EventTime moment = event.context().time();
    SnapshotMarker marker = event.context().snapshot();
    if (!lane.equals(start.at().partition())) {
      return !start.isLaterThan(moment, marker);
    }
    if (!earlierInLog) {
      return !isBeforeStart(new PartitionTime(lane, moment), marker);
    }
    return start.kind() == TableReset.Kind.UNMARKED
        && marker != SnapshotMarker.NONE
        && !start.isLaterThan(moment, marker);
  }

  /** Notes that the table now has only the rows since the start. */
  public void rowsReplaced() {
    TableReset start = start();
    boolean empty = start.kind() == TableReset.Kind.TRUNCATION && !state.stale;
    state.oldest = empty ? null : start.at().time();
    state.stale = false;
    state.frozen = false;
    state.damaged = false;
    if (state.resetAfterLoss) {
      state.loss = null;
      state.resetAfterLoss = false;
    }
  }

  private boolean isComplete() {
    TableReset start = state.start;
    if (start == null) {
      return false;
    }
    boolean ended = state.snapshotEnd != null;
    return switch (start.kind()) {
      case TRUNCATION -> true;
      case MARKED -> ended;
      case ONLY_ROW -> ended || state.endedElsewhere || state.lastChange != null;
      case UNMARKED -> start.after() != null && (ended || state.endedElsewhere);
    };
  }

  /** A connector sends changes only when its snapshot is over, one way or another. */
  private boolean isBrokenOff() {
    return state.frozen && state.lastChange != null;
  }

  private boolean isBeforeStart(PartitionTime mark, SnapshotMarker marker) {
    TableReset start = state.start;
    if (start == null) {
      return false;
    }
    if (!mark.partition().equals(start.at().partition())) {
      return start.isLaterThan(mark.time(), marker);
    }
    // A table has versions because its log is not in order. A clock that went back is no proof.
    EventTime then = start.at().time();
    return versioned
        && start.kind() == TableReset.Kind.TRUNCATION
        && mark.time().isBefore(then)
        && mark.time().tiebreak() < then.tiebreak();
  }

  private void recordOlder(PartitionTime mark, SnapshotMarker marker) {
    TableReset start = start();
    EventTime after = start.after();
    state.stale = true;
    if (start.kind() == TableReset.Kind.UNMARKED
        && marker == SnapshotMarker.NONE
        && (after == null || after.isBefore(mark.time()))) {
      state.start = start.with(start.kind(), mark.time());
    }
  }

  private void recordSnapshotRow(PartitionTime mark, SnapshotMarker marker, LogRecord record) {
    boolean spread =
        state.hasOtherPartition(mark.partition())
            || (hasUnknownPast() && mark.partition().isKafka());
    if (marker.starts()) {
      EventTime oldest = state.oldest;
      state.stale |=
          oldest != null
              && (state.partitions.contains(mark.partition()) || oldest.isBefore(mark.time()));
      boolean alone =
          marker == SnapshotMarker.FIRST
              && (state.lastSnapshotRow == null || !state.lastSnapshotRow.mayFollow(mark));
      startAt(
          alone ? TableReset.Kind.ONLY_ROW : TableReset.Kind.MARKED, mark, null, record, spread);
      return;
    }
    EventTime boundary = continuesSnapshot(marker) ? null : boundaryBefore(mark);
    PartitionTime end = state.snapshotEnd;
    if (boundary != null || state.start == null) {
      state.stale |= boundary != null && state.oldest != null;
      startAt(TableReset.Kind.UNMARKED, mark, boundary, record, spread);
    } else if (marker.ends() && end != null && mark.precedes(end)) {
      // The end that was read before belongs to a later snapshot. The stream has passed it, so
      // in its lane too only times tell what follows it.
      state.stale = true;
      PartitionTime anywhere =
          new PartitionTime(new LogPartition(end.partition().topic(), -1), end.time());
      startAt(TableReset.Kind.UNMARKED, anywhere, mark.time(), record, true);
      state.snapshotEnd = end;
      return;
    } else if (start().kind() == TableReset.Kind.ONLY_ROW) {
      state.start = start().with(TableReset.Kind.MARKED, null);
    }
    state.lastSnapshotRow = later(state.lastSnapshotRow, mark);
    if (marker.ends()) {
      state.snapshotEnd = later(state.snapshotEnd, mark);
    }
  }

  /** A connector that has marked a start marks the next one too, unless that is a lone row. */
  private boolean continuesSnapshot(SnapshotMarker marker) {
    TableReset start = state.start;
    return start != null
        && state.snapshotEnd == null
        && (start.kind() == TableReset.Kind.MARKED
            || (start.kind() == TableReset.Kind.ONLY_ROW && !marker.ends()));
  }

  /**
   * The latest event that shows a row to be of a new snapshot. A row that is only sent twice has
   * its old time.
   */
  private @Nullable EventTime boundaryBefore(PartitionTime mark) {
    EventTime moment = mark.time();
    PartitionTime change = state.lastChange;
    if (change != null
        && (change.partition().equals(mark.partition())
            ? !moment.isBefore(change.time())
            : change.time().isBefore(moment))) {
      return change.time();
    }
    if (state.snapshotEnd != null && state.snapshotEnd.time().isBefore(moment)) {
      return state.snapshotEnd.time();
    }
    if (state.firstChange != null && state.firstChange.time().isBefore(moment)) {
      return state.firstChange.time();
    }
    TableReset start = state.start;
    return start != null
            && start.kind() == TableReset.Kind.TRUNCATION
            && start.at().time().isBefore(moment)
        ? start.at().time()
        : null;
  }

  private void startAt(
      TableReset.Kind kind,
      PartitionTime mark,
      @Nullable EventTime after,
      LogRecord record,
      boolean rewinds) {
    state.start = new TableReset(kind, mark, after, position.get(), record.location(), rewinds);
    state.lastChange = ifAfter(state.lastChange, mark);
    PartitionTime firstChange = ifAfter(state.firstChange, mark);
    state.firstChange = firstChange != null ? firstChange : state.lastChange;
    state.lastSnapshotRow = ifAfter(state.lastSnapshotRow, mark);
    state.snapshotEnd = ifAfter(state.snapshotEnd, mark);
    state.endedElsewhere = false;
    state.resetAfterLoss = state.loss != null && !mark.precedes(state.loss);
  }

  private void recordRow(PartitionTime mark) {
    if (!mark.partition().equals(lastPartition)) {
      lastPartition = mark.partition();
      state.partitions.add(lastPartition);
    }
    if (state.oldest == null || mark.time().isBefore(state.oldest)) {
      state.oldest = mark.time();
    }
    if (state.latest == null || !mark.time().isBefore(state.latest)) {
      state.latest = mark.time();
    }
  }

  private void damage() {
    state.damaged = true;
    state.stale = true;
    state.frozen = true;
  }

  private static @Nullable PartitionTime ifAfter(
      @Nullable PartitionTime known, PartitionTime start) {
    return known != null && known.mayFollow(start) ? known : null;
  }

  private static PartitionTime later(@Nullable PartitionTime known, PartitionTime mark) {
    return known != null && mark.precedes(known) ? known : mark;
  }
}

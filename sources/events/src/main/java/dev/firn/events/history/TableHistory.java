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
 * <p>A truncation or a complete snapshot is a {@link TableReset}: the events from there on make up
 * the table's rows. A table that still has rows from before a reset is <i>stale</i>. It keeps them
 * while the snapshot is under way, so that readers never see half a snapshot, and one that breaks
 * off removes nothing. Once the snapshot is complete, the table is <i>rebuilt</i>: the log is read
 * again from the reset, and the rows are replaced in one commit.
 *
 * <p>Within a {@link LogPartition} the log's order counts. Between partitions only the events'
 * times do, since Kafka's partitions are read in no order. So every step here allows for events
 * that were produced earlier and are read later, and the outcome is judged only when all partitions
 * have been read to their ends.
 *
 * <p>A table whose rows a statement has changed is <i>damaged</i>. It takes no more events, and is
 * parked unless a reset follows.
 */
public final class TableHistory {
  private final TableHistoryState state;
  private final boolean keyless;
  private final boolean versioned;
  private final Supplier<String> position;
  private @Nullable LogPartition lastPartition;

  /**
   * @param position gives the stream's position before the current record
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

  /** Records a row's event, and says whether to apply it now. */
  public boolean admits(ChangeEvent event, LogRecord record) {
    if (event.kind() == ChangeEvent.Kind.TOMBSTONE) {
      return !state.frozen;
    }
    PartitionTime at = new PartitionTime(LogPartition.of(record), event.context().time());
    SnapshotMarker marker = event.context().snapshot();
    if (state.loss != null && !state.damaged && at.precedes(state.loss)) {
      damage();
    }
    if (isBeforeStart(at, marker)) {
      if (isComplete()) {
        return false;
      }
      recordOlder(at, marker);
    } else if (marker == SnapshotMarker.NONE) {
      state.lastChange = later(state.lastChange, at);
      if (state.firstChange == null || at.precedes(state.firstChange)) {
        state.firstChange = at;
      }
    } else {
      recordSnapshotRow(at, marker, record);
    }
    recordRow(at);
    // Without a key, the snapshot's rows would stand beside the old ones, and the changes after it
    // may be to rows that only it has.
    if (keyless && state.stale && marker == SnapshotMarker.NONE && isComplete()) {
      state.frozen = true;
    }
    return !state.frozen && !(keyless && state.stale && marker != SnapshotMarker.NONE);
  }

  /**
   * Records a truncation, and says whether to apply it now.
   *
   * @param ddl whether it is a statement, which has a topic of its own and may be read weeks late
   */
  public boolean admitsTruncation(PartitionTime at, LogRecord record, boolean ddl) {
    if (isBeforeStart(at, SnapshotMarker.NONE)) {
      state.stale |= !isComplete();
      return false;
    }
    boolean overtaken =
        (state.hasOtherPartition(at.partition())
                || (ddl && hasUnknownPast() && at.partition().isKafka()))
            && state.latest != null
            && at.time().isBefore(state.latest);
    startAt(TableReset.Kind.TRUNCATION, at, null, record, overtaken);
    EventTime oldest = state.oldest;
    if (!state.stale
        && !state.partitions.contains(at.partition())
        && overtaken
        && oldest != null
        && at.time().isBefore(oldest)) {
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
   * Records an event after which the table's rows are not known.
   *
   * @param evenIfEmpty whether rows may have come, too
   */
  public void recordLoss(PartitionTime at, String reason, boolean evenIfEmpty) {
    boolean beforeStart = isBeforeStart(at, SnapshotMarker.NONE);
    if (beforeStart && isComplete()) {
      return;
    }
    if (state.loss == null || !at.precedes(state.loss)) {
      state.loss = at;
      state.lossReason = reason;
      state.resetAfterLoss = beforeStart;
    }
    EventTime oldest = state.oldest;
    if (evenIfEmpty
        || (oldest != null
            && (state.partitions.contains(at.partition()) || !at.time().isBefore(oldest)))) {
      damage();
    }
  }

  /** Records that the events from here on cannot be applied to the rows so far. */
  public void awaitSnapshot(String reason) {
    state.loss = new PartitionTime(LogPartition.FILES, EventTime.BEGINNING);
    state.lossReason = reason;
    state.resetAfterLoss = state.stale && !state.damaged;
    damage();
  }

  /** Records the last row of a whole snapshot, whichever table it is of. */
  public void snapshotEnded(PartitionTime at) {
    TableReset start = state.start;
    if (start != null && !isComplete() && !at.precedes(start.at())) {
      state.endedElsewhere = true;
    }
  }

  /**
   * As {@link #snapshotEnded}, for an end that was read earlier and so may be of an earlier
   * snapshot.
   */
  public void snapshotHadEnded(PartitionTime at) {
    if (state.start != null && at.mayFollow(state.start.at())) {
      snapshotEnded(at);
    }
  }

  /** Forgets a snapshot that was to replace the rows, now that it is said to be a partial one. */
  public void forgetSnapshot() {
    if (state.start != null && state.start.kind() != TableReset.Kind.TRUNCATION && !state.frozen) {
      afterGap();
    }
  }

  /** Whether the table has rows whose times and partitions were not recorded. */
  public boolean hasUnknownPast() {
    return EventTime.BEGINNING.equals(state.oldest);
  }

  /** Forgets what is known only if every event has been seen. */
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

  /** Whether the table must be rebuilt or parked once the log has been read to its end. */
  public boolean needsResolving() {
    return state.stale && (state.damaged || isComplete() || isBrokenOff());
  }

  /** Whether the rows can, and must, be replaced by those since the reset. */
  public boolean isRebuildDue() {
    return state.stale && isComplete() && (!state.damaged || state.resetAfterLoss);
  }

  /** Why a stale table cannot be rebuilt. */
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
   * Whether an event that a rebuild reads is from after the reset.
   *
   * @param earlierInLog whether the stream had passed it when it reached the reset
   */
  public boolean isSinceStart(ChangeEvent event, LogPartition partition, boolean earlierInLog) {
    TableReset start = start();
    EventTime time = event.context().time();
    SnapshotMarker marker = event.context().snapshot();
    if (!partition.equals(start.at().partition())) {
      return !start.isLaterThan(time, marker);
    }
    if (!earlierInLog) {
      return !isBeforeStart(new PartitionTime(partition, time), marker);
    }
    return start.kind() == TableReset.Kind.UNMARKED
        && marker != SnapshotMarker.NONE
        && !start.isLaterThan(time, marker);
  }

  /** Records that the table now has only the rows since the reset. */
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

  /** A connector sends changes only after its snapshot has ended, whether complete or not. */
  private boolean isBrokenOff() {
    return state.frozen && state.lastChange != null;
  }

  private boolean isBeforeStart(PartitionTime at, SnapshotMarker marker) {
    TableReset start = state.start;
    if (start == null) {
      return false;
    }
    if (!at.partition().equals(start.at().partition())) {
      return start.isLaterThan(at.time(), marker);
    }
    // A table with a version column may have its events out of order even in one partition. The
    // clock may have gone back, so the tiebreak must be earlier too.
    EventTime then = start.at().time();
    return versioned
        && start.kind() == TableReset.Kind.TRUNCATION
        && at.time().isBefore(then)
        && at.time().tiebreak() < then.tiebreak();
  }

  private void recordOlder(PartitionTime at, SnapshotMarker marker) {
    TableReset start = start();
    EventTime after = start.after();
    state.stale = true;
    if (start.kind() == TableReset.Kind.UNMARKED
        && marker == SnapshotMarker.NONE
        && (after == null || after.isBefore(at.time()))) {
      state.start = start.with(start.kind(), at.time());
    }
  }

  private void recordSnapshotRow(PartitionTime at, SnapshotMarker marker, LogRecord record) {
    boolean spread =
        state.hasOtherPartition(at.partition()) || (hasUnknownPast() && at.partition().isKafka());
    if (marker.starts()) {
      EventTime oldest = state.oldest;
      state.stale |=
          oldest != null
              && (state.partitions.contains(at.partition()) || oldest.isBefore(at.time()));
      boolean alone =
          marker == SnapshotMarker.FIRST
              && (state.lastSnapshotRow == null || !state.lastSnapshotRow.mayFollow(at));
      startAt(alone ? TableReset.Kind.ONLY_ROW : TableReset.Kind.MARKED, at, null, record, spread);
      return;
    }
    EventTime boundary = continuesSnapshot(marker) ? null : boundaryBefore(at);
    PartitionTime end = state.snapshotEnd;
    if (boundary != null || state.start == null) {
      state.stale |= boundary != null && state.oldest != null;
      startAt(TableReset.Kind.UNMARKED, at, boundary, record, spread);
    } else if (marker.ends() && end != null && at.precedes(end)) {
      // The end that was read before belongs to a later snapshot. The stream has passed it, so
      // in its partition too only times tell what follows it.
      state.stale = true;
      PartitionTime anywhere =
          new PartitionTime(new LogPartition(end.partition().topic(), -1), end.time());
      startAt(TableReset.Kind.UNMARKED, anywhere, at.time(), record, true);
      state.snapshotEnd = end;
      return;
    } else if (start().kind() == TableReset.Kind.ONLY_ROW) {
      state.start = start().with(TableReset.Kind.MARKED, null);
    }
    state.lastSnapshotRow = later(state.lastSnapshotRow, at);
    if (marker.ends()) {
      state.snapshotEnd = later(state.snapshotEnd, at);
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
  private @Nullable EventTime boundaryBefore(PartitionTime at) {
    EventTime time = at.time();
    PartitionTime change = state.lastChange;
    if (change != null
        && (change.partition().equals(at.partition())
            ? !time.isBefore(change.time())
            : change.time().isBefore(time))) {
      return change.time();
    }
    if (state.snapshotEnd != null && state.snapshotEnd.time().isBefore(time)) {
      return state.snapshotEnd.time();
    }
    if (state.firstChange != null && state.firstChange.time().isBefore(time)) {
      return state.firstChange.time();
    }
    TableReset start = state.start;
    return start != null
            && start.kind() == TableReset.Kind.TRUNCATION
            && start.at().time().isBefore(time)
        ? start.at().time()
        : null;
  }

  private void startAt(
      TableReset.Kind kind,
      PartitionTime at,
      @Nullable EventTime after,
      LogRecord record,
      boolean rewinds) {
    state.start = new TableReset(kind, at, after, position.get(), record.location(), rewinds);
    state.lastChange = ifAfter(state.lastChange, at);
    PartitionTime firstChange = ifAfter(state.firstChange, at);
    state.firstChange = firstChange != null ? firstChange : state.lastChange;
    state.lastSnapshotRow = ifAfter(state.lastSnapshotRow, at);
    state.snapshotEnd = ifAfter(state.snapshotEnd, at);
    state.endedElsewhere = false;
    state.resetAfterLoss = state.loss != null && !at.precedes(state.loss);
  }

  private void recordRow(PartitionTime at) {
    if (!at.partition().equals(lastPartition)) {
      lastPartition = at.partition();
      state.partitions.add(lastPartition);
    }
    if (state.oldest == null || at.time().isBefore(state.oldest)) {
      state.oldest = at.time();
    }
    if (state.latest == null || !at.time().isBefore(state.latest)) {
      state.latest = at.time();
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

  private static PartitionTime later(@Nullable PartitionTime known, PartitionTime at) {
    return known != null && at.precedes(known) ? known : at;
  }
}

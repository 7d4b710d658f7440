package dev.firn.engine.internal.absence;

import dev.firn.engine.checkpoint.Absence;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.WithheldValues;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** One of the {@link AbsentTables}. Its stored fields are explained in {@link Absence}. */
public final class AbsentTable {
  private final Optional<TableName> source;
  private final RetryHistory retries = new RetryHistory();
  private final GiveWayBudget giveWayBudget = new GiveWayBudget();
  private String name;
  private boolean inLake;
  private Instant since = Instant.now();
  private boolean parked;
  private String reason = "";
  private boolean failed;
  private boolean unloadable;
  private @Nullable CompletableFuture<Boolean> load;
  private OptionalLong snapshotId = OptionalLong.empty();
  private Optional<SourcePosition> position;
  private Optional<SourcePosition> staleAt = Optional.empty();
  private WithheldValues withheld = WithheldValues.NONE;

  private Optional<SourcePosition> heldFrom = Optional.empty();
  private Optional<SourcePosition> ownPosition = Optional.empty();
  private LogHoldPolicy.Limit limit = LogHoldPolicy.Limit.UNLIMITED;

  AbsentTable(
      Optional<TableName> source, String name, boolean inLake, Optional<SourcePosition> position) {
    this.source = source;
    this.name = name;
    this.inLake = inLake;
    this.position = position;
  }

  AbsentTable(Checkpoint.TableEntry entry, Absence stored) {
    this(stored.source(), entry.table(), stored.inLake(), stored.position());
    this.since = stored.since();
    this.parked = entry.status() == TableState.Status.PARKED;
    this.reason = stored.reason();
    this.failed = stored.failed();
    this.snapshotId = entry.snapshotId();
    this.staleAt = stored.staleAt();
    this.withheld = stored.withheld();
  }

  /** See {@link Absence#source}. */
  public Optional<TableName> source() {
    return source;
  }

  TableName shownSource() {
    return absence(position).shownSource(name);
  }

  public String name() {
    return name;
  }

  public boolean isParked() {
    return parked;
  }

  /** Whether it is parked until a try succeeds. */
  public boolean hasFailed() {
    return parked && failed;
  }

  public String reason() {
    return reason;
  }

  public GiveWayBudget giveWayBudget() {
    return giveWayBudget;
  }

  public RetryHistory retries() {
    return retries;
  }

  /** Records that the lake cannot load it. */
  public void markUnloadable() {
    unloadable = true;
  }

  /**
   * Starts a try to load it, if one is due and none is under way.
   *
   * @param start its result says whether the table is worth loading on the session's thread
   */
  public void startLoadIfDue(Supplier<CompletableFuture<Boolean>> start) {
    if (unloadable && retries.isDue() && load == null) {
      load = start.get();
    }
  }

  /** Whether it still counts as unloadable, after waiting so long for a try that is due. */
  public boolean staysUnloadable(Duration wait) {
    CompletableFuture<Boolean> attempt = load;
    if (attempt != null) {
      long nanos = retries.isDue() ? wait.toNanos() : 0;
      attempt.copy().completeOnTimeout(false, nanos, TimeUnit.NANOSECONDS).join();
      if (attempt.isDone()) {
        unloadable = !attempt.join();
        load = null;
      }
    }
    return unloadable;
  }

  /** How much of the log it has missed, in time. */
  public Duration age() {
    return Duration.between(since, Instant.now());
  }

  public Optional<SourcePosition> position() {
    return position;
  }

  public Optional<SourcePosition> heldFrom() {
    return heldFrom;
  }

  public OptionalLong snapshotId() {
    return snapshotId;
  }

  public boolean isStale(LakeTable target) {
    return absence(position).isStale(target);
  }

  /**
   * Whether it could not be loaded when the log was lost or let go, so that nothing it has counts.
   */
  public boolean isUnvouched() {
    return staleAt.equals(Optional.of(SourcePosition.NONE));
  }

  public void markUnvouched() {
    markStale(Optional.of(SourcePosition.NONE));
  }

  /** See {@link WithheldValues#cause}. */
  public Optional<String> withheldCause() {
    return Optional.of(withheld.cause()).filter(cause -> !cause.isEmpty());
  }

  /** Returns whether that is news. */
  boolean noteWithheld(SourceTable table, Optional<TableFingerprint> stored) {
    WithheldValues before = withheld;
    withheld = before.after(table, stored);
    return !withheld.equals(before);
  }

  boolean isOfAnother(LakeTable target) {
    return inLake && !name.equals(target.name());
  }

  void setInLake(String lakeName) {
    name = lakeName;
    inLake = true;
  }

  /** Holds the log from a position, without a limit. */
  public void hold(Optional<SourcePosition> from, OptionalLong snapshot) {
    heldFrom = from;
    snapshotId = snapshot;
    limit = LogHoldPolicy.Limit.UNLIMITED;
  }

  /**
   * Limits the hold.
   *
   * @param own the position of the table's last commit, if that is known
   */
  public void limitHold(LogHoldPolicy.Limit newLimit, Optional<SourcePosition> own) {
    limit = newLimit;
    ownPosition = own;
  }

  boolean mayRelease() {
    return heldFrom.isPresent() && !limit.equals(LogHoldPolicy.Limit.UNLIMITED);
  }

  boolean hasReachedLimit(long logBytes) {
    return age().compareTo(limit.time()) >= 0 || logBytes > limit.bytes();
  }

  public void release() {
    heldFrom = Optional.empty();
    markStale(ownPosition);
  }

  /** Records that only a new copy can go on from the table's last commit, at this position. */
  public void markStale(Optional<SourcePosition> own) {
    staleAt = own;
    position = Optional.empty();
  }

  /** Holds the log for a copy. What is known of the old rows' position is not true of its rows. */
  public void copyStarted(Optional<SourcePosition> from, OptionalLong snapshot, boolean resumed) {
    hold(from, snapshot);
    withheld = WithheldValues.NONE;
    position = Optional.empty();
    since = resumed || parked ? since : Instant.now();
  }

  /** Records that a job has brought it to a position, which was the log's end at that time. */
  public void reached(SourcePosition newPosition, Instant time) {
    position = Optional.of(newPosition);
    staleAt = Optional.empty();
    since = time;
  }

  /** Returns whether that is news. */
  public boolean park(String newReason, boolean byFailure) {
    boolean news = !parked || !reason.equals(newReason);
    since = parked ? since : Instant.now();
    parked = true;
    reason = newReason;
    failed = byFailure;
    return news;
  }

  /** Returns whether it was parked. */
  public boolean unpark() {
    boolean was = parked;
    parked = false;
    failed = false;
    reason = "";
    return was;
  }

  /** Says what it waits for, unless it is parked. */
  public void explain(String wait) {
    reason = parked ? reason : wait;
  }

  Checkpoint.TableEntry toEntry(UnaryOperator<SourcePosition> toStore) {
    return new Checkpoint.TableEntry(
        name,
        parked ? TableState.Status.PARKED : TableState.Status.COPYING,
        snapshotId,
        Optional.of(absence(position.map(toStore))));
  }

  private Absence absence(Optional<SourcePosition> known) {
    return new Absence(source, since, reason, failed, inLake, known, staleAt, withheld);
  }
}

package dev.firn.engine.runtime;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Finished;
import dev.firn.engine.context.CycleResult.Replan;
import dev.firn.engine.context.CycleResult.Retry;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.apply.ApplierJob;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.engine.internal.maintenance.MaintenanceScheduler;
import dev.firn.engine.internal.maintenance.SyncThinning;
import dev.firn.engine.internal.progress.FreshnessTracker;
import dev.firn.engine.internal.progress.StreamProgress;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads the log into the tables' appliers, and commits them at the ends of transactions. A table
 * that has changed or failed, or that needs long work, leaves; the others commit, and the cycle
 * ends.
 */
final class StreamLoop implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(StreamLoop.class);

  private static final Duration POLL_TIMEOUT = Duration.ofMillis(20);

  /**
   * How far to stream.
   *
   * @param logStart where the source's log starts
   * @param target where a sync ends, and where blocked tables can first commit
   * @param outdated whether the source, as described now, needs a new plan
   */
  record StreamBounds(
      SourcePosition logStart,
      SourcePosition target,
      boolean continuous,
      Predicate<Map<TableName, SourceTable>> outdated) {}

  private final SessionState session;
  private final PipelineContext context;
  private final Source source;
  private final BackgroundWork background;
  private final FreshnessTracker freshness;
  private final StreamedTables tables;
  private final StreamCheckpoints checkpoints;
  private final StreamBounds bounds;
  private final ApplierGroup appliers;
  private final boolean replays;

  private @Nullable MaintenanceScheduler maintenance;
  private SourcePosition from = SourcePosition.NONE;
  private SourcePosition reached = SourcePosition.NONE;
  private boolean stopsAtTarget;
  private boolean anyBlocked;

  private boolean planOutdated;

  /** The appliers are the loop's to close. */
  StreamLoop(
      SessionState session,
      ApplierGroup appliers,
      List<Checkpoint.TableEntry> idleEntries,
      StreamBounds bounds) {
    this.session = session;
    this.context = session.context();
    this.source = context.source();
    this.background = session.background();
    this.freshness = new FreshnessTracker(source);
    this.bounds = bounds;
    this.tables = new StreamedTables(session, appliers);
    this.checkpoints = new StreamCheckpoints(session, tables, idleEntries, bounds.logStart);
    this.appliers = appliers;
    this.replays = source instanceof SupportsReplay;
  }

  CycleResult run() {

    // A new table first commits as an empty copy, so that the change feed reports its first rows
    // as changes.
    Overlap.forEachTable(
        appliers.stream().filter(TableApplier::isNew).toList(),
        applier -> applier.commit(applier.position()));
    if (appliers.hasFailure()) {
      tables.dropFailed();
      return new Replan("a new table has failed");
    }
    from =
        Stream.concat(
                appliers.stream().map(TableApplier::position),
                SupportsReplay.of(source).map(SupportsReplay::undescribedFrom).stream())
            .reduce(source::earliest)
            .orElse(bounds.target);
    CycleResult result = null;
    try (ChangeStream stream = source.openStream(from, appliers.subscriptions())) {
      result = read(stream);
    } catch (RuntimeException e) {
      if (result instanceof Retry) {
        // The cause of a retry, such as a lost slot, may fail the close too. The next cycle reports
        // it.
        LOG.debug("Could not close the stream", e);
        return result;
      }
      // A table that has failed answers no look-ups, which the stream takes for missing rows.
      if (e instanceof TableOutOfSyncException lost && tables.hasFailed(lost.table())) {
        tables.dropFailed();
        return new Replan(lost.table() + " has failed");
      }
      throw e;
    }
    return result;
  }

  /** The stream's position when it reached its target. */
  SourcePosition reached() {
    return reached;
  }

  /** See {@link StreamedTables#takeCheckpointEntries}. */
  List<Checkpoint.TableEntry> takeCheckpointEntries() {
    return tables.takeCheckpointEntries();
  }

  @Override
  public void close() {
    try {
      if (maintenance != null) {
        maintenance.close();
      }
    } finally {
      tables.close();
    }
  }

  private CycleResult read(ChangeStream stream) {
    anyBlocked = appliers.stream().anyMatch(TableApplier::isCommitBlocked);
    // After most migrations a table only has to be past the target, and not exactly there.
    stopsAtTarget =
        !bounds.continuous
            || (replays && anyBlocked)
            || appliers.stream()
                .anyMatch(applier -> applier.needsReconciling() || takesPlaceOfCopy(applier));
    stream.stopAt(stopsAtTarget ? bounds.target : null);
    if (bounds.continuous && context.settings().maintenance().enabled()) {
      maintenance =
          new MaintenanceScheduler(
              context, session.checkpoints(), session.clock(), background.compactions());
      appliers.stream().filter(applier -> !applier.isCommitBlocked()).forEach(this::maintain);
    }
    CommitSchedule schedule = new CommitSchedule(session, stream, bounds.target);
    StreamProgress progress = new StreamProgress(context.control().activity(), stream);
    while (!context.control().isGracePeriodOver()) {
      Optional<CycleResult> result =
          switch (progress.advance(POLL_TIMEOUT)) {
            case INSIDE_TRANSACTION -> Optional.empty();
            case BETWEEN_TRANSACTIONS -> betweenTransactions(stream, schedule);
            case BEFORE_BAD_RECORD -> commit(stream, schedule, false);
            case BEFORE_SCHEMA_CHANGE ->
                Optional.of(commit(stream, schedule, false).orElse(new Replan("a schema changes")));
            case AT_LIMIT -> Optional.of(finishAtTarget(stream, schedule));
          };
      if (result.isPresent()) {
        return result.get();
      }
    }
    LOG.info("Stopped inside a large transaction, which the next run will read again.");
    return Finished.STOPPED;
  }

  private Optional<CycleResult> betweenTransactions(ChangeStream stream, CommitSchedule schedule) {
    background.poll();
    session.completeness().poll();
    PipelineControl control = context.control();
    boolean stopping =
        control.isSessionEnding()
            || (control.isOutOfTime() && !anyBlocked && stream.changeCount() > 0);
    if (stopping) {
      return Optional.of(commit(stream, schedule, false).orElse(Finished.STOPPED));
    }
    // A blocked table would lose what it has read.
    if (!anyBlocked && schedule.isHandOverDue()) {
      Optional<CycleResult> changed =
          mayPutOffCommit(schedule) && schedule.mayReadAgain()
              ? Optional.empty()
              : commit(stream, schedule, false);
      return Optional.of(changed.orElse(new Replan("a table comes back")));
    }
    Optional<CycleResult> result = Optional.empty();
    if (anyBlocked && !stopsAtTarget && schedule.hasPassedTarget()) {
      result = commit(stream, schedule, true);
    } else if (appliers.hasFailure() || schedule.isCommitDue()) {
      result = commit(stream, schedule, false);
    }
    if (result.isEmpty() && bounds.continuous && !anyBlocked && planOutdated) {
      return Optional.of(new Replan("the source's tables have changed"));
    }
    if (result.isEmpty() && maintenance != null) {
      maintenance.poll();
    }
    return result;
  }

  private CycleResult finishAtTarget(ChangeStream stream, CommitSchedule schedule) {
    session.completeness().reachedTarget();
    Optional<CycleResult> changed = commit(stream, schedule, true);
    if (!(changed.orElse(null) instanceof Retry)) {
      appliers.stream()
          .filter(this::takesPlaceOfCopy)
          .forEach(applier -> background.recordCopied(applier.plan().target()));
    }
    reached = stream.position();
    return changed.orElse(bounds.continuous ? new Replan("the target is reached") : Finished.DONE);
  }

  /** In a source that has only a log, a requested copy may come down to reading on. */
  private boolean takesPlaceOfCopy(TableApplier applier) {
    return applier.startsOver() || (replays && session.tasks().isCopyDue(applier.lakeName()));
  }

  private boolean mayPutOffCommit(CommitSchedule schedule) {
    return !replays && !appliers.hasFailure() && schedule.mayPutOffCommit();
  }

  /**
   * Commits the tables and then the checkpoint. Returns how the cycle ends, if it has to.
   *
   * @param atTarget whether the blocked tables have all that they waited for
   */
  private Optional<CycleResult> commit(
      ChangeStream stream, CommitSchedule schedule, boolean atTarget) {
    long began = System.nanoTime();
    SourcePosition position = stream.position();
    stream.flush();
    if (atTarget && replays) {
      // Such a source knows what a stream has shown it only while that is open.
      appliers.stream().forEach(TableApplier::reconcile);
    }
    Optional<CycleResult> changed = checkSource();
    if (changed.isPresent()) {
      return changed;
    }
    if (atTarget) {
      List<TableApplier> blocked = appliers.stream().filter(TableApplier::isCommitBlocked).toList();
      blocked.forEach(applier -> unblock(applier, position));
      anyBlocked = false;
      if (mayPutOffCommit(schedule)
          && !tables.wouldRunAhead(blocked, position)
          && (schedule.mayReadAgain() || !(stopsAtTarget || tables.hasAnyLeft()))) {
        tables.commit(blocked::contains, position, schedule, Optional::empty);
        return endIfAnyLeft();
      }
    }
    // A replay cannot be taken up again from a checkpoint, so there is none until it has ended.
    boolean mayCheckpoint = !(replays && anyBlocked);
    List<TableApplier> due =
        tables.commit(
            applier -> true,
            position,
            schedule,
            () -> mayCheckpoint ? checkpoints.draft(stream, from) : Optional.empty());
    if (mayCheckpoint && (!due.isEmpty() || checkpoints.isDueWhileIdle())) {
      checkpoints.write(stream, from);
    }
    if (maintenance != null) {
      maintenance.tablesCommitted(
          due.stream().flatMap(applier -> applier.maintenance().keySet().stream()).toList());
    } else if (!atTarget) {
      SyncThinning.thinIfDue(context.settings().maintenance(), session.checkpoints(), due);
    }
    report(position, due, schedule.committed(), Duration.ofNanos(System.nanoTime() - began));
    return endIfAnyLeft();
  }

  private Optional<CycleResult> endIfAnyLeft() {
    return tables.hasAnyLeft()
        ? Optional.of(new Replan("a table has left the stream"))
        : Optional.empty();
  }

  private void unblock(TableApplier applier, SourcePosition position) {
    if (applier.needsReconciling() && !replays) {
      tables.detach(
          applier, position, ApplierJob.Feed.DONE, "It is being reconciled with the source.");
    } else {
      applier.unblockCommit();
      maintain(applier);
    }
  }

  private void maintain(TableApplier applier) {
    if (maintenance != null) {
      MaintenanceScheduler scheduler = maintenance;
      applier.maintenance().forEach((name, table) -> scheduler.add(name, table, applier::fail));
    }
  }

  private void report(
      SourcePosition position, List<TableApplier> due, long changes, Duration took) {
    PipelineActivity activity = context.control().activity();
    if (!(replays && anyBlocked)) {
      Stream.concat(
              freshness.advanceTo(position).stream(),
              due.stream().flatMap(applier -> applier.sourceTime().stream()))
          .forEach(activity::caughtUpTo);
    }
    if (changes > 0) {
      activity.committed(changes, took);
    }
    if (changes > 0 && !due.isEmpty()) {
      LOG.info(
          String.format(
              Locale.ROOT,
              "Committed %,d changes to %d of %d tables at %s in %,d ms.",
              changes,
              due.size(),
              appliers.stream().count(),
              position,
              TimeUnit.NANOSECONDS.toMillis(took.toNanos())));
    }
  }

  /**
   * Drops, before a commit, the tables that have failed, or changed since they were planned. If the
   * source has skipped some of its log, so that none may commit, returns how the cycle ends.
   */
  private Optional<CycleResult> checkSource() {
    Map<TableName, SourceTable> now = context.describeTables();
    Optional<CycleResult> changed = tables.dropChanged(now);
    if (changed.isPresent()) {
      return changed;
    }
    planOutdated = bounds.outdated.test(now);
    Instant asked = Instant.now();
    Source.LogState log = source.logState().orElse(null);
    if (log == null || !checkpoints.isIntact(log)) {
      return Optional.of(new Retry("the start of the source's log moved"));
    }
    freshness.recordLogEnd(asked, log.end());
    if (!planOutdated) {
      session.completeness().confirm();
    }
    session.absent().releaseLog(log);
    return Optional.empty();
  }
}

package dev.firn.engine.runtime;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.Replan;
import dev.firn.engine.internal.copy.CopyScheduler;
import dev.firn.engine.internal.copy.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The loop: reads the log into the followed tables, and commits them at the ends of transactions.
 */
final class StreamLoop implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(StreamLoop.class);

  private static final Duration POLL_TIMEOUT = Duration.ofMillis(20);

  /** While tables are idle, checkpoints only let the log be recycled, which is not urgent. */
  private static final Duration IDLE_CHECKPOINT_INTERVAL = Duration.ofSeconds(10);

  /**
   * How far to stream.
   *
   * @param logStart where the source's log starts
   * @param target where a sync ends, and where tables that changed their shape can first commit
   * @param outdated whether the source, as described now, needs a new plan
   */
  record StreamBounds(
      SourcePosition logStart,
      SourcePosition target,
      boolean continuous,
      Predicate<Map<TableName, SourceTable>> outdated) {}

  private final PipelineContext context;
  private final Source source;
  private final CheckpointTable checkpoints;
  private final CopyScheduler copyScheduler;
  private final FreshnessTracker freshness;
  private final List<Checkpoint.TableEntry> idleEntries;
  private final List<TableApplier> appliers = new ArrayList<>();
  private @Nullable MaintenanceScheduler maintenance;
  private SourcePosition acknowledged = SourcePosition.NONE;
  private long committedChanges;
  private long lastCommit = System.nanoTime();
  private long lastCheckpoint = System.nanoTime() - IDLE_CHECKPOINT_INTERVAL.toNanos();
  private SourcePosition from = SourcePosition.NONE;
  private SourcePosition reached = SourcePosition.NONE;
  private boolean planOutdated;

  StreamLoop(
      PipelineContext context,
      CheckpointTable checkpoints,
      CopyScheduler copyScheduler,
      List<TablePlan.Follow> plans,
      List<Checkpoint.TableEntry> idleEntries,
      SharedSnapshot snapshot) {
    this.context = context;
    this.source = context.source();
    this.checkpoints = checkpoints;
    this.copyScheduler = copyScheduler;
    this.freshness = new FreshnessTracker(source);
    this.idleEntries = idleEntries;
    try {
      plans.forEach(
          plan -> appliers.add(new TableApplier(context, plan, snapshot, this::spillIfOverBudget)));
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  SyncCycle.End run(StreamBounds course) {
    acknowledged = course.logStart;
    // An empty copy of its own, so that a new table's first rows are changes to those who read
    // them.
    ParallelTasks.forEach(
        appliers.stream().filter(TableApplier::isNew).toList(),
        ParallelTasks.COMMIT_THREADS,
        follower -> follower.commit(follower.position()));
    from =
        Stream.concat(
                appliers.stream().map(TableApplier::position),
                SupportsReplay.of(source).map(SupportsReplay::undescribedFrom).stream())
            .reduce(source::earliest)
            .orElse(course.target);
    try (ChangeStream stream =
        source.openStream(from, appliers.stream().map(TableApplier::subscription).toList())) {
      stream.stopAt(course.continuous && !anyCommitBlocked() ? null : course.target);
      if (course.continuous && context.settings().maintenance().enabled()) {
        maintenance =
            MaintenanceScheduler.besideIngestion(
                context,
                checkpoints,
                appliers.stream()
                    .filter(follower -> !follower.isCommitBlocked())
                    .collect(Collectors.toMap(TableApplier::lakeName, TableApplier::maintenance)));
      }
      long started = System.nanoTime();
      PipelineControl control = context.control();
      while (!control.isGracePeriodOver()) {
        ChangeStream.ReadState place = stream.advance(POLL_TIMEOUT);
        if (place == ChangeStream.ReadState.AT_LIMIT) {
          stream.flush();
          if (anyCommitBlocked()) {
            appliers.forEach(TableApplier::reconcile);
            checkSource(stream, course);
            appliers.forEach(TableApplier::unblockCommit);
          }
          commit(stream, course);
          reached = stream.position();
          appliers.stream()
              .filter(TableApplier::startsOver)
              .forEach(follower -> copyScheduler.recordCopied(follower.name()));
          // A service goes on in a new round, which lets go of the snapshot.
          return course.continuous ? SyncCycle.End.AGAIN : SyncCycle.End.DONE;
        }
        if (place == ChangeStream.ReadState.BEFORE_SCHEMA_CHANGE) {
          commit(stream, course);
          return SyncCycle.End.AGAIN;
        }
        if (place == ChangeStream.ReadState.BEFORE_BAD_RECORD) {
          commit(stream, course);
        }
        if (place == ChangeStream.ReadState.BETWEEN_TRANSACTIONS) {
          long now = System.nanoTime();
          copyScheduler.commitFinished();
          boolean stopping =
              control.isSessionEnding()
                  || (control.isOutOfTime() && !anyCommitBlocked() && stream.changeCount() > 0);
          boolean adopting =
              course.continuous
                  && !anyCommitBlocked()
                  && copyScheduler.hasCommitted()
                  && (!copyScheduler.isBusy()
                      || now - started > SyncCycle.COPY_GATHER_TIME.toNanos());
          if (stopping || adopting || isCommitDue(stream, now)) {
            commit(stream, course);
          }
          if (stopping || adopting || (planOutdated && course.continuous && !anyCommitBlocked())) {
            return stopping ? SyncCycle.End.STOPPED : SyncCycle.End.AGAIN;
          }
          if (maintenance != null) {
            maintenance.poll();
          }
        }
      }
      LOG.info("Stopped inside a large transaction, which the next run will read again.");
      return SyncCycle.End.STOPPED;
    }
  }

  /** Where the stream stood when it met its target. */
  SourcePosition reached() {
    return reached;
  }

  List<Checkpoint.TableEntry> checkpointEntries() {
    return appliers.stream().map(TableApplier::checkpointEntry).toList();
  }

  @Override
  public void close() {
    try {
      if (maintenance != null) {
        maintenance.close();
      }
    } finally {
      appliers.forEach(TableApplier::close);
    }
  }

  /**
   * Commits the tables that are due, and returns them. A table that has passed a bad event never
   * meets it again, so the source's own tables, where it has gone, commit first, and also while the
   * stream is behind them.
   */
  private List<TableApplier> commitTables(SourcePosition position) {
    List<TableApplier> own = appliers.stream().filter(TableApplier::isDeadLetterTable).toList();
    if (own.stream().anyMatch(TableApplier::isCommitBlocked)) {
      return List.of();
    }
    List<TableApplier> first =
        own.stream().filter(follower -> follower.isCommitDue(follower.position())).toList();
    first.forEach(
        follower ->
            follower.commit(
                source.isAtOrAfter(position, follower.position())
                    ? position
                    : follower.position()));
    List<TableApplier> others =
        appliers.stream().filter(follower -> follower.isCommitDue(position)).toList();
    ParallelTasks.forEach(
        others, ParallelTasks.COMMIT_THREADS, follower -> follower.commit(position));
    return Stream.concat(first.stream(), others.stream()).toList();
  }

  private boolean isCommitDue(ChangeStream stream, long now) {
    PipelineSettings.CommitSettings limits = context.control().settings().commit();
    return stream.changeCount() - committedChanges >= limits.maxRows()
        || now - lastCommit >= limits.interval().toNanos();
  }

  private void commit(ChangeStream stream, StreamBounds course) {
    long started = System.nanoTime();
    SourcePosition position = stream.position();
    stream.flush();
    checkSource(stream, course);
    List<TableApplier> due = commitTables(position);
    long changes = stream.changeCount() - committedChanges;
    committedChanges += changes;

    if (!due.isEmpty()
        || !course.continuous
        || System.nanoTime() - lastCheckpoint >= IDLE_CHECKPOINT_INTERVAL.toNanos()) {
      checkpoint(stream);
    }
    if (maintenance != null) {
      maintenance.tablesCommitted(due.stream().map(TableApplier::lakeName).toList());
    }
    // Counted from here, so that commits slower than the interval still leave time to read.
    lastCommit = System.nanoTime();
    PipelineActivity activity = context.control().activity();
    if (!anyCommitBlocked()) {
      Stream.concat(
              freshness.advanceTo(position).stream(),
              due.stream().flatMap(follower -> follower.sourceTime().stream()))
          .forEach(activity::caughtUpTo);
    }
    if (changes > 0) {
      activity.committed(changes, Duration.ofNanos(lastCommit - started));
    }
    if (changes > 0 && !due.isEmpty()) {
      LOG.info(
          String.format(
              Locale.ROOT,
              "Committed %,d changes to %d of %d tables at %s in %,d ms.",
              changes,
              due.size(),
              appliers.size(),
              position,
              TimeUnit.NANOSECONDS.toMillis(lastCommit - started)));
    }
  }

  /**
   * Writes a checkpoint if the stream has reached every table, and only then lets go of the log.
   */
  private void checkpoint(ChangeStream stream) {
    SourcePosition position = stream.position();
    Checkpoint last = checkpoints.last().orElseThrow();
    if (anyCommitBlocked()
        || Stream.concat(Stream.of(last.position()), appliers.stream().map(TableApplier::position))
            .anyMatch(p -> !source.isAtOrAfter(position, p))) {
      return;
    }
    lastCheckpoint = System.nanoTime();
    checkpoints.write(
        source,
        position,
        Stream.of(idleEntries, checkpointEntries(), copyScheduler.pendingEntries())
            .flatMap(List::stream)
            .toList(),
        LogGapDetector.lastTransaction(stream)
            .or(
                () ->
                    last.lastTransaction()
                        .filter(unused -> source.isAtOrAfter(last.position(), from))));
    SourcePosition safe = copyScheduler.neededPositions().reduce(position, source::earliest);
    if (!source.isAtOrAfter(acknowledged, safe)) {
      acknowledged = safe;
      stream.acknowledge(safe);
    }
  }

  /**
   * Makes sure that what was read means what the plan took it to mean, and that none of it was
   * skipped.
   */
  private void checkSource(ChangeStream stream, StreamBounds course) {
    Map<TableName, SourceTable> now = context.describeTables();
    appliers.forEach(follower -> follower.checkUnchanged(now.get(follower.name())));
    planOutdated = course.outdated.test(now);
    Instant asked = Instant.now();
    Source.LogState log =
        source
            .logState()
            .filter(kept -> kept.broken().isEmpty())
            .filter(
                kept ->
                    !(source instanceof SupportsLogRetention)
                        || source.isAtOrAfter(acknowledged, kept.start()))
            .orElseThrow(() -> new Replan("the start of the source's log moved"));
    freshness.recordLogEnd(asked, log.end());
  }

  private boolean anyCommitBlocked() {
    return appliers.stream().anyMatch(TableApplier::isCommitBlocked);
  }

  private void spillIfOverBudget() {
    while (appliers.stream().mapToLong(TableApplier::bufferedBytes).sum()
        > PipelineSettings.MAX_BUFFER_BYTES) {
      Collections.max(appliers, Comparator.comparingLong(TableApplier::bufferedBytes)).spill();
    }
  }
}

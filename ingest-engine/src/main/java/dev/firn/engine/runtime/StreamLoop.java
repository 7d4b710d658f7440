package dev.firn.engine.runtime;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Finished;
import dev.firn.engine.context.CycleResult.Replan;
import dev.firn.engine.context.CycleResult.Retry;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.internal.copy.CopyScheduler;
import dev.firn.engine.internal.copy.SharedSnapshot;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.maintenance.TableMaintenance;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the log into the tables' appliers, and commits them at the ends of transactions. */
final class StreamLoop implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(StreamLoop.class);

  private static final Duration POLL_TIMEOUT = Duration.ofMillis(20);

  /** While tables are idle, checkpoints only let the log be recycled, which is not urgent. */
  private static final Duration IDLE_CHECKPOINT_INTERVAL = Duration.ofSeconds(10);

  /** Only a commit shows that a failure is over, so after one the first commit comes early. */
  private static final Duration RECOVERY_COMMIT_INTERVAL = Duration.ofSeconds(1);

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

  CycleResult run(StreamBounds bounds) {
    acknowledged = bounds.logStart;
    // A new table first commits as an empty copy, so that the change feed reports its first rows
    // as changes.
    ParallelTasks.forEach(
        appliers.stream().filter(TableApplier::isNew).toList(),
        ParallelTasks.COMMIT_THREADS,
        applier -> applier.commit(applier.position()));
    from =
        Stream.concat(
                appliers.stream().map(TableApplier::position),
                SupportsReplay.of(source).map(SupportsReplay::undescribedFrom).stream())
            .reduce(source::earliest)
            .orElse(bounds.target);
    CycleResult result = null;
    try (ChangeStream stream =
        source.openStream(from, appliers.stream().map(TableApplier::subscription).toList())) {
      result = read(stream, bounds);
    } catch (RuntimeException e) {
      if (!(result instanceof Retry)) {
        throw e;
      }
      // The cause of a retry, such as a lost slot, may fail the close too. The next cycle reports
      // it.
      LOG.debug("Could not close the stream", e);
    }
    return result;
  }

  /** The stream's position when it reached its target. */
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

  private CycleResult read(ChangeStream stream, StreamBounds bounds) {
    stream.stopAt(bounds.continuous && !anyCommitBlocked() ? null : bounds.target);
    if (bounds.continuous && context.settings().maintenance().enabled()) {
      Map<String, TableMaintenance> tables =
          appliers.stream()
              .filter(applier -> !applier.isCommitBlocked())
              .collect(Collectors.toMap(TableApplier::lakeName, TableApplier::maintenance));
      maintenance =
          new MaintenanceScheduler(
              context, checkpoints, tables, TableMaintenance.Effort.ROUTINE, true);
    }
    long started = System.nanoTime();
    StreamProgress progress = new StreamProgress(context.control().activity(), stream);
    while (!context.control().isGracePeriodOver()) {
      Optional<CycleResult> result =
          switch (progress.advance(POLL_TIMEOUT)) {
            case INSIDE_TRANSACTION -> Optional.empty();
            case BETWEEN_TRANSACTIONS -> betweenTransactions(stream, bounds, started);
            case BEFORE_BAD_RECORD -> commit(stream, bounds);
            case BEFORE_SCHEMA_CHANGE ->
                Optional.of(commit(stream, bounds).orElse(new Replan("a schema changes")));
            case AT_LIMIT -> Optional.of(finishAtTarget(stream, bounds));
          };
      if (result.isPresent()) {
        return result.get();
      }
    }
    LOG.info("Stopped inside a large transaction, which the next run will read again.");
    return Finished.STOPPED;
  }

  private Optional<CycleResult> betweenTransactions(
      ChangeStream stream, StreamBounds bounds, long started) {
    Optional<CycleResult> result = copyScheduler.commitFinished();
    if (result.isPresent()) {
      return result;
    }
    PipelineControl control = context.control();
    boolean stopping =
        control.isSessionEnding()
            || (control.isOutOfTime() && !anyCommitBlocked() && stream.changeCount() > 0);
    if (stopping) {
      return Optional.of(commit(stream, bounds).orElse(Finished.STOPPED));
    }
    boolean mayReplan = bounds.continuous && !anyCommitBlocked();
    if (mayReplan && copyScheduler.isHandOverDue(started)) {
      return Optional.of(commit(stream, bounds).orElse(new Replan("copies have finished")));
    }
    if (isCommitDue(stream)) {
      result = commit(stream, bounds);
    }
    if (result.isEmpty() && mayReplan && planOutdated) {
      return Optional.of(new Replan("the source's tables have changed"));
    }
    if (result.isEmpty() && maintenance != null) {
      maintenance.poll();
    }
    return result;
  }

  private CycleResult finishAtTarget(ChangeStream stream, StreamBounds bounds) {
    stream.flush();
    if (anyCommitBlocked()) {
      appliers.forEach(TableApplier::reconcile);
      Optional<CycleResult> changed = checkSource(bounds);
      if (changed.isPresent()) {
        return changed.get();
      }
      appliers.forEach(TableApplier::unblockCommit);
    }
    Optional<CycleResult> changed = commit(stream, bounds);
    if (changed.isPresent()) {
      return changed.get();
    }
    reached = stream.position();
    appliers.stream()
        .filter(TableApplier::startsOver)
        .forEach(applier -> copyScheduler.recordCopied(applier.name()));
    // A service goes on in a new cycle, which releases the snapshot.
    return bounds.continuous ? new Replan("the target is reached") : Finished.DONE;
  }

  /**
   * Commits the tables that are due, and returns them. The dead-letter table commits first, even
   * while the stream is behind its position. Otherwise a crash could leave a table past a bad event
   * that was never recorded.
   */
  private List<TableApplier> commitTables(SourcePosition position) {
    List<TableApplier> deadLetterTables =
        appliers.stream().filter(TableApplier::isDeadLetterTable).toList();
    if (deadLetterTables.stream().anyMatch(TableApplier::isCommitBlocked)) {
      return List.of();
    }
    List<TableApplier> first =
        deadLetterTables.stream()
            .filter(applier -> applier.isCommitDue(applier.position()))
            .toList();
    first.forEach(
        applier ->
            applier.commit(
                source.isAtOrAfter(position, applier.position()) ? position : applier.position()));
    List<TableApplier> others =
        appliers.stream().filter(applier -> applier.isCommitDue(position)).toList();
    ParallelTasks.forEach(
        others, ParallelTasks.COMMIT_THREADS, applier -> applier.commit(position));
    return Stream.concat(first.stream(), others.stream()).toList();
  }

  private boolean isCommitDue(ChangeStream stream) {
    PipelineSettings.CommitSettings limits = context.control().settings().commit();
    long sinceCommit = System.nanoTime() - lastCommit;
    return stream.changeCount() - committedChanges >= limits.maxRows()
        || sinceCommit >= limits.interval().toNanos()
        || (sinceCommit >= RECOVERY_COMMIT_INTERVAL.toNanos()
            && context.control().activity().failure().isPresent());
  }

  /** Commits the tables and then the checkpoint, or returns why the cycle has to end instead. */
  private Optional<CycleResult> commit(ChangeStream stream, StreamBounds bounds) {
    long started = System.nanoTime();
    SourcePosition position = stream.position();
    stream.flush();
    Optional<CycleResult> changed = checkSource(bounds);
    if (changed.isPresent()) {
      return changed;
    }
    List<TableApplier> due = commitTables(position);
    long changes = stream.changeCount() - committedChanges;
    committedChanges += changes;

    if (!due.isEmpty()
        || !bounds.continuous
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
              due.stream().flatMap(applier -> applier.sourceTime().stream()))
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
    return Optional.empty();
  }

  /**
   * Writes a checkpoint if the stream has reached every table, and only then acknowledges the log.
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
    Optional<SourceTransaction> lastTransaction = LogGapDetector.lastTransaction(stream);
    if (lastTransaction.isEmpty() && source.isAtOrAfter(last.position(), from)) {
      lastTransaction = last.lastTransaction();
    }
    checkpoints.write(
        source,
        position,
        Stream.of(idleEntries, checkpointEntries(), copyScheduler.pendingEntries())
            .flatMap(List::stream)
            .toList(),
        lastTransaction);
    SourcePosition safe = copyScheduler.neededPositions().reduce(position, source::earliest);
    if (!source.isAtOrAfter(acknowledged, safe)) {
      acknowledged = safe;
      stream.acknowledge(safe);
    }
  }

  /**
   * Checks, before a commit, that no table has changed since it was planned and that the source has
   * skipped none of its log. If either fails, returns how the cycle ends.
   */
  private Optional<CycleResult> checkSource(StreamBounds bounds) {
    Map<TableName, SourceTable> now = context.describeTables();
    for (TableApplier applier : appliers) {
      Optional<CycleResult> changed = applier.checkUnchanged(now.get(applier.name()));
      if (changed.isPresent()) {
        return changed;
      }
    }
    planOutdated = bounds.outdated.test(now);
    Instant asked = Instant.now();
    Source.LogState log = source.logState().orElse(null);
    if (log == null
        || log.broken().isPresent()
        || (source instanceof SupportsLogRetention
            && !source.isAtOrAfter(acknowledged, log.start()))) {
      return Optional.of(new Retry("the start of the source's log moved"));
    }
    freshness.recordLogEnd(asked, log.end());
    return Optional.empty();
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

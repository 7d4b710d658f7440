package dev.firn.engine.internal.maintenance;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.maintenance.RunningCompactions.Job;
import dev.firn.engine.internal.progress.CommitClock;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableState;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.CheckpointPins;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.MaintenanceJob;
import dev.firn.writer.maintenance.MaintenancePlan;
import dev.firn.writer.maintenance.SnapshotLimit;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableSpec;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Queue;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.iceberg.exceptions.NotFoundException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compacts some tables and expires their snapshots. Files are written and deleted in the
 * background; all that commits is done by the thread that calls {@link #poll}, which is the one
 * that commits the changes.
 */
public final class MaintenanceScheduler implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(MaintenanceScheduler.class);
  private static final int CORES = Runtime.getRuntime().availableProcessors();

  /**
   * One thread is kept for compactions up to this size, so that small files do not pile up behind a
   * large one.
   */
  private static final long MAX_QUICK_BYTES = 8L << 20;

  private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);

  private final PipelineContext context;
  private final MaintenanceSettings settings;

  /** What the checkpoints need of each table. */
  private final Function<String, CheckpointPins> pins;

  private final Map<String, TableMaintenance> tables;
  private final TableMaintenance.Effort effort;
  private final boolean besideIngestion;
  private final CommitClock clock;
  private final int maxLargeJobs;
  private final Map<String, Consumer<RuntimeException>> writerFailures = new HashMap<>();
  private final RunningCompactions running;
  private final Set<String> toPlan = new LinkedHashSet<>();

  /** The tables that have committed since their history was last compared with its limit. */
  private final Set<String> grown = new LinkedHashSet<>();

  /** Why each table's compaction has failed. It is tried again after the next expiry. */
  private final Map<String, RuntimeException> failed = new TreeMap<>();

  /** For those of them that can go on meanwhile, the files whose rewrites have failed. */
  private final Map<String, Set<String>> failedFiles = new HashMap<>();

  /**
   * Why each table was given up that no stream could park. The others are maintained all the same.
   */
  private final Map<String, RuntimeException> abandoned = new TreeMap<>();

  private final Set<String> broken = ConcurrentHashMap.newKeySet();
  private CompletableFuture<Void> fileDeletion = CompletableFuture.completedFuture(null);
  private int compactions;

  /** Null unless this does the routine work for all of the pipeline's tables. */
  private @Nullable CompactedTables compacted;

  /** Whether a compaction has come to its commit without failing. */
  private boolean hasProgressed;

  /**
   * Creates a scheduler for tables that are being streamed, which are {@link #add}ed to it. A
   * failure to compact one is then only a warning.
   *
   * @param running what earlier cycles have left under way. It goes on after this one is closed
   */
  public MaintenanceScheduler(
      PipelineContext context,
      CheckpointTable checkpoints,
      CommitClock clock,
      RunningCompactions running) {
    this(
        context,
        checkpoints::pinsOf,
        new TreeMap<>(),
        TableMaintenance.Effort.ROUTINE,
        clock,
        running);
    this.compacted = new CompactedTables(checkpoints, settings.policy(effort));
  }

  private MaintenanceScheduler(
      PipelineContext context,
      Function<String, CheckpointPins> pins,
      Map<String, TableMaintenance> tables,
      TableMaintenance.Effort effort,
      CommitClock clock,
      @Nullable RunningCompactions ofService) {
    this.clock = clock;
    this.running = ofService == null ? new RunningCompactions() : ofService;
    this.context = context;
    this.settings = context.settings().maintenance();
    this.pins = pins;
    this.tables = tables;
    this.effort = effort;
    this.besideIngestion = ofService != null;
    this.maxLargeJobs = besideIngestion ? Math.max(1, CORES / 4) : Math.min(8, CORES);
    // Otherwise the same tables would get every sync's budget.
    Map<String, Long> compactedAt = new HashMap<>();
    tables.forEach((name, table) -> compactedAt.put(name, table.lastCompactionMillis()));
    tables.keySet().stream().sorted(Comparator.comparing(compactedAt::get)).forEach(toPlan::add);
  }

  /**
   * Maintains tables that have no writer open, and returns the number of compactions.
   *
   * @param budget after which only the files under way are finished; expiry follows all the same
   */
  public static int runToCompletion(
      PipelineContext context,
      CheckpointTable checkpoints,
      Collection<LakeTable> targets,
      TableMaintenance.Effort effort,
      Duration budget) {
    Map<String, MergeWriter> writers = new TreeMap<>();
    try {
      Map<String, TableMaintenance> tables = new TreeMap<>();
      Map<String, OptionalLong> before = new HashMap<>();
      Map<String, RuntimeException> unopened = new TreeMap<>();
      for (LakeTable target : targets) {
        try {
          // The person who resolves a parked table may need its old snapshots, as after a rollback.
          if (target.state().status() == TableState.Status.PARKED
              || checkpoints.last().filter(last -> last.isParked(target.name())).isPresent()) {
            continue;
          }
          MergeWriter writer = context.openWriter(target.table(), TableSpec.of(target.table()));
          writers.put(target.name(), writer);
          tables.put(target.name(), writer.maintenance());
          before.put(target.name(), writer.snapshotId());
        } catch (RuntimeException e) {
          unopened.put(target.name(), e);
        }
      }
      try (MaintenanceScheduler maintenance =
          new MaintenanceScheduler(
              context, checkpoints::pinsOf, tables, effort, new CommitClock(), null)) {
        unopened.forEach(maintenance::recordWriterFailure);
        if (effort == TableMaintenance.Effort.ROUTINE) {
          maintenance.compacted =
              new CompactedTables(checkpoints, maintenance.settings.policy(effort));
        }
        maintenance.compactWithin(budget);
        // The checkpoint would otherwise keep the files that have just been replaced.
        checkpoints.replaceSnapshots(
            entry ->
                entry.snapshotId().equals(before.get(entry.table()))
                        && !maintenance.broken.contains(entry.table())
                    ? requireNonNull(writers.get(entry.table())).snapshotId()
                    : entry.snapshotId());
        maintenance.expire();
        if (maintenance.abandoned.values().stream().anyMatch(Failures::isServerError)) {
          // That is one table's trouble only if the lake still takes a checkpoint.
          checkpoints.last().ifPresent(checkpoints::write);
        }
        maintenance.reportFailures();
        return maintenance.compactions;
      }
    } finally {
      writers.values().forEach(MergeWriter::close);
    }
  }

  /**
   * Maintains one table that has no writer open, while a session writes the checkpoints. Returns
   * the number of compactions.
   */
  public static int runBesideSession(
      PipelineContext context, LakeTable target, TableMaintenance.Effort effort) {
    try (MergeWriter writer = context.openWriter(target.table(), TableSpec.of(target.table()))) {
      // The session's checkpoints name the table's present snapshot until it is back.
      CheckpointPins needed =
          CheckpointTable.pinsOf(
              context.lake(),
              context.settings().name(),
              target.name(),
              writer.snapshotId().stream().boxed().collect(Collectors.toSet()));
      Map<String, TableMaintenance> tables = Map.of(target.name(), writer.maintenance());
      try (MaintenanceScheduler maintenance =
          new MaintenanceScheduler(
              context, name -> needed, tables, effort, new CommitClock(), null)) {
        maintenance.compactWithin(ChronoUnit.FOREVER.getDuration());
        maintenance.expire();
        maintenance.reportFailures();
        return maintenance.compactions;
      }
    }
  }

  /**
   * Adds a table that is being streamed.
   *
   * @param onFailure takes a failure after which the table's writer cannot go on, and may throw
   */
  public void add(String name, TableMaintenance table, Consumer<RuntimeException> onFailure) {
    tables.put(name, table);
    writerFailures.put(name, onFailure);
    running.handOver(name, table);
    tablesCommitted(List.of(name));
  }

  /** Records that tables have new commits, and so may need compaction. */
  public void tablesCommitted(Collection<String> names) {
    names.stream().filter(tables::containsKey).forEach(toPlan::add);
    names.stream().filter(tables::containsKey).forEach(grown::add);
    running.workSignal().release();
  }

  /** Commits what is finished and starts what is due. Costs next to nothing if there is neither. */
  public void poll() {
    if (running.workSignal().drainPermits() > 0) {
      running.retainTables(table -> tables.containsKey(table) && !broken.contains(table));
      commitFinished();
      startCompactions(() -> true);
    }
    if (besideIngestion && clock.isExpiryDue() && fileDeletion.isDone()) {
      expire();
      tablesCommitted(failed.keySet());
      failed.clear();
      failedFiles.clear();
      // Counts also fall due with time, while their table has no commit.
      tablesCommitted(
          tables.keySet().stream()
              .filter(name -> requireNonNull(tables.get(name)).lacksStatistics(effort))
              .toList());
    } else if (!grown.isEmpty()) {
      // This waits neither for the clock nor for a deletion, as either may take many commits.
      SnapshotLimit limit = settings.retention().limit();
      expire(
          grown.stream()
              .filter(name -> requireNonNull(tables.get(name)).isAtLimit(limit))
              .toList());
      grown.clear();
    }
  }

  @Override
  public void close() {
    fileDeletion.join();
  }

  /** Lands some work however small the budget is, so that repeated syncs get through all of it. */
  private void compactWithin(Duration budget) {
    long started = System.nanoTime();
    BooleanSupplier spent =
        () -> Duration.ofNanos(System.nanoTime() - started).compareTo(budget) >= 0;
    BooleanSupplier mayStart =
        () -> !spent.getAsBoolean() || (!hasProgressed && running.jobs().isEmpty());
    boolean cutShort = false;
    try (running) {
      while (startAndKeepJobs(mayStart) && !context.isCancelled()) {
        if (spent.getAsBoolean()) {
          cutShort = true;
          running.jobs().forEach(job -> job.work().finishEarly());
        }
        context.control().awaitSignal(running.workSignal(), POLL_TIMEOUT);
        running.workSignal().drainPermits();
        commitFinished();
      }
    }
    if (cutShort && !context.isCancelled()) {
      LOG.info(
          "maintenance.budget is spent. The next sync goes on compacting, and firn maintain has no"
              + " limit.");
    }
  }

  /** Starts what is due, in place of the jobs of broken tables, which nothing would ever commit. */
  private boolean startAndKeepJobs(BooleanSupplier mayStart) {
    int known;
    do {
      known = broken.size();
      running.retainTables(table -> !broken.contains(table));
      startCompactions(mayStart);
    } while (broken.size() > known);
    return !running.jobs().isEmpty();
  }

  private void commitFinished() {
    for (Job job : running.jobs()) {
      TableMaintenance table = requireNonNull(tables.get(job.table()));
      if (job.work().hasRun() && !broken.contains(job.table()) && table.isReady()) {
        try {
          compactions += table.commit(job.work()) ? 1 : 0;
          hasProgressed = true;
        } catch (Compaction.FailedException e) {
          recordFailedRewrite(job.table(), e);
        } catch (RuntimeException e) {
          recordWriterFailure(job.table(), e);
        } finally {
          running.end(job);
        }
        toPlan.add(job.table());
        grown.add(job.table());
      }
    }
  }

  private void startCompactions(BooleanSupplier mayStart) {
    while (running.jobs().size() < maxLargeJobs + (besideIngestion ? 1 : 0)
        && mayStart.getAsBoolean()) {
      boolean onlyQuick = running.jobs().stream().filter(Job::large).count() == maxLargeJobs;
      Optional<String> waited = onlyQuick ? Optional.empty() : running.takeLongestWaiting();
      String table = waited.or(() -> toPlan.stream().findFirst()).orElse(null);
      if (table == null) {
        return;
      }
      toPlan.remove(table);
      if ((failed.containsKey(table) && !failedFiles.containsKey(table))
          || broken.contains(table)
          || (compacted != null && compacted.contains(requireNonNull(tables.get(table))))) {
        continue;
      }
      if (onlyQuick) {
        running.addWaiting(table);
      }
      MaintenanceJob work = nextJob(table, onlyQuick ? MAX_QUICK_BYTES : Long.MAX_VALUE);
      if (work != null) {
        running.start(
            new Job(table, work, work.cost() > MAX_QUICK_BYTES), requireNonNull(tables.get(table)));
        toPlan.add(table);
      }
    }
  }

  private @Nullable MaintenanceJob nextJob(String table, long maxBytes) {
    try {
      TableMaintenance maintenance = requireNonNull(tables.get(table));
      MaintenancePlan plan =
          maintenance.plan(
              settings.policy(effort), maxBytes, failedFiles.getOrDefault(table, Set.of()));
      if (plan.foundCompact() && compacted != null) {
        compacted.add(maintenance);
      }
      return plan.job().orElse(null);
    } catch (FirnException.NeedsDecision | UncheckedIOException | NotFoundException e) {
      recordFailure(table, e);
      return null;
    } catch (RuntimeException e) {
      recordWriterFailure(table, e);
      return null;
    }
  }

  /** Leaves a table alone from now on, or throws if the failure is not that table's alone. */
  private synchronized void recordWriterFailure(String table, RuntimeException failure) {
    if (context.histories().isHistory(table)) {
      TableFailures.markAsOfHistory(failure, table);
    }
    Consumer<RuntimeException> handler = writerFailures.get(table);
    if (handler != null) {
      handler.accept(failure);
    } else if (TableFailures.concernsOneTable(failure)) {
      abandoned.put(table, failure);
      LOG.warn("{} was not maintained. {}", table, TableFailures.explain(failure));
    } else {
      throw failure;
    }
    broken.add(table);
  }

  /** Damaged files keep no others from their turn. After an outage or a full disk, all wait. */
  private void recordFailedRewrite(String table, Compaction.FailedException failure) {
    Set<String> files = new HashSet<>(failedFiles.getOrDefault(table, Set.of()));
    files.addAll(failure.files());
    recordFailure(table, failure);
    if (failure.getCause() instanceof RuntimeException cause
        && TableFailures.concernsOneTable(cause)) {
      failedFiles.put(table, files);
    }
  }

  private void recordFailure(String table, RuntimeException failure) {
    failedFiles.remove(table);
    failed.put(table, failure);
    LOG.warn("Could not compact {}, which is as it was: {}.", table, Failures.describe(failure));
  }

  /**
   * Throws for the failed compactions. A storage error is always thrown. A table that Firn cannot
   * read is an error only for {@code firn maintain}.
   */
  private void reportFailures() {
    if (effort != TableMaintenance.Effort.ROUTINE && !abandoned.isEmpty()) {
      throw abandoned.values().iterator().next();
    }
    failed.forEach(
        (table, failure) -> {
          String message =
              "%s was not compacted: %s. Its rows are intact."
                  .formatted(table, Failures.describe(failure));
          if (!(failure instanceof FirnException || failure.getCause() instanceof FirnException)) {
            throw new FirnException.OutsideFailure(message, failure);
          }
          if (effort != TableMaintenance.Effort.ROUTINE) {
            throw new FirnException.NeedsDecision(message);
          }
        });
  }

  private void expire() {
    expire(tables.keySet());
    if (compacted != null) {
      compacted.update(
          tables.keySet().stream()
              .filter(name -> !broken.contains(name))
              .map(tables::get)
              .toList());
    }
    clock.expireAgainIn(settings.retention().period());
  }

  private void expire(Collection<String> names) {
    Queue<Runnable> deletions = new ConcurrentLinkedQueue<>();
    try {
      Overlap.forEachTable(
          names,
          name -> {
            try {
              if (!broken.contains(name)) {
                requireNonNull(tables.get(name))
                    .expire(settings.retention(), effort, pins.apply(name))
                    .ifPresent(deletions::add);
              }
            } catch (RuntimeException e) {
              recordWriterFailure(name, e);
            }
          });
    } finally {
      if (!deletions.isEmpty()) {
        int threads = besideIngestion ? 1 : ParallelTasks.COMMIT_THREADS;
        fileDeletion =
            fileDeletion.thenRunAsync(
                () -> ParallelTasks.forEach(deletions, threads, Runnable::run),
                task -> new Thread(task, "firn-maintenance").start());
      }
    }
  }
}

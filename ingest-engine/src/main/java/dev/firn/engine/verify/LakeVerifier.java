package dev.firn.engine.verify;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SharedLogCopy;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.ability.SupportsSnapshotExpiry;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares a pipeline's tables with the source while both may be changing.
 *
 * <p>It takes, in this order, a copy of the log, each table as the lake has it, and a snapshot of
 * the source. So the log's copy starts before any table's position, and the snapshot is after. The
 * keys that the log changes in between are in flight and left out; every other row must be equal.
 * Where the log has a gap nothing can be in flight, and things are compared as they stand.
 */
public final class LakeVerifier {
  private static final Logger LOG = LoggerFactory.getLogger(LakeVerifier.class);
  private static final String NOT_COPIED = "it has not been copied yet";
  private static final Duration SNAPSHOT_TIMEOUT = Duration.ofSeconds(20);
  private static final Duration SNAPSHOT_RETRY_DELAY = Duration.ofSeconds(1);

  /** A table that can be compared. The writer only makes batches, unless it is to repair. */
  private record ComparedTable(
      LakeTable target,
      TableMapping mapping,
      TableState state,
      boolean repairable,
      MergeWriter writer,
      InFlightKeys inFlight) {}

  /** What to do about rows that differ. */
  private enum Repair {
    NONE,
    IN_PLACE,
    BY_COPY
  }

  private final PipelineContext context;
  private final Source source;
  private final PipelineSettings settings;
  private final Repair repair;
  private final Consumer<VerifyResult> report;
  private final List<ComparedTable> tables = new ArrayList<>();
  private final Set<TableName> reported = new HashSet<>();
  private final Map<SourceTable, VerifyResult> toCopy = new LinkedHashMap<>();

  private LakeVerifier(PipelineContext context, Repair repair, Consumer<VerifyResult> report) {
    this.context = context;
    this.source = context.source();
    this.settings = context.settings();
    this.repair = repair;
    this.report = report;
  }

  /** Compares every table, and reports each one's result as soon as it is known. */
  public static void compare(PipelineContext context, Consumer<VerifyResult> report) {
    new LakeVerifier(context, Repair.NONE, report).run();
  }

  /** Also replaces the rows that differ. The caller has the pipeline's lock. */
  public static void repair(PipelineContext context, Consumer<VerifyResult> report) {
    new LakeVerifier(context, Repair.IN_PLACE, report).run();
  }

  /**
   * Repairs beside the service, which has the lock: it compares, and then has the tables that
   * differ copied again. Such a copy too writes only the rows that differ.
   *
   * @param recopy takes the tables' names in the lake, and returns those that are parked afterwards
   */
  public static void repairByCopy(
      PipelineContext context, Consumer<VerifyResult> report, UnaryOperator<Set<String>> recopy) {
    LakeVerifier verifier = new LakeVerifier(context, Repair.BY_COPY, report);
    Set<String> repaired = new HashSet<>();
    try {
      verifier.run();
      Set<String> differing = verifier.unchangedTablesToCopy();
      if (!differing.isEmpty()) {
        Set<String> parked = recopy.apply(differing);
        differing.stream().filter(name -> !parked.contains(name)).forEach(repaired::add);
      }
    } finally {
      for (VerifyResult result : verifier.toCopy.values()) {
        report.accept(repaired.contains(result.table()) ? result.asRepaired() : result);
      }
    }
  }

  /** A new copy would accept any migration since the comparison, which a repair must not. */
  private Set<String> unchangedTablesToCopy() {
    Map<TableName, SourceTable> now = toCopy.isEmpty() ? Map.of() : context.describeTables();
    return toCopy.entrySet().stream()
        .filter(entry -> isUnchanged(entry.getKey(), now))
        .map(entry -> entry.getValue().table())
        .collect(Collectors.toSet());
  }

  private static boolean isUnchanged(SourceTable table, Map<TableName, SourceTable> now) {
    SourceTable latest = now.get(table.name());
    return latest != null && latest.fingerprint().equals(table.fingerprint());
  }

  private void run() {
    boolean done = false;
    while (!done) {
      try {
        done = tryToCompare();
      } finally {
        tables.forEach(compared -> compared.writer.close());
        tables.clear();
      }
    }
  }

  /**
   * Compares the tables that are not reported yet. Returns false if one of them has ended the
   * reading of the log, which then has to start over without it.
   */
  private boolean tryToCompare() {
    boolean hasGap =
        LogGapDetector.findGapWhileRunning(source, source.logState(), lastCheckpoint()).isPresent()
            || source.logState().isEmpty();
    try (LogCopy log = hasGap ? null : copyLog()) {
      chooseTables(log);
      if (tables.isEmpty()) {
        return true;
      }
      try (SourceSnapshot snapshot = openSnapshot()) {
        if (log != null) {
          collectInFlightKeys(log, snapshot);
        }
        for (ComparedTable compared : tables) {
          isolate(
              compared.target.source(), compared.target.name(), () -> compare(compared, snapshot));
        }
      }
      return true;
    } catch (SnapshotUnavailableException e) {
      FirnException failure = asTableFailure(e).orElseThrow();
      tables.forEach(
          compared -> report.accept(VerifyResult.unreadable(compared.target.name(), failure)));
      return true;
    } catch (TableUnavailableException e) {
      leaveOut(e.table(), e);
      return false;
    } catch (TableOutOfSyncException e) {
      leaveOut(e.table(), e);
      return false;
    }
  }

  private void chooseTables(@Nullable LogCopy log) {
    Optional<Checkpoint> checkpoint = lastCheckpoint();
    LakeTableResolver lakeTables = new LakeTableResolver(context.lake(), settings);
    List<SourceTable> described = context.describeSource();
    for (SourceTable table : described) {
      if (!isolate(
          table.name(),
          table.name().toString(),
          () -> lakeTables.find(table.name(), context.rule(table.name())))) {
        lakeTables.setAside(table.name());
      }
    }
    HiddenColumns hidden = context.decideColumns(described, lakeTables, checkpoint);
    hidden.requireSameMaskKey(table -> false);
    AtomicInteger keysInFlight = new AtomicInteger();
    for (SourceTable table : context.withoutHiddenValues(hidden.tables()).values()) {
      if (reported.contains(table.name())) {
        continue;
      }
      isolate(
          table.name(),
          table.name().toString(),
          () -> {
            LakeTable target =
                lakeTables.find(table.name(), context.rule(table.name())).orElse(null);
            String name = target == null ? table.name().toString() : target.name();
            if (table.whyUnavailable().isPresent()) {
              FirnException failure = new FirnException.NeedsDecision(table.whyUnavailable().get());
              report(table.name(), VerifyResult.unreadable(name, failure));
              return;
            }
            (target == null
                    ? Optional.of(NOT_COPIED)
                    : addIfComparable(table, target, log, checkpoint, keysInFlight))
                .ifPresent(reason -> report(table.name(), VerifyResult.notCompared(name, reason)));
          });
    }
  }

  /** Runs a step for one table. If that table cannot be read, reports so and returns false. */
  private boolean isolate(TableName table, String name, Runnable step) {
    try {
      step.run();
      return true;
    } catch (RuntimeException e) {
      report(table, VerifyResult.unreadable(name, asTableFailure(e).orElseThrow(() -> e)));
      return false;
    }
  }

  private void leaveOut(TableName table, RuntimeException failure) {
    ComparedTable compared =
        tables.stream()
            .filter(each -> each.target.source().equals(table))
            .findAny()
            .orElseThrow(() -> asTableFailure(failure).orElseThrow());
    report(
        table,
        VerifyResult.unreadable(compared.target.name(), asTableFailure(failure).orElseThrow()));
  }

  /** Empty for a failure that would hit the next table too, such as a lost connection. */
  private static Optional<FirnException> asTableFailure(RuntimeException failure) {
    if (failure instanceof TableUnavailableException unavailable) {
      return Optional.of(new FirnException.NeedsDecision(unavailable.reason()));
    }
    if (failure instanceof TableOutOfSyncException behind) {
      return Optional.of(
          new FirnException.OutsideFailure(
              "The log cannot be followed for it, because %s. Run firn sync first, or let the service catch up."
                  .formatted(behind.reason())));
    }
    if (failure instanceof SnapshotUnavailableException) {
      return Optional.of(new FirnException.OutsideFailure(String.valueOf(failure.getMessage())));
    }
    if (!TableFailures.concernsOneTable(failure)) {
      return Optional.empty();
    }
    return Failures.findFirnException(failure)
        .or(
            () -> {
              LOG.warn("A table cannot be read: {}.", Failures.describe(failure));
              return Optional.of(new FirnException.NeedsDecision(TableFailures.explain(failure)));
            });
  }

  private void report(TableName table, VerifyResult result) {
    if (reported.add(table)) {
      report.accept(result);
    }
  }

  private SourceSnapshot openSnapshot() {
    long deadline = System.nanoTime() + SNAPSHOT_TIMEOUT.toNanos();
    while (true) {
      try {
        return source.openSnapshot();
      } catch (SnapshotUnavailableException e) {
        if (System.nanoTime() - deadline > 0 || context.control().isStopped()) {
          throw e;
        }
        context.control().sleep(SNAPSHOT_RETRY_DELAY);
      }
    }
  }

  private Optional<Checkpoint> lastCheckpoint() {
    return CheckpointTable.last(context.lake(), settings.name());
  }

  private LogCopy copyLog() {
    if (source instanceof SupportsLogCopy copying) {
      return copying.copyLog();
    }
    SourcePosition start = source.logState().orElseThrow().start();
    return new SharedLogCopy(start, (tables, until) -> source.openStream(start, tables));
  }

  /** Adds a table to those to compare, or returns why it cannot be compared. */
  private Optional<String> addIfComparable(
      SourceTable table,
      LakeTable target,
      @Nullable LogCopy log,
      Optional<Checkpoint> checkpoint,
      AtomicInteger keysInFlight) {
    TableState state = target.state();
    if (state.status() == TableState.Status.COPYING) {
      return Optional.of(NOT_COPIED);
    }
    if (FirnColumns.isEventLog(target.table().schema())) {
      return Optional.of("it holds events, not the rows that the source has now");
    }
    if (table instanceof SupportsReadLimits limits
        && limits.whyNotRead(state.fingerprint()).isPresent()) {
      return Optional.of("its source is not read; firn status says why");
    }
    if (state.status() == TableState.Status.COPIED || table.whyNotCaptured().isPresent()) {
      return Optional.of(
          "it is copied whole at each sync, and no log tells what has changed since");
    }
    Optional<TableMapping> mapping =
        TablePlanner.storedMapping(table, context.rule(table.name()), target.table(), state);
    boolean parked = checkpoint.filter(last -> last.isParked(target.name())).isPresent();
    boolean reached = log != null && reaches(log, target, checkpoint);
    if (parked && (!reached || mapping.isEmpty())) {
      state = state.with(TableState.Status.PARKED, state.reason());
    }
    boolean follows = log != null && state.status() == TableState.Status.LIVE;
    if (mapping.isEmpty() || (follows && table.diffSince(state.fingerprint()).changesRowLayout())) {
      return Optional.of(
          state.status() == TableState.Status.LIVE
              ? "a change to its definition is in flight"
              : "it is " + state.status().label() + ", and has another schema than its source");
    }
    // The log does not reach back to a table that is waiting for a new copy.
    if (follows && !reached) {
      return Optional.of("a new copy of it is in flight");
    }
    TableRule rule = context.rule(table.name());
    boolean repairable =
        !rule.shared()
            && !rule.mergeRules().contains(TableRule.MergeRule.NULL_KEEPS_VALUE)
            && state.status() == TableState.Status.LIVE
            && !parked;
    MergeWriter writer = context.openWriter(target.table(), RowRepair.keylessSpec(mapping.get()));
    tables.add(
        new ComparedTable(
            target,
            mapping.get(),
            state,
            repairable,
            writer,
            new InFlightKeys(
                SourceAndLakeReader.columns(mapping.get()), writer::newBatch, keysInFlight)));
    return Optional.empty();
  }

  /** Whether the log has every change that a table lacks. */
  private boolean reaches(LogCopy log, LakeTable target, Optional<Checkpoint> checkpoint) {
    return checkpoint.filter(last -> last.isLive(target.name())).isPresent()
        || Stream.of(target.position(), checkpoint.flatMap(last -> last.positionOf(target.name())))
            .flatMap(Optional::stream)
            .anyMatch(position -> source.isAtOrAfter(position, log.start()));
  }

  private void collectInFlightKeys(LogCopy log, SourceSnapshot snapshot) {
    List<TableSubscription> live =
        tables.stream()
            .filter(compared -> compared.state.status() == TableState.Status.LIVE)
            .map(
                compared ->
                    new TableSubscription(
                        compared.mapping.projection(),
                        new SourcePosition(compared.writer.position().orElseThrow()),
                        compared.state.fingerprint(),
                        Optional.empty(),
                        compared.inFlight))
            .toList();
    log.replay(live, snapshot.position());
  }

  private void compare(ComparedTable compared, SourceSnapshot snapshot) {
    VerifyResult result = compareRows(compared, snapshot);
    if (repair == Repair.BY_COPY
        && compared.repairable
        && result.notCompared().isEmpty()
        && (result.differences() > 0 || compared.writer.isChangedOutside())) {
      toCopy.put(compared.mapping.source(), result);
    } else {
      report(compared.target.source(), result);
    }
  }

  private VerifyResult compareRows(ComparedTable compared, SourceSnapshot snapshot) {
    String name = compared.target.name();
    SourceTable table = compared.mapping.source();
    if (compared.inFlight.isTruncated()) {
      return VerifyResult.notCompared(name, "a TRUNCATE is in flight");
    }
    TableRule rule = context.rule(table.name());
    boolean repairing = repair == Repair.IN_PLACE && compared.repairable;
    SourceAndLakeReader reader =
        new SourceAndLakeReader(
            context,
            compared.mapping,
            compared.target.table(),
            snapshot,
            source.estimateBytes(table),
            compared.writer::newBatch);
    HashComparison comparison = new HashComparison(reader, compared.inFlight.keys(), rule.shared());
    NumberOverflowDetector numbers = new NumberOverflowDetector(compared.mapping, rule);
    comparison.run(
        repairing
            ? new RowRepair(reader, compared.writer, compared.mapping, numbers)::replace
            : keys -> {});
    if (!isUnchanged(table, context.describeTables())) {
      return VerifyResult.notCompared(name, "its definition changed during the comparison");
    }
    if (SupportsSnapshotExpiry.hasExpired(snapshot)
        && comparison.result(name, false).differences() > 0) {
      return VerifyResult.notCompared(name, "the source did not keep its snapshot for long enough");
    }
    if (numbers.isOutgrown()) {
      context.storeDigits(numbers, compared.target);
      LOG.warn(
          "{} was not repaired, because the source has numbers that the type of {} cannot hold. A"
              + " sync or the service changes the type. Repair it after that.",
          name,
          numbers.outgrownColumnNames());
      return comparison.result(name, false);
    }
    // A commit marks the rows as verified, even if another engine's changes left nothing to
    // repair.
    if (compared.writer.hasChanges() || (repairing && compared.writer.isChangedOutside())) {
      compared.writer.commit(
          new CommitInfo(
              CommitInfo.Kind.CHANGES,
              compared.writer.position().orElseThrow(),
              compared.state.toJson()));
    }
    return comparison.result(name, repairing);
  }
}

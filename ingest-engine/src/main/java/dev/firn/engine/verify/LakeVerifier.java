package dev.firn.engine.verify;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.absence.GiveWayBudget;
import dev.firn.engine.internal.job.SnapshotWait;
import dev.firn.engine.plan.NumberOverflowDetector;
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
import dev.firn.source.ability.SupportsSnapshotExpiry;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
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

  private final PipelineContext context;
  private final Source source;
  private final boolean repairsInPlace;
  private final BiPredicate<ComparedTable, VerifyResult> repairsLater;
  private final TableReports reports;

  /** That of the table which is being compared. */
  private GiveWayBudget giveWayBudget = new GiveWayBudget();

  /**
   * @param repairsLater takes each result, and says whether it is the one to report that
   */
  LakeVerifier(
      PipelineContext context,
      boolean repairsInPlace,
      BiPredicate<ComparedTable, VerifyResult> repairsLater,
      Consumer<VerifyResult> report) {
    this.context = context;
    this.source = context.source();
    this.repairsInPlace = repairsInPlace;
    this.repairsLater = repairsLater;
    this.reports = new TableReports(report);
  }

  /** Compares every table, and reports each one's result as soon as it is known. */
  public static void compare(PipelineContext context, Consumer<VerifyResult> report) {
    new LakeVerifier(context, false, (table, result) -> false, report).run();
  }

  /** Also replaces the rows that differ. The caller has the pipeline's lock. */
  public static void repair(PipelineContext context, Consumer<VerifyResult> report) {
    new LakeVerifier(context, true, (table, result) -> false, report).run();
  }

  static boolean isUnchanged(SourceTable table, Map<TableName, SourceTable> now) {
    SourceTable latest = now.get(table.name());
    return latest != null && latest.fingerprint().equals(table.fingerprint());
  }

  void run() {
    boolean done = false;
    while (!done) {
      try (TableChooser chooser = new TableChooser(context, reports)) {
        done = tryToCompare(chooser);
      }
    }
  }

  /**
   * Compares the tables that are not reported yet. Returns false if one of them has ended the
   * reading of the log, which then has to start over without it, or if the snapshot has given way.
   */
  private boolean tryToCompare(TableChooser chooser) {
    List<ComparedTable> tables = List.of();
    boolean hasGap =
        LogGapDetector.findGapWhileRunning(source, source.logState(), lastCheckpoint()).isPresent()
            || source.logState().isEmpty();
    try (LogCopy log = hasGap ? null : copyLog()) {
      tables = chooser.choose(log, lastCheckpoint());
      if (tables.isEmpty()) {
        return true;
      }
      if (!repairsInPlace) {
        SnapshotHolds.holdIfLarge(context, tables);
      }
      try (SourceSnapshot snapshot = openSnapshot()) {
        snapshot.setResumable(giveWayBudget.mayGiveWay());
        if (log != null) {
          collectInFlightKeys(tables, log, snapshot);
        }
        for (ComparedTable compared : tables) {
          if (!compareOrGiveWay(compared, snapshot)) {
            return false;
          }
        }
      }
      return true;
    } catch (SnapshotUnavailableException e) {
      tables.forEach(
          compared -> reports.addFailure(compared.target().source(), compared.target().name(), e));
      return true;
    } catch (TableUnavailableException e) {
      leaveOut(tables, e.table(), e);
      return false;
    } catch (TableOutOfSyncException e) {
      leaveOut(tables, e.table(), e);
      return false;
    }
  }

  /** Returns false if the table is to be compared with a new snapshot. */
  private boolean compareOrGiveWay(ComparedTable compared, SourceSnapshot snapshot) {
    boolean mayGiveWay = giveWayBudget.mayGiveWay();
    snapshot.setResumable(mayGiveWay);
    try {
      compare(compared, snapshot);
    } catch (RuntimeException e) {
      if (mayGiveWay && e instanceof SnapshotUnavailableException) {
        LOG.info("The comparison of {} starts again. {}", compared.target().name(), e.getMessage());
        giveWayBudget.recordGaveWay();
        return false;
      }
      reports.addFailure(compared.target().source(), compared.target().name(), e);
    }
    giveWayBudget = new GiveWayBudget();
    return true;
  }

  private void leaveOut(List<ComparedTable> tables, TableName table, RuntimeException failure) {
    ComparedTable compared =
        tables.stream()
            .filter(each -> each.target().source().equals(table))
            .findAny()
            .orElseThrow(() -> TableReports.asTableFailure(failure).orElseThrow());
    reports.addFailure(table, compared.target().name(), failure);
  }

  private SourceSnapshot openSnapshot() {
    return SnapshotWait.retry(
        context.control(), SnapshotWait.commandTimeout(), source::openSnapshot, reason -> {});
  }

  private Optional<Checkpoint> lastCheckpoint() {
    return CheckpointTable.last(context.lake(), context.settings().name());
  }

  private LogCopy copyLog() {
    if (source instanceof SupportsLogCopy copying) {
      return copying.copyLog();
    }
    SourcePosition start = source.logState().orElseThrow().start();
    return new SharedLogCopy(start, (tables, until) -> source.openStream(start, tables));
  }

  private void collectInFlightKeys(
      List<ComparedTable> tables, LogCopy log, SourceSnapshot snapshot) {
    List<TableSubscription> live =
        tables.stream()
            .filter(compared -> compared.state().status() == TableState.Status.LIVE)
            .map(
                compared ->
                    new TableSubscription(
                        compared.mapping().projection(),
                        new SourcePosition(compared.writer().position().orElseThrow()),
                        compared.state().fingerprint(),
                        Optional.empty(),
                        compared.inFlight()))
            .toList();
    log.replay(live, snapshot.position());
  }

  private void compare(ComparedTable compared, SourceSnapshot snapshot) {
    VerifyResult result = compareRows(compared, snapshot);
    if (repairsLater.test(compared, result)) {
      reports.leaveToCaller(compared.target().source());
    } else {
      reports.add(compared.target().source(), result);
    }
  }

  private VerifyResult compareRows(ComparedTable compared, SourceSnapshot snapshot) {
    String name = compared.target().name();
    SourceTable table = compared.mapping().source();
    if (compared.inFlight().isTruncated()) {
      return VerifyResult.notCompared(name, "a TRUNCATE is in flight");
    }
    TableRule rule = context.rule(table.name());
    boolean repairing = repairsInPlace && compared.repairable();
    SourceAndLakeReader reader =
        new SourceAndLakeReader(
            context,
            compared.mapping(),
            compared.target().table(),
            snapshot,
            source.estimateBytes(table),
            compared.writer()::newBatch);
    HashComparison comparison =
        new HashComparison(reader, compared.inFlight().keys(), rule.shared());
    NumberOverflowDetector numbers = new NumberOverflowDetector(compared.mapping(), rule);
    comparison.run(
        repairing
            ? new RowRepair(reader, compared.writer(), compared.mapping(), numbers)::replace
            : keys -> {});
    if (!isUnchanged(table, context.describeTables())) {
      return VerifyResult.notCompared(name, "its definition changed during the comparison");
    }
    if (SupportsSnapshotExpiry.hasExpired(snapshot)
        && comparison.result(name, false).differences() > 0) {
      return VerifyResult.notCompared(name, "the source did not keep its snapshot for long enough");
    }
    if (numbers.isOutgrown()) {
      context.storeDigits(numbers, compared.target());
      LOG.warn(
          "{} was not repaired, because the source has numbers that the type of {} cannot hold. A"
              + " sync or the service changes the type. Repair it after that.",
          name,
          numbers.outgrownColumnNames());
      return comparison.result(name, false);
    }
    // A commit marks the rows as verified, even if another engine's changes left nothing to
    // repair.
    if (compared.writer().hasChanges() || (repairing && compared.writer().isChangedOutside())) {
      compared.state().commitTo(compared.writer(), snapshot.position());
    }
    return comparison.result(name, repairing);
  }
}

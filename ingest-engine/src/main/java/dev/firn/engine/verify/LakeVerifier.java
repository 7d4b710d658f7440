package dev.firn.engine.verify;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TableState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SharedLogCopy;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.ability.SupportsSnapshotExpiry;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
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
  private static final String NOT_COPIED = "it has not been copied yet";

  /** A table that can be compared. The writer only makes batches, unless it is to repair. */
  private record ComparedTable(
      LakeTable target,
      TableMapping mapping,
      TableState state,
      MergeWriter writer,
      InFlightKeys inFlight) {}

  private final PipelineContext context;
  private final Source source;
  private final PipelineSettings settings;
  private final boolean repairs;
  private final AtomicInteger keysInFlight = new AtomicInteger();
  private final List<ComparedTable> tables = new ArrayList<>();

  public LakeVerifier(PipelineContext context, boolean repairs) {
    this.context = context;
    this.source = context.source();
    this.settings = context.settings();
    this.repairs = repairs;
  }

  /** Compares every table, and reports each one's result as soon as it is known. */
  public void run(Consumer<VerifyResult> report) {
    boolean hasGap =
        LogGapDetector.findGapWhileRunning(source, source.logState(), lastCheckpoint()).isPresent()
            || source.logState().isEmpty();
    try (LogCopy log = hasGap ? null : copyLog()) {
      Optional<Checkpoint> checkpoint = lastCheckpoint();
      // The log does not reach back to a table that is waiting for a new copy.
      BiPredicate<String, SourcePosition> cutOff =
          (table, position) ->
              log != null
                  && !source.isAtOrAfter(position, log.start())
                  && checkpoint.filter(last -> last.isLive(table)).isEmpty();
      LakeTableResolver lakeTables = new LakeTableResolver(context.lake(), settings);
      HiddenColumns hidden = context.decideColumns(lakeTables, checkpoint);
      hidden.requireSameMaskKey(table -> false);
      for (SourceTable table : context.withoutHiddenValues(hidden.tables()).values()) {
        LakeTable target = lakeTables.find(table.name(), context.rule(table.name())).orElse(null);
        if (target == null) {
          report.accept(VerifyResult.notCompared(table.name().toString(), NOT_COPIED));
        } else {
          addIfComparable(table, target, hasGap, cutOff)
              .ifPresent(reason -> report.accept(VerifyResult.notCompared(target.name(), reason)));
        }
      }
      try (SourceSnapshot snapshot = source.openSnapshot()) {
        if (log != null) {
          collectInFlightKeys(log, snapshot);
        }
        tables.forEach(compared -> report.accept(compare(compared, snapshot)));
      }
    } catch (TableOutOfSyncException e) {
      throw new FirnException.OutsideFailure(
          "%s cannot be compared now, because %s. Run firn sync first."
              .formatted(e.table(), e.reason()));
    } finally {
      tables.forEach(compared -> compared.writer.close());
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
      boolean hasGap,
      BiPredicate<String, SourcePosition> cutOff) {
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
    boolean follows = !hasGap && state.status() == TableState.Status.LIVE;
    if (mapping.isEmpty() || (follows && table.diffSince(state.fingerprint()).changesRowLayout())) {
      return Optional.of(
          state.status() == TableState.Status.LIVE
              ? "a change to its definition is in flight"
              : "it is " + state.status().label() + ", and has another schema than its source");
    }
    SourcePosition position = target.position().orElseThrow();
    if (follows && cutOff.test(target.name(), position)) {
      return Optional.of("a new copy of it is in flight");
    }
    MergeWriter writer = context.openWriter(target.table(), RowRepair.keylessSpec(mapping.get()));
    tables.add(
        new ComparedTable(
            target,
            mapping.get(),
            state,
            writer,
            new InFlightKeys(
                SourceAndLakeReader.columns(mapping.get()), writer::newBatch, keysInFlight)));
    return Optional.empty();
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

  private VerifyResult compare(ComparedTable compared, SourceSnapshot snapshot) {
    String name = compared.target.name();
    SourceTable table = compared.mapping.source();
    if (compared.inFlight.isTruncated()) {
      return VerifyResult.notCompared(name, "a TRUNCATE is in flight");
    }
    TableRule rule = context.rule(table.name());
    boolean repairing =
        repairs
            && !rule.shared()
            && !rule.mergeRules().contains(TableRule.MergeRule.NULL_KEEPS_VALUE)
            && compared.state.status() == TableState.Status.LIVE;
    SourceAndLakeReader reader =
        new SourceAndLakeReader(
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
    SourceTable now = context.describeTables().get(table.name());
    if (now == null || !now.fingerprint().equals(table.fingerprint())) {
      return VerifyResult.notCompared(name, "its definition changed during the comparison");
    }
    if (SupportsSnapshotExpiry.hasExpired(snapshot)
        && comparison.result(name, false).differences() > 0) {
      return VerifyResult.notCompared(name, "the source did not keep its snapshot for long enough");
    }
    if (numbers.isOutgrown()) {
      context.storeDigits(numbers, compared.target);
      LOG.warn(
          "{} was not repaired, because the source has numbers that the type of {} cannot hold. Run"
              + " firn sync, which changes the type, and then repair it.",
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

package dev.firn.engine.verify;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TableState;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.MergeWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Chooses the tables that can be compared now, and reports why each of the others cannot. */
final class TableChooser implements AutoCloseable {
  private static final String NOT_COPIED = "it has not been copied yet";

  private final PipelineContext context;
  private final TableReports reports;
  private final List<ComparedTable> tables = new ArrayList<>();
  private final AtomicInteger keysInFlight = new AtomicInteger();

  TableChooser(PipelineContext context, TableReports reports) {
    this.context = context;
    this.reports = reports;
  }

  /** Takes a copy of the log, unless that has a gap. */
  List<ComparedTable> choose(@Nullable LogCopy log, Optional<Checkpoint> checkpoint) {
    LakeTableResolver lakeTables = new LakeTableResolver(context.lake(), context.settings());
    List<SourceTable> described = context.describeSource();
    for (SourceTable table : described) {
      if (!reports.isolate(
          table.name(),
          table.name().toString(),
          () -> lakeTables.find(table.name(), context.rule(table.name())))) {
        lakeTables.setAside(table.name());
      }
    }
    HiddenColumns hidden = context.decideColumns(described, lakeTables, checkpoint);
    hidden.requireSameMaskKey(table -> false);
    for (SourceTable table : context.withoutHiddenValues(hidden.tables()).values()) {
      if (reports.has(table.name())) {
        continue;
      }
      reports.isolate(
          table.name(),
          table.name().toString(),
          () -> {
            LakeTable target =
                lakeTables.find(table.name(), context.rule(table.name())).orElse(null);
            String name = target == null ? table.name().toString() : target.name();
            if (table.whyUnavailable().isPresent()) {
              FirnException failure = new FirnException.NeedsDecision(table.whyUnavailable().get());
              reports.add(table.name(), VerifyResult.unreadable(name, failure));
              return;
            }
            (target == null
                    ? Optional.of(NOT_COPIED)
                    : addIfComparable(table, target, log, checkpoint))
                .ifPresent(
                    reason -> reports.add(table.name(), VerifyResult.notCompared(name, reason)));
          });
    }
    return tables;
  }

  @Override
  public void close() {
    tables.forEach(compared -> compared.writer().close());
  }

  /** Adds a table to those to compare, or returns why it cannot be compared. */
  private Optional<String> addIfComparable(
      SourceTable table, LakeTable target, @Nullable LogCopy log, Optional<Checkpoint> checkpoint) {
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
            .anyMatch(position -> context.source().isAtOrAfter(position, log.start()));
  }
}

package dev.firn.engine.admin;

import dev.firn.catalog.Lake;
import dev.firn.engine.admin.PipelineStatus.Stored;
import dev.firn.engine.admin.PipelineStatus.TableStatus;
import dev.firn.engine.checkpoint.Absence;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.ParkedTables;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.hiding.HeldColumn;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableRegistry;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourcePosition;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.PropertyUtil;

/**
 * Reads the status of a pipeline's tables from the lake. The status page does so every second, so a
 * table for which the checkpoint has not changed is loaded again only every ten minutes.
 * Thread-safe.
 */
public final class TableStatusReader {

  private static final Duration MAX_AGE = Duration.ofMinutes(10);

  /**
   * @param entry the table in the checkpoint with which it was read
   * @param status empty if the pipeline no longer has the table
   */
  private record Reading(
      Optional<Checkpoint.TableEntry> entry, Optional<TableStatus> status, long nanos) {}

  private final Supplier<Lake> lakes;
  private final Map<String, Reading> settled = new HashMap<>();

  public TableStatusReader(Supplier<Lake> lakes) {
    this.lakes = lakes;
  }

  public synchronized Stored read(PipelineSettings settings) {
    if (settings.lake().exists()) {
      try (Lake lake = lakes.get()) {
        Optional<Table> checkpoints = CheckpointTable.table(lake, settings.name());
        // That table is created before any other.
        if (checkpoints.isPresent()) {
          return read(settings, lake, checkpoints.get());
        }
      }
    }
    return new Stored(Optional.empty(), List.of());
  }

  private Stored read(PipelineSettings settings, Lake lake, Table checkpoints) {
    long now = System.nanoTime();
    Optional<Checkpoint> last = CheckpointTable.read(checkpoints, settings.name());
    Map<String, Checkpoint.TableEntry> entries = new HashMap<>();
    for (Checkpoint.TableEntry entry : last.map(Checkpoint::tables).orElse(List.of())) {
      // That time moves for idle tables too, which need not be loaded for it.
      entries.put(entry.table(), entry.withCompleteThrough(Optional.empty()));
    }
    settled
        .entrySet()
        .removeIf(
            old ->
                now - old.getValue().nanos > MAX_AGE.toNanos()
                    || !old.getValue()
                        .entry
                        .equals(Optional.ofNullable(entries.get(old.getKey()))));
    Map<String, TableStatus> all = new TreeMap<>();
    settled.forEach(
        (name, old) -> old.status.ifPresent(status -> all.put(name, advance(status, last))));
    LakeTableResolver resolver =
        new LakeTableResolver(lake, settings, new TableRegistry(checkpoints, false));
    ParkedTables.setAside(resolver, last);
    for (LakeTable table : resolver.pipelineTables(id -> !settled.containsKey(id.toString()))) {
      Optional<Checkpoint.TableEntry> entry = Optional.ofNullable(entries.get(table.name()));
      Optional<TableStatus> status = tableStatus(table, settings, last, entry);
      status.ifPresent(read -> all.put(table.name(), read));
      if (status.isEmpty() || entry.filter(listed -> describes(listed, table)).isPresent()) {
        settled.put(table.name(), new Reading(entry, status, now));
      }
    }
    entries.values().stream()
        .flatMap(entry -> statusWithoutTable(entry).stream())
        .forEach(status -> all.putIfAbsent(status.name(), status));
    return new Stored(last, List.copyOf(all.values()));
  }

  /** Whether the table's next change will show as a change of this entry. */
  private static boolean describes(Checkpoint.TableEntry entry, LakeTable table) {
    return entry.absence().isEmpty()
        && entry.status() == table.state().status()
        && entry.snapshotId().equals(table.snapshotId());
  }

  /** A live table that has not changed is as far as the checkpoint. */
  private static TableStatus advance(TableStatus old, Optional<Checkpoint> checkpoint) {
    return old.status() != TableState.Status.LIVE
        ? old
        : new TableStatus(
            old.name(),
            old.source(),
            old.status(),
            old.reason(),
            checkpoint.map(last -> last.position().text()),
            old.rows(),
            old.committedAt(),
            old.schemaChanges(),
            old.heldColumns());
  }

  /** All that is known of a parked table which the lake lacks, or cannot load. */
  private static Optional<TableStatus> statusWithoutTable(Checkpoint.TableEntry entry) {
    return entry
        .absence()
        .filter(unused -> entry.status() == TableState.Status.PARKED)
        .map(
            absence ->
                new TableStatus(
                    entry.table(),
                    absence.shownSource(entry.table()),
                    entry.status(),
                    absence.reason(),
                    absence.position().map(SourcePosition::text),
                    0,
                    Optional.empty(),
                    List.of(),
                    List.of()));
  }

  /** A table does not store that it waits, or is parked for a cause that may pass. */
  private static TableState stateOf(LakeTable target, Checkpoint.TableEntry entry) {
    TableState stored = target.state();
    String reason = entry.absence().map(Absence::reason).orElse("");
    return reason.isEmpty() || stored.status() == TableState.Status.PARKED
        ? stored
        : stored.with(entry.status(), reason);
  }

  private static Optional<TableStatus> tableStatus(
      LakeTable target,
      PipelineSettings settings,
      Optional<Checkpoint> checkpoint,
      Optional<Checkpoint.TableEntry> entry) {
    Table table = target.table();
    if (entry.isEmpty() && settings.ruleFor(target.source()).isEmpty()) {
      return Optional.empty();
    }
    TableState state = entry.map(listed -> stateOf(target, listed)).orElseGet(target::state);
    Optional<Snapshot> snapshot = Optional.ofNullable(table.currentSnapshot());
    OptionalLong snapshotId = snapshot.stream().mapToLong(Snapshot::snapshotId).findAny();
    // An idle table does not commit, so the checkpoint says how far it is known to be up to date.
    boolean coveredByCheckpoint =
        entry.isPresent()
            && entry.get().status() == TableState.Status.LIVE
            && entry.get().snapshotId().equals(snapshotId);
    Optional<SourcePosition> position =
        coveredByCheckpoint ? checkpoint.map(Checkpoint::position) : target.position();
    Map<String, String> summary = snapshot.map(Snapshot::summary).orElse(Map.of());
    return Optional.of(
        new TableStatus(
            target.name(),
            target.source(),
            state.status(),
            state.reason(),
            position.map(SourcePosition::text),
            PropertyUtil.propertyAsLong(summary, SnapshotSummary.TOTAL_RECORDS_PROP, 0)
                - PropertyUtil.propertyAsLong(summary, SnapshotSummary.TOTAL_POS_DELETES_PROP, 0),
            Stream.of(
                    snapshot.map(current -> Instant.ofEpochMilli(current.timestampMillis())),
                    entry.flatMap(Checkpoint.TableEntry::copiedAt))
                .flatMap(Optional::stream)
                .max(Comparator.naturalOrder()),
            SchemaChange.of(table),
            state.status() == TableState.Status.DROPPED
                ? List.of()
                : HeldColumn.of(table, settings.name())));
  }
}

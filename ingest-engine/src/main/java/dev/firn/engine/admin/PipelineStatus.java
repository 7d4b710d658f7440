package dev.firn.engine.admin;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.checkpoint.Absence;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.hiding.HeldColumn;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.util.Comparator;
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
 * Where a pipeline stands. Reading it changes nothing, and works beside a running command.
 *
 * @param lagBytes how much log there is to read, if the source could be asked
 * @param retainedBytes how much the source keeps for the pipeline
 * @param problems what is wrong beyond single tables, each with its remedy
 */
public record PipelineStatus(
    String pipeline,
    Health health,
    Optional<Checkpoint> checkpoint,
    OptionalLong lagBytes,
    OptionalLong retainedBytes,
    List<String> problems,
    List<TableStatus> tables) {

  /** The pipeline's most serious condition. The constants go from the least to the most serious. */
  public enum Health {
    OK,
    NOT_STARTED,
    SOURCE_UNREACHABLE,
    TABLES_PARKED,
    GAP
  }

  /**
   * One table.
   *
   * @param position empty until the table has been copied
   * @param rows its live rows, as its snapshot's summary counts them
   * @param committedAt the time of its snapshot, or of a later copy that found nothing to change
   */
  public record TableStatus(
      String name,
      TableName source,
      TableState.Status status,
      String reason,
      Optional<String> position,
      long rows,
      Optional<Instant> committedAt,
      List<SchemaChange> schemaChanges,
      List<HeldColumn> heldColumns) {}

  /** What the lake alone tells. */
  public record Stored(Optional<Checkpoint> checkpoint, List<TableStatus> tables) {}

  public static PipelineStatus read(
      PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    return readWithSource(settings, sources, () -> readStored(settings, lakes, true));
  }

  /** The status without the tables, which take long to load if there are many. */
  public static PipelineStatus readLog(
      PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    return readWithSource(settings, sources, () -> readStored(settings, lakes, false));
  }

  public static Stored readStored(
      PipelineSettings settings, Supplier<Lake> lakes, boolean withTables) {
    if (!settings.lake().exists()) {
      return new Stored(Optional.empty(), List.of());
    }
    try (Lake lake = lakes.get()) {
      Optional<Checkpoint> last = CheckpointTable.last(lake, settings.name());
      List<LakeTable> tables =
          withTables ? new LakeTableResolver(lake, settings).pipelineTables() : List.of();
      Map<String, TableStatus> all = new TreeMap<>();
      for (LakeTable table : tables) {
        tableStatus(table, settings, last).ifPresent(status -> all.put(status.name, status));
      }
      if (withTables) {
        last.stream()
            .flatMap(checkpoint -> checkpoint.tables().stream())
            .flatMap(entry -> statusWithoutTable(entry).stream())
            .forEach(status -> all.putIfAbsent(status.name, status));
      }
      return new Stored(last, List.copyOf(all.values()));
    }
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
                    absence.source(),
                    entry.status(),
                    absence.reason(),
                    absence.position().map(SourcePosition::text),
                    0,
                    Optional.empty(),
                    List.of(),
                    List.of()));
  }

  private static PipelineStatus readWithSource(
      PipelineSettings settings, Supplier<Source> sources, Supplier<Stored> lake) {
    Stored stored = null;
    boolean inLake = false;
    try (Source source = sources.get()) {
      Optional<Source.LogState> before = source.logState();
      inLake = true;
      stored = lake.get();
      inLake = false;
      Optional<Checkpoint> checkpoint = stored.checkpoint;
      Optional<String> gap =
          LogGapDetector.findGapWhileRunning(source, before, checkpoint)
              .map(cause -> LogGapDetector.describeGap(source, cause, checkpoint.orElseThrow()));
      Health usual = checkpoint.isEmpty() ? Health.NOT_STARTED : Health.OK;
      return new PipelineStatus(
          settings.name(),
          gap.isPresent() ? Health.GAP : worstOf(usual, stored),
          checkpoint,
          before.stream().mapToLong(Source.LogState::bytes).filter(bytes -> bytes >= 0).findAny(),
          source instanceof SupportsLogRetention retention
              ? retention.retainedBytes()
              : OptionalLong.empty(),
          gap.stream().toList(),
          stored.tables);
    } catch (FirnException.OutsideFailure e) {
      if (inLake) {
        throw e;
      }
      // The source may also fail after it has let Firn in. The lake can be reported all the same.
      stored = stored == null ? lake.get() : stored;
      return new PipelineStatus(
          settings.name(),
          worstOf(Health.SOURCE_UNREACHABLE, stored),
          stored.checkpoint,
          OptionalLong.empty(),
          OptionalLong.empty(),
          List.of(String.valueOf(e.getMessage())),
          stored.tables);
    }
  }

  private static Health worstOf(Health health, Stored stored) {
    return stored.tables.stream().anyMatch(table -> table.status == TableState.Status.PARKED)
        ? Health.TABLES_PARKED
        : health;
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
      LakeTable target, PipelineSettings settings, Optional<Checkpoint> checkpoint) {
    Table table = target.table();
    Optional<Checkpoint.TableEntry> entry =
        checkpoint.flatMap(
            last -> last.tables().stream().filter(e -> e.table().equals(target.name())).findAny());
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

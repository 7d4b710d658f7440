package dev.firn.engine.admin;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.hiding.HeldColumn;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.service.ServiceReport;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;
import java.util.stream.Stream;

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
    /** The service fails, gets no further or is silent. */
    STALLED,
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
    PipelineStatus status =
        readWithSource(settings, sources, () -> new TableStatusReader(lakes).read(settings));
    // The service would only repeat the gap.
    return status.health == Health.GAP
        ? status
        : ServiceReport.findStall(settings, lakes, status.checkpoint.map(Checkpoint::time))
            .map(status::withStall)
            .orElse(status);
  }

  /** The status without the tables, which take long to load if there are many. */
  public static PipelineStatus readLog(
      PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    return readWithSource(
        settings, sources, () -> new Stored(CheckpointTable.last(settings, lakes), List.of()));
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

  private PipelineStatus withStall(String problem) {
    return new PipelineStatus(
        pipeline,
        health.compareTo(Health.STALLED) < 0 ? Health.STALLED : health,
        checkpoint,
        lagBytes,
        retainedBytes,
        Stream.concat(problems.stream(), Stream.of(problem)).toList(),
        tables);
  }

  private static Health worstOf(Health health, Stored stored) {
    return stored.tables.stream().anyMatch(table -> table.status == TableState.Status.PARKED)
        ? Health.TABLES_PARKED
        : health;
  }
}

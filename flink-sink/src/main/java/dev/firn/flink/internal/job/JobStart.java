package dev.firn.flink.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.source.Source;
import dev.firn.source.table.TableName;
import java.io.Serializable;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/**
 * The lake's checkpoint from which a Flink job starts.
 *
 * @param lake tells this lake from another with a pipeline of the same name
 * @param unwritten tables that the lake lacks, and whose earlier events the log no longer has
 */
public record JobStart(String lake, String position, Set<TableName> unwritten)
    implements Serializable {
  /**
   * Makes the first checkpoint if there is none, and makes sure that no table needs events from
   * before the last.
   */
  public static JobStart of(PipelineSettings settings) {
    PipelineContext.requireArrowAccess();
    try (Source source =
            settings.connect(() -> SourceStateReader.read(settings, settings.lake()::open));
        BufferAllocator allocator = new RootAllocator(PipelineContext.MAX_OFF_HEAP_BYTES)) {
      source.lock();
      Optional<Source.LogState> log = source.logState();
      try (Lake lake = settings.lake().open();
          CheckpointTable checkpoints = CheckpointTable.open(settings, lake, allocator)) {
        Set<TableName> unwritten = Set.of();
        LakeTableResolver resolver = checkpoints.newResolver();
        List<LakeTable> tables = resolver.pipelineTables();
        if (checkpoints.last().isEmpty()) {
          resolver.register(List.of(), List.of());
          checkpoints.write(source, source.restartLog().position(), List.of(), Optional.empty());
        } else {
          unwritten = requireReady(settings, tables, source, log, checkpoints.last().get());
        }
        return new JobStart(
            checkpoints.lakeId(), checkpoints.last().orElseThrow().position().text(), unwritten);
      }
    } catch (RuntimeException e) {
      throw Failures.translateLakeFailure("The lake in " + settings.lake(), e);
    }
  }

  /** For a table that has to be replayed. */
  static FirnException replayNeededError(TableName table) {
    return new FirnException.NeedsDecision(
        "The pipeline has passed events of %s that the lake does not have, and a job cannot go back for them. Nothing was changed. First run: firn sync"
            .formatted(table));
  }

  /** Returns the unwritten tables. */
  private static Set<TableName> requireReady(
      PipelineSettings settings,
      List<LakeTable> tables,
      Source source,
      Optional<Source.LogState> log,
      Checkpoint last) {
    Optional<String> gap = LogGapDetector.findGap(source, log, last);
    if (gap.isPresent()) {
      throw new FirnException.NeedsDecision(LogGapDetector.describeGap(source, gap.get(), last));
    }
    Set<TableName> unwritten =
        new HashSet<>(EventCheckpointNote.fromJson(last.note().text()).seenTables());
    unwritten.removeIf(table -> settings.ruleFor(table).isEmpty());
    Set<TableName> behind =
        new HashSet<>(
            source.isAtOrAfter(log.orElseThrow().start(), last.position()) ? Set.of() : unwritten);
    // These have missed events, whether or not the log still has them.
    last.tables().stream()
        .flatMap(entry -> entry.absence().stream())
        .flatMap(absence -> absence.source().stream())
        .filter(table -> settings.ruleFor(table).isPresent())
        .forEach(behind::add);
    for (LakeTable table : tables) {
      // One whose rule was taken out for a time has missed events too, and is in no checkpoint.
      if (unwritten.remove(table.source())) {
        behind.add(table.source());
      }
      if (table.state().status() == Status.PARKED
          || Stream.concat(table.position().stream(), last.positionOf(table.name()).stream())
              .anyMatch(known -> source.isAtOrAfter(known, last.position()))) {
        behind.remove(table.source());
      }
    }
    if (!behind.isEmpty()) {
      TableName table = behind.iterator().next();
      throw last.absenceOf(table.toString())
          .filter(absence -> !absence.inLake() && !absence.reason().isEmpty())
          .<FirnException>map(
              absence ->
                  new FirnException.NeedsDecision(
                      "%s is parked, and a job cannot go back for its events. Nothing was changed. First have firn sync end without it parked. %s"
                          .formatted(table, absence.reason())))
          .orElseGet(() -> replayNeededError(table));
    }
    return Set.copyOf(unwritten);
  }
}

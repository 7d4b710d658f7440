package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.events.Note;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.TableName;
import java.io.Serializable;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/**
 * Where a job starts that reads a pipeline's events in place of the engine.
 *
 * @param lake tells this lake from another with a pipeline of the same name
 * @param unwritten tables that the lake lacks, and whose passed events the log no longer has
 */
public record JobStart(String lake, String position, Set<TableName> unwritten)
    implements Serializable {
  /**
   * Makes the first checkpoint if there is none, and makes sure that no table needs events from
   * before the last.
   */
  public static JobStart of(PipelineSettings settings) {
    Resources.requireArrow();
    try (Source source = settings.connect(() -> Memories.read(settings, settings.lake()::open));
        BufferAllocator allocator = new RootAllocator(Resources.OFF_HEAP_BYTES)) {
      source.lock();
      Optional<Source.LogState> log = source.log();
      try (Lake lake = settings.lake().open();
          Checkpoints checkpoints = Checkpoints.open(settings, lake, allocator)) {
        Set<TableName> unwritten = Set.of();
        if (checkpoints.last().isEmpty()) {
          checkpoints.write(source, source.restartLog().position(), List.of(), Optional.empty());
        } else {
          unwritten = requireReady(settings, lake, source, log, checkpoints.last().get());
        }
        return new JobStart(
            checkpoints.identity(), checkpoints.last().orElseThrow().position().text(), unwritten);
      }
    } catch (RuntimeException e) {
      throw Failures.ofLake("The lake in " + settings.lake(), e);
    }
  }

  /** For a table that has to be replayed. */
  public static FirnException behind(TableName table) {
    return new FirnException.NeedsDecision(
        "The pipeline has passed events of %s that the lake does not have, and a job cannot go back for them. Nothing was changed. First run: firn sync"
            .formatted(table));
  }

  /** Returns the unwritten tables. */
  private static Set<TableName> requireReady(
      PipelineSettings settings,
      Lake lake,
      Source source,
      Optional<Source.LogState> log,
      Checkpoint last) {
    Optional<String> gap = LogCheck.gap(source, log, last);
    if (gap.isPresent()) {
      throw new FirnException.NeedsDecision(LogCheck.explain(source, gap.get(), last));
    }
    Set<TableName> unwritten = new HashSet<>(Note.fromJson(last.note().text()).met());
    unwritten.removeIf(table -> settings.ruleFor(table).isEmpty());
    Set<TableName> behind =
        new HashSet<>(
            source.covers(log.orElseThrow().start(), last.position()) ? Set.of() : unwritten);
    for (LakeTable table : new LakeTables(lake, settings).ofPipeline()) {
      unwritten.remove(table.source());
      if (last.isLive(table.name())
          || TableState.of(table.table(), settings.name()).status() == TableState.Status.PARKED
          || Bookmark.read(table.table().properties(), settings.name())
              .filter(
                  bookmark ->
                      source.covers(new SourcePosition(bookmark.position()), last.position()))
              .isPresent()) {
        behind.remove(table.source());
      }
    }
    if (!behind.isEmpty()) {
      throw behind(behind.iterator().next());
    }
    return Set.copyOf(unwritten);
  }
}

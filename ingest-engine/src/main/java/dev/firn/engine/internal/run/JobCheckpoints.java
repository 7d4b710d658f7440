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
import dev.firn.engine.internal.source.TableName;
import java.time.Instant;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** A pipeline's checkpoints, for a job that reads its events in place of the engine. */
public final class JobCheckpoints implements AutoCloseable {
  /**
   * Where a job starts.
   *
   * @param lake tells this lake from another with a pipeline of the same name
   */
  public record Start(String lake, String position) {}

  private final Checkpoints checkpoints;

  /** Takes a pipeline that has had {@link #begin}. */
  public JobCheckpoints(PipelineSettings settings, Lake lake, BufferAllocator allocator) {
    this.checkpoints = Checkpoints.open(settings, lake, allocator);
  }

  /**
   * Makes the first checkpoint if there is none, and makes sure that no table needs events from
   * before the last.
   */
  public static Start begin(PipelineSettings settings) {
    Resources.requireArrow();
    try (Source source =
            settings
                .source()
                .connect(settings, () -> Memories.read(settings, settings.lake()::open));
        BufferAllocator allocator = new RootAllocator(Resources.OFF_HEAP_BYTES)) {
      source.lock();
      Optional<Source.LogState> log = source.log();
      try (Lake lake = settings.lake().open();
          Checkpoints checkpoints = Checkpoints.open(settings, lake, allocator)) {
        if (checkpoints.last().isEmpty()) {
          checkpoints.write(source, source.restartLog().position(), List.of(), Optional.empty());
        } else {
          requireReady(settings, lake, source, log, checkpoints.last().get());
        }
        return new Start(checkpoints.identity(), checkpoints.last().orElseThrow().position());
      }
    } catch (RuntimeException e) {
      throw Failures.ofLake("The lake in " + settings.lake(), e);
    }
  }

  /** The position of the last checkpoint. */
  public static String position(PipelineSettings settings, Lake lake) {
    return Checkpoints.last(lake, settings.name()).orElseThrow().position();
  }

  public Checkpoint last() {
    return checkpoints.last().orElseThrow();
  }

  /** The snapshot that the last checkpoint has for a table, if it has one. */
  public Set<Long> snapshotOf(String table) {
    return checkpoints.snapshotOf(table);
  }

  /**
   * Stores a checkpoint, unless it says what the last one does.
   *
   * @param met the tables of which the job has passed events
   */
  public void write(String position, Collection<Checkpoint.Entry> tables, Set<TableName> met) {
    checkpoints.writeIfNew(
        new Checkpoint(
            position,
            Instant.now(),
            List.copyOf(tables),
            "",
            Optional.empty(),
            Note.fromJson(last().note()).meeting(met).toJson()));
  }

  @Override
  public void close() {
    checkpoints.close();
  }

  private static void requireReady(
      PipelineSettings settings,
      Lake lake,
      Source source,
      Optional<Source.LogState> log,
      Checkpoint last) {
    Optional<String> gap = LogCheck.gap(source, log, last);
    if (gap.isPresent()) {
      throw new FirnException.NeedsDecision(LogCheck.explain(source, gap.get(), last));
    }
    Set<TableName> behind =
        Note.fromJson(last.note()).met().stream()
            .filter(
                table ->
                    settings.ruleFor(table).isPresent()
                        && !source.covers(log.orElseThrow().start(), last.position()))
            .collect(Collectors.toCollection(HashSet::new));
    for (LakeTable table : new LakeTables(lake, settings).ofPipeline()) {
      if (last.isLive(table.name())
          || TableState.of(table.table(), settings.name()).status() == TableState.Status.PARKED
          || Bookmark.read(table.table().properties(), settings.name())
              .filter(bookmark -> source.covers(bookmark.position(), last.position()))
              .isPresent()) {
        behind.remove(table.source());
      }
    }
    if (!behind.isEmpty()) {
      throw new FirnException.NeedsDecision(
          "The pipeline has passed events of %s that the lake does not have, and a job cannot go back for them. Nothing was changed. First run: firn sync"
              .formatted(behind.iterator().next()));
    }
  }
}

package dev.firn.flink.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.catalog.internal.Concurrently;
import dev.firn.engine.internal.events.EventSettings;
import dev.firn.engine.internal.events.Positions;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.run.Checkpoint;
import dev.firn.engine.internal.run.JobCheckpoints;
import dev.firn.engine.internal.settings.DeadLetterTable;
import dev.firn.engine.internal.source.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.api.connector.sink2.Committer;
import org.jspecify.annotations.Nullable;

/**
 * Commits each cut: to its tables, and then to the pipeline's checkpoint, from which {@code firn
 * sync} or another job can go on. Flink makes one for each writer, but all cuts go to the first.
 */
final class CutCommitter implements Committer<Cut> {
  private final Workplace place;
  private final long restoredCheckpoint;
  private final Sweeper sweeper;
  private final Map<TableName, TableCommitter> tables = new HashMap<>();

  /**
   * How far any table had come before this job. Until the job is there too, the tables are no one
   * cut.
   */
  private final Offsets furthest = Offsets.parse("");

  private @Nullable JobCheckpoints checkpoints;
  private @Nullable CompactionGuard compaction;
  private boolean started;

  CutCommitter(JobPlan plan, long restoredCheckpoint) {
    this.place = new Workplace(plan);
    this.restoredCheckpoint = restoredCheckpoint;
    this.sweeper = new Sweeper(place.settings().maintenance());
  }

  /** The position of a cut, or where it is further that of some offsets. */
  static String position(Workplace place, Cut cut, Offsets atLeast) {
    return Positions.of(
        place.plan().generation(),
        place.hasOffsets()
            ? Offsets.parse(cut.progress().offsets()).passAll(atLeast).toString()
            : cut.job() + ":" + cut.checkpoint());
  }

  @Override
  public void commit(Collection<CommitRequest<Cut>> requests) {
    requests.forEach(request -> place.failing(() -> commit(request.getCommittable())));
  }

  @Override
  public void close() {
    try (place;
        JobCheckpoints unused = checkpoints;
        CompactionGuard unusedGuard = compaction;
        sweeper) {
      tables.values().forEach(TableCommitter::close);
    }
  }

  private void commit(Cut cut) {
    if (!cut.history().equals(place.plan().history())) {
      throw new FirnException.NeedsDecision(
          "The savepoint is of another lake, or from before a gap was accepted in this one. Nothing"
              + " was committed. Start the job without it.");
    }
    if (!started) {
      start();
    }
    if (compaction != null) {
      compaction.check();
    }
    Map<TableName, List<Cut.Part>> parts =
        cut.parts().stream().collect(Collectors.groupingBy(Cut.Part::table));

    parts.keySet().stream()
        .filter(name -> !track(name))
        .findAny()
        .ifPresent(
            name -> {
              throw new FirnException.NeedsDecision(
                  "The job has changes to %s, but the lake no longer has that table, or no rule under tables matches it. Put it back, or start the job without its checkpoint or savepoint."
                      .formatted(name));
            });
    boolean restored = cut.checkpoint() <= restoredCheckpoint;
    Consumer<TableName> commit =
        name ->
            requireNonNull(tables.get(name)).commit(cut, requireNonNull(parts.get(name)), restored);
    // A table that has passed a bad event never meets it again, so the dead letters go first.
    TableName letters = DeadLetterTable.name(place.settings().name());
    parts.keySet().stream().filter(letters::equals).forEach(commit);
    Concurrently.forEach(
        parts.keySet().stream().filter(name -> !name.equals(letters)).toList(),
        Concurrently.COMMITS,
        commit);
    checkpoint(cut);
    if (!restored) {
      sweeper.sweepIfDue(tables.values(), requireNonNull(checkpoints));
    }
  }

  private void start() {
    for (LakeTable table : new LakeTables(place.lake(), place.settings()).ofPipeline()) {
      Optional<Bookmark> bookmark =
          Bookmark.read(table.table().properties(), place.settings().name());
      if (bookmark.isPresent() && place.settings().ruleFor(table.source()).isPresent()) {
        tables.put(table.source(), new TableCommitter(place, table));
        place
            .plan()
            .offsetsOf(bookmark.get().position())
            .entries()
            .filter(entry -> isRead(entry.topic()))
            .forEach(furthest::pass);
      }
    }
    compaction = place.hasOffsets() ? new CompactionGuard(place) : null;
    started = true;
  }

  private boolean isRead(Offsets.Topic topic) {
    return place.settings().source() instanceof EventSettings events
        && events.kafka().orElseThrow().wanted().test(topic.name());
  }

  /** Returns whether the table is one of the pipeline's. */
  private boolean track(TableName name) {
    if (!tables.containsKey(name)) {
      place
          .settings()
          .ruleFor(name)
          .flatMap(rule -> new LakeTables(place.lake(), place.settings()).find(name, rule))
          .ifPresent(table -> tables.put(name, new TableCommitter(place, table)));
    }
    return tables.containsKey(name);
  }

  private void checkpoint(Cut cut) {
    cut.progress().met().forEach(this::track);
    cut.progress().parked().stream()
        .flatMap(name -> Stream.ofNullable(tables.get(name)))
        .filter(table -> table.entry().status() != TableState.Status.PARKED)
        .forEach(TableCommitter::look);
    Offsets reached = Offsets.parse(cut.progress().offsets());
    List<Checkpoint.Entry> entries = tables.values().stream().map(TableCommitter::entry).toList();
    place.racing(
        () -> {
          JobCheckpoints stored =
              checkpoints != null
                  ? checkpoints
                  : new JobCheckpoints(place.settings(), place.lake(), place.allocator());
          checkpoints = null;
          try {
            if (reached.covers(furthest)
                && reached.covers(place.plan().offsetsOf(stored.last().position().text()))
                && (place.hasOffsets() || !cut.parts().isEmpty())) {
              String position = position(place, cut, reached);
              stored.write(
                  position,
                  entries,
                  cut.progress().met(),
                  Optional.ofNullable(compaction).map(guard -> guard.noteAt(position)));
            }
          } catch (RuntimeException e) {
            stored.close();
            throw e;
          }
          checkpoints = stored;
          return true;
        });
  }
}

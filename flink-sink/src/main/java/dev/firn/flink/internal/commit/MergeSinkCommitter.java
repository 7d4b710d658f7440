package dev.firn.flink.internal.commit;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableState;
import dev.firn.events.EventSettings;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.JobCheckpoints;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.state.Committable;
import dev.firn.kafka.KafkaSettings;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.table.TableName;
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
public final class MergeSinkCommitter implements Committer<Committable> {
  private final SubtaskContext context;
  private final long restoredCheckpoint;
  private final JobSnapshotExpiry expiry;
  private final Map<TableName, JobTableCommitter> tables = new HashMap<>();

  /**
   * How far any table had come before this job. Until the job is there too, the tables are no one
   * cut.
   */
  private final TopicOffsets furthest = TopicOffsets.parse("");

  private @Nullable JobCheckpoints checkpoints;
  private @Nullable TopicCompactionGuard compactionGuard;
  private boolean started;

  public MergeSinkCommitter(JobPlan plan, long restoredCheckpoint) {
    this.context = new SubtaskContext(plan);
    this.restoredCheckpoint = restoredCheckpoint;
    this.expiry = new JobSnapshotExpiry(context.settings().maintenance());
  }

  /** The position of a cut, or where it is further that of some offsets. */
  static String position(SubtaskContext place, Committable cut, TopicOffsets atLeast) {
    return EventPositions.of(
        place.plan().generation(),
        place.hasOffsets()
            ? TopicOffsets.parse(cut.progress().offsets()).advanceTo(atLeast).toString()
            : cut.jobId() + ":" + cut.checkpoint());
  }

  @Override
  public void commit(Collection<CommitRequest<Committable>> requests) {
    requests.forEach(
        request -> context.failJobOnFatalError(() -> commit(request.getCommittable())));
  }

  @Override
  public void close() {
    try (context;
        JobCheckpoints unused = checkpoints;
        TopicCompactionGuard unusedGuard = compactionGuard;
        expiry) {
      tables.values().forEach(JobTableCommitter::close);
    }
  }

  private void commit(Committable cut) {
    if (!cut.historyId().equals(context.plan().historyId())) {
      throw new FirnException.NeedsDecision(
          "The savepoint is of another lake, or from before a gap was accepted in this one. Nothing"
              + " was committed. Start the job without it.");
    }
    if (!started) {
      start();
    }
    if (compactionGuard != null) {
      compactionGuard.check();
    }
    Map<TableName, List<Committable.TablePart>> parts =
        cut.parts().stream().collect(Collectors.groupingBy(Committable.TablePart::table));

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
    TableName letters = DeadLetterNaming.name(context.settings().name());
    parts.keySet().stream().filter(letters::equals).forEach(commit);
    ParallelTasks.forEach(
        parts.keySet().stream().filter(name -> !name.equals(letters)).toList(),
        ParallelTasks.COMMIT_THREADS,
        commit);
    writeLakeCheckpoint(cut);
    if (!restored) {
      expiry.expireIfDue(tables.values(), requireNonNull(checkpoints));
    }
  }

  private void start() {
    for (LakeTable table :
        new LakeTableResolver(context.lake(), context.settings()).pipelineTables()) {
      Optional<CommittedPosition> bookmark =
          CommittedPosition.read(table.table().properties(), context.settings().name());
      if (bookmark.isPresent() && context.settings().ruleFor(table.source()).isPresent()) {
        tables.put(table.source(), new JobTableCommitter(context, table));
        context
            .plan()
            .offsetsOf(bookmark.get().position())
            .entries()
            .filter(entry -> isRead(entry.topic()))
            .forEach(furthest::advancePast);
      }
    }
    compactionGuard = context.hasOffsets() ? new TopicCompactionGuard(context) : null;
    started = true;
  }

  private boolean isRead(TopicOffsets.Topic topic) {
    return context.settings().source() instanceof EventSettings events
        && events.log() instanceof KafkaSettings kafka
        && kafka.wanted().test(topic.name());
  }

  /** Returns whether the table is one of the pipeline's. */
  private boolean track(TableName name) {
    if (!tables.containsKey(name)) {
      context
          .settings()
          .ruleFor(name)
          .flatMap(
              rule -> new LakeTableResolver(context.lake(), context.settings()).find(name, rule))
          .ifPresent(table -> tables.put(name, new JobTableCommitter(context, table)));
    }
    return tables.containsKey(name);
  }

  private void writeLakeCheckpoint(Committable cut) {
    cut.progress().seenTables().forEach(this::track);
    cut.progress().parkedTables().stream()
        .flatMap(name -> Stream.ofNullable(tables.get(name)))
        .filter(table -> table.entry().status() != TableState.Status.PARKED)
        .forEach(JobTableCommitter::reload);
    TopicOffsets reached = TopicOffsets.parse(cut.progress().offsets());
    List<Checkpoint.TableEntry> entries =
        tables.values().stream().map(JobTableCommitter::entry).toList();
    context.retryOnConflict(
        () -> {
          JobCheckpoints stored =
              checkpoints != null
                  ? checkpoints
                  : new JobCheckpoints(context.settings(), context.lake(), context.allocator());
          checkpoints = null;
          try {
            if (reached.covers(furthest)
                && reached.covers(context.plan().offsetsOf(stored.last().position().text()))
                && (context.hasOffsets() || !cut.parts().isEmpty())) {
              String position = position(context, cut, reached);
              stored.write(
                  position,
                  entries,
                  cut.progress().seenTables(),
                  Optional.ofNullable(compactionGuard).map(guard -> guard.noteAt(position)));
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

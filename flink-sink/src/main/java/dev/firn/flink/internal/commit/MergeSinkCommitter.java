package dev.firn.flink.internal.commit;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.events.EventSettings;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.log.TopicOffsets.Topic;
import dev.firn.flink.internal.job.JobCheckpoints;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.Committable.TablePart;
import dev.firn.kafka.KafkaSettings;
import dev.firn.source.SourcePosition;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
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
 * Commits each {@link Committable} to its tables, and then writes the pipeline's checkpoint in the
 * lake, from which {@code firn sync} or another job can continue. Flink makes one committer for
 * each writer, but only the first receives anything.
 */
public final class MergeSinkCommitter implements Committer<Committable> {
  private final SubtaskContext context;
  private final long restoredCheckpoint;
  private final JobSnapshotExpiry expiry;
  private final Map<TableName, JobTableCommitter> tables = new HashMap<>();

  /**
   * The furthest offsets that any table had before this job. Until the job has reached them, the
   * tables are at different positions, so no checkpoint is written in the lake.
   */
  private final TopicOffsets furthest = TopicOffsets.parse("");

  private @Nullable JobCheckpoints checkpoints;
  private @Nullable TopicCompactionGuard compactionGuard;
  private boolean started;
  private volatile long parkedTableCount;

  public MergeSinkCommitter(JobPlan plan, long restoredCheckpoint) {
    this.context = new SubtaskContext(plan);
    this.restoredCheckpoint = restoredCheckpoint;
    this.expiry = new JobSnapshotExpiry(context.settings().maintenance());
  }

  /** The position of a committable. Each partition's offset is at least the one given. */
  static String position(SubtaskContext context, Committable committable, TopicOffsets atLeast) {
    return EventPositions.of(
        context.plan().generation(),
        context.hasOffsets()
            ? TopicOffsets.parse(committable.progress().offsets()).advanceTo(atLeast).toString()
            : committable.jobId() + ":" + committable.checkpoint());
  }

  /** As of the last commit. Any thread may ask. */
  public long parkedTableCount() {
    return parkedTableCount;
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

  private void commit(Committable committable) {
    if (!committable.historyId().equals(context.plan().historyId())) {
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
    Map<TableName, List<TablePart>> parts =
        committable.parts().stream().collect(Collectors.groupingBy(TablePart::table));

    for (TableName name : parts.keySet()) {
      if (!track(name)) {
        throw new FirnException.NeedsDecision(
            "The job has changes to %s, but the lake no longer has that table, or no rule under tables matches it. Put it back, or start the job without its checkpoint or savepoint."
                .formatted(name));
      }
    }
    boolean restored = committable.checkpoint() <= restoredCheckpoint;
    Consumer<TableName> commit =
        name ->
            requireNonNull(tables.get(name))
                .commit(committable, requireNonNull(parts.get(name)), restored);
    // The dead-letter table commits first. Otherwise a crash could leave a table past a bad event
    // that was never recorded.
    TableName deadLetters = DeadLetterNaming.name(context.pipeline());
    List<TableName> others = new ArrayList<>(parts.keySet());
    if (others.remove(deadLetters)) {
      commit.accept(deadLetters);
    }
    Overlap.forEachTable(others, commit);
    writeLakeCheckpoint(committable);
    if (!restored) {
      expiry.expireIfDue(tables.values(), requireNonNull(checkpoints));
    }
  }

  private void start() {
    for (LakeTable table : context.tables().pipelineTables()) {
      Optional<SourcePosition> committed = table.position();
      if (committed.isPresent() && context.settings().ruleFor(table.source()).isPresent()) {
        tables.put(table.source(), new JobTableCommitter(context, table));
        TopicOffsets offsets = context.plan().offsetsOf(committed.get().text());
        offsets.entries().filter(entry -> isRead(entry.topic())).forEach(furthest::advancePast);
      }
    }
    compactionGuard = context.hasOffsets() ? new TopicCompactionGuard(context) : null;
    started = true;
  }

  private boolean isRead(Topic topic) {
    return context.settings().source() instanceof EventSettings events
        && events.log() instanceof KafkaSettings kafka
        && kafka.wanted().test(topic.name());
  }

  /** Returns whether the table is one of the pipeline's. */
  private boolean track(TableName name) {
    if (!tables.containsKey(name)) {
      context
          .findTable(name)
          .ifPresent(table -> tables.put(name, new JobTableCommitter(context, table)));
    }
    return tables.containsKey(name);
  }

  private void writeLakeCheckpoint(Committable committable) {
    committable.progress().seenTables().forEach(this::track);
    committable.progress().parkedTables().stream()
        .flatMap(name -> Stream.ofNullable(tables.get(name)))
        .filter(table -> table.entry().status() != Status.PARKED)
        .forEach(JobTableCommitter::reload);
    parkedTableCount =
        tables.values().stream().filter(table -> table.entry().status() == Status.PARKED).count();
    context.retryOnConflict(() -> tryWriteLakeCheckpoint(committable));
  }

  private void tryWriteLakeCheckpoint(Committable committable) {
    TopicOffsets reached = TopicOffsets.parse(committable.progress().offsets());
    List<TableEntry> entries = tables.values().stream().map(JobTableCommitter::entry).toList();
    JobCheckpoints stored = checkpoints != null ? checkpoints : new JobCheckpoints(context);
    checkpoints = null;
    try {
      if (reached.covers(furthest)
          && reached.covers(context.plan().offsetsOf(stored.last().position().text()))
          && (context.hasOffsets() || !committable.parts().isEmpty())) {
        String position = position(context, committable, reached);
        stored.write(
            position,
            entries,
            committable.progress().seenTables(),
            Optional.ofNullable(compactionGuard).map(guard -> guard.noteAt(position)));
      }
    } catch (RuntimeException e) {
      stored.close();
      throw e;
    }
    checkpoints = stored;
  }
}

package dev.firn.flink.internal.commit;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TableState;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.job.TableDefinition;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.CommittedCheckpoints;
import dev.firn.flink.internal.state.FencingToken;
import dev.firn.source.table.TableName;
import dev.firn.writer.distributed.WriteResultCommitter;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.iceberg.Snapshot;
import org.jspecify.annotations.Nullable;

/**
 * Commits a job's cuts to one table, each exactly once. The table stays loaded for as long as
 * nobody else commits to it.
 */
final class JobTableCommitter implements AutoCloseable {
  /** In a snapshot's summary: the id of the Flink checkpoint. */
  private static final String CHECKPOINT_SUMMARY_KEY = "firn.flink-checkpoint";

  private final SubtaskContext context;
  private final TableName name;
  private final String pipeline;
  private @Nullable WriteResultCommitter open;
  private Checkpoint.TableEntry entry;

  JobTableCommitter(SubtaskContext context, LakeTable target) {
    this.context = context;
    this.name = target.source();
    this.pipeline = context.settings().name();
    this.entry = entryOf(target, TableState.of(target.table(), pipeline));
  }

  /** The table as a checkpoint lists it, as of the last load or commit. */
  Checkpoint.TableEntry entry() {
    return entry;
  }

  /**
   * @param restored whether the cut is from before the job's last start
   */
  void commit(Committable cut, List<Committable.TablePart> parts, boolean restored) {
    List<String> prepared = parts.stream().flatMap(part -> part.writeResults().stream()).toList();
    if (open != null && !hasSameToken(open, parts)) {
      close();
    }
    withTable(
        table -> {
          Map<String, String> properties = table.table().properties();
          CommittedPosition bookmark = CommittedPosition.read(properties, pipeline).orElseThrow();
          Optional<String> obstacle;
          if (CommittedCheckpoints.lastOf(properties, pipeline, cut.jobId()) >= cut.checkpoint()) {
            if (context
                .plan()
                .offsetsOf(bookmark.position())
                .covers(TopicOffsets.parse(cut.progress().offsets()))) {
              return;
            }
            // Flink does not fail over to a savepoint.
            obstacle =
                Optional.of(
                    "its job has gone on from an earlier checkpoint, and has not come as far");
          } else if (!hasSameToken(table, parts)) {
            obstacle = Optional.of("another instance of the pipeline has written to it since");
          } else {
            obstacle =
                Optional.of(prepared)
                    .filter(unused -> restored)
                    .flatMap(table::missingFile)
                    .map(file -> "its file " + file + " is gone");
          }
          if (obstacle.isEmpty()) {
            table.commit(
                cut.jobId(),
                prepared,
                new CommitInfo(
                    CommitInfo.Kind.CHANGES,
                    positionAfter(cut, bookmark.position()),
                    bookmark.state(),
                    Map.of(CHECKPOINT_SUMMARY_KEY, Long.toString(cut.checkpoint())),
                    CommittedCheckpoints.with(
                        properties, pipeline, cut.jobId(), cut.checkpoint())));
          } else if (table.hasChanges(prepared)) {
            throw new FirnException.NeedsDecision(
                "Checkpoint %d cannot be committed to %s, because %s. The table is as it was. Start the job without this checkpoint or savepoint%s."
                    .formatted(
                        cut.checkpoint(),
                        entry.table(),
                        obstacle.get(),
                        context.hasOffsets()
                            ? "; it then goes on from the lake's offsets"
                            : ", from where its source still has all that the table lacks"));
          }
        });
  }

  /** Returns the work of deleting files, if there is any. */
  Optional<Runnable> expire(TableMaintenance.Retention retention, Set<Long> needed) {
    List<Runnable> cleanUps = new ArrayList<>();
    withTable(
        table ->
            table
                .maintenance()
                .expire(retention, TableMaintenance.Effort.ROUTINE, needed)
                .ifPresent(cleanUps::add));
    return cleanUps.stream().findAny();
  }

  /** Loads the table again, for its status. */
  void reload() {
    close();
    withTable(table -> {});
  }

  @Override
  public void close() {
    WriteResultCommitter closing = open;
    open = null;
    if (closing != null) {
      closing.close();
    }
  }

  /** Runs a step on the table unless it is parked, again on a fresh load if that fails. */
  private void withTable(Consumer<WriteResultCommitter> step) {
    context.retryOnConflict(
        () -> {
          if (open == null) {
            TableDefinition definition =
                TableDefinition.load(context, name, TableDefinition.Requirements.NONE)
                    .orElseThrow();
            TableMapping design = definition.mapping();
            entry = entryOf(definition.target(), definition.state());
            open =
                design == null
                    ? null
                    : new WriteResultCommitter(
                        definition.table(),
                        design.spec(),
                        context.settings().writerSettings(),
                        context.allocator());
          }
          WriteResultCommitter table = open;
          if (table != null) {
            try {
              step.accept(table);
            } catch (RuntimeException e) {
              close();
              throw e;
            }
            entry =
                new Checkpoint.TableEntry(
                    entry.table(),
                    entry.status(),
                    OptionalLong.of(table.table().currentSnapshot().snapshotId()));
          }
          return true;
        });
  }

  private boolean hasSameToken(WriteResultCommitter table, List<Committable.TablePart> parts) {
    Optional<String> claim =
        FencingToken.of(table.table().properties(), pipeline).map(FencingToken::id);
    return parts.stream().allMatch(part -> claim.equals(Optional.of(part.fencingTokenId())));
  }

  /** A table that was ahead of the job has skipped what it had, and keeps those offsets. */
  private String positionAfter(Committable cut, String before) {
    return MergeSinkCommitter.position(context, cut, context.plan().offsetsOf(before));
  }

  private static Checkpoint.TableEntry entryOf(LakeTable target, TableState state) {
    Snapshot current = target.table().currentSnapshot();
    return new Checkpoint.TableEntry(
        target.name(),
        state.status(),
        current == null ? OptionalLong.empty() : OptionalLong.of(current.snapshotId()));
  }
}

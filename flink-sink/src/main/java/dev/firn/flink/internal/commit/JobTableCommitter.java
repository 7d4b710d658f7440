package dev.firn.flink.internal.commit;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TableState;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.job.TableDefinition;
import dev.firn.flink.internal.job.TableDefinition.Requirements;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.Committable.TablePart;
import dev.firn.flink.internal.state.CommittedCheckpoints;
import dev.firn.flink.internal.state.FencingToken;
import dev.firn.source.table.TableName;
import dev.firn.writer.distributed.WriteResultCommitter;
import dev.firn.writer.maintenance.CheckpointPins;
import dev.firn.writer.maintenance.SnapshotLimit;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.CommitInfo.Kind;
import dev.firn.writer.spec.WriterSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.apache.iceberg.Snapshot;
import org.jspecify.annotations.Nullable;

/**
 * Commits a job's committables to one table, each exactly once. The table stays loaded for as long
 * as nobody else commits to it.
 */
final class JobTableCommitter implements AutoCloseable {
  /** In a snapshot's summary: the id of the Flink checkpoint. */
  private static final String CHECKPOINT_SUMMARY_KEY = "firn.flink-checkpoint";

  private final SubtaskContext context;
  private final TableName name;
  private final String pipeline;
  private @Nullable WriteResultCommitter open;
  private TableEntry entry;

  JobTableCommitter(SubtaskContext context, LakeTable target) {
    this.context = context;
    this.name = target.source();
    this.pipeline = context.pipeline();
    this.entry = entryOf(target, target.state());
  }

  /** The table as a checkpoint lists it, as of the last load or commit. */
  TableEntry entry() {
    return entry;
  }

  /**
   * @param restored whether the committable is from before the job's last start
   */
  void commit(Committable committable, List<TablePart> parts, boolean restored) {

    if (open != null && !hasSameToken(open, parts)) {
      close();
    }
    withTable(table -> commit(table, committable, parts, restored));
  }

  private void commit(
      WriteResultCommitter table,
      Committable committable,
      List<TablePart> parts,
      boolean restored) {
    List<String> results = parts.stream().flatMap(part -> part.writeResults().stream()).toList();
    Map<String, String> properties = table.table().properties();
    CommittedPosition committed = CommittedPosition.read(properties, pipeline).orElseThrow();
    TopicOffsets offsets = context.plan().offsetsOf(committed.position());
    String job = committable.jobId();
    long checkpoint = committable.checkpoint();
    String obstacle = null;
    if (CommittedCheckpoints.lastOf(properties, pipeline, job) >= checkpoint) {
      if (offsets.covers(TopicOffsets.parse(committable.progress().offsets()))) {
        return;
      }
      // After a savepoint, Flink still fails over to the checkpoint before it.
      obstacle = "its job has gone on from an earlier checkpoint, and has not come as far";
    } else if (!hasSameToken(table, parts)) {
      obstacle = "another instance of the pipeline has written to it since";
    } else if (restored) {
      obstacle =
          table.missingFile(results).map(file -> "its file " + file + " is gone").orElse(null);
    }
    if (obstacle == null) {
      // A table that was ahead of the job has skipped what it had, and keeps those offsets.
      String position = MergeSinkCommitter.position(context, committable, offsets);
      table.commit(
          job,
          results,
          new CommitInfo(
              Kind.CHANGES,
              position,
              committed.state(),
              Map.of(CHECKPOINT_SUMMARY_KEY, Long.toString(checkpoint)),
              CommittedCheckpoints.with(properties, pipeline, job, checkpoint)));
    } else if (table.hasChanges(results)) {
      String advice =
          context.hasOffsets()
              ? "; it then goes on from the lake's offsets"
              : ", from where its source still has all that the table lacks";
      throw new FirnException.NeedsDecision(
          "Checkpoint %d cannot be committed to %s, because %s. The table is as it was. Start the job without this checkpoint or savepoint%s."
              .formatted(checkpoint, entry.table(), obstacle, advice));
    }
  }

  /** Whether the table is loaded, and due to be thinned. */
  boolean isAtLimit(SnapshotLimit limit) {
    return open != null && open.maintenance().isAtLimit(limit);
  }

  /** The table's maintenance, while the table is loaded. */
  Optional<TableMaintenance> maintenanceIfLoaded() {
    return Optional.ofNullable(open).map(WriteResultCommitter::maintenance);
  }

  /** Returns the work of deleting files, if there is any. */
  Optional<Runnable> expire(Retention retention, CheckpointPins pins) {
    List<Runnable> cleanUps = new ArrayList<>();
    withTable(
        table ->
            table.maintenance().expire(retention, Effort.ROUTINE, pins).ifPresent(cleanUps::add));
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

  /**
   * Runs a step on the table unless it is parked. If the step fails, the table is loaded again for
   * another attempt.
   */
  private void withTable(Consumer<WriteResultCommitter> step) {
    context.retryOnConflict(() -> attempt(step));
  }

  private void attempt(Consumer<WriteResultCommitter> step) {
    if (open == null) {
      TableDefinition definition = TableDefinition.require(context, name, Requirements.NONE);
      TableMapping mapping = definition.mapping();
      entry = entryOf(definition.target(), definition.state());
      if (mapping == null) {
        return;
      }
      WriterSettings settings = context.settings().writerSettings();
      open =
          new WriteResultCommitter(
              definition.table(), mapping.spec(), settings, context.allocator());
    }
    WriteResultCommitter table = open;
    try {
      step.accept(table);
    } catch (RuntimeException e) {
      close();
      throw e;
    }
    long snapshotId = table.table().currentSnapshot().snapshotId();
    entry = new TableEntry(entry.table(), entry.status(), OptionalLong.of(snapshotId));
  }

  private boolean hasSameToken(WriteResultCommitter table, List<TablePart> parts) {
    Optional<String> token =
        FencingToken.of(table.table().properties(), pipeline).map(FencingToken::id);
    return parts.stream().allMatch(part -> token.equals(Optional.of(part.fencingTokenId())));
  }

  private static TableEntry entryOf(LakeTable target, TableState state) {
    Snapshot current = target.table().currentSnapshot();
    return new TableEntry(
        target.name(),
        state.status(),
        current == null ? OptionalLong.empty() : OptionalLong.of(current.snapshotId()));
  }
}

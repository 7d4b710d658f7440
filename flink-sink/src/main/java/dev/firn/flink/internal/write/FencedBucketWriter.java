package dev.firn.flink.internal.write;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.job.TableDefinition;
import dev.firn.flink.internal.job.TableDefinition.Requirements;
import dev.firn.flink.internal.route.RoutedBatch;
import dev.firn.flink.internal.state.Committable.TablePart;
import dev.firn.flink.internal.state.CommittedCheckpoints;
import dev.firn.flink.internal.state.FencingToken;
import dev.firn.source.table.TableName;
import dev.firn.writer.distributed.BucketAssignment;
import dev.firn.writer.distributed.BucketAssignment.Subtask;
import dev.firn.writer.distributed.BucketWriter;
import dev.firn.writer.distributed.BucketWriter.CompactionSettings;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.iceberg.TableMetadata;

/**
 * Writes one subtask's buckets of one table, for as long as the job holds the table's {@link
 * FencingToken}.
 */
final class FencedBucketWriter implements BucketAssignment.Job, AutoCloseable {
  private final SubtaskContext context;
  private final TableName name;
  private final LongSupplier currentCheckpoint;
  private final FencingToken token;
  private final TopicOffsets position;
  private final BucketWriter writer;

  /**
   * @param currentCheckpoint gives the earliest checkpoint that changes can now be part of
   */
  FencedBucketWriter(
      SubtaskContext context, TableName name, Subtask subtask, LongSupplier currentCheckpoint) {

    this.context = context;
    this.name = name;
    this.currentCheckpoint = currentCheckpoint;
    TableDefinition definition = TableDefinition.require(context, name, Requirements.FENCING_TOKEN);
    TableSpec spec = specOf(definition);
    Map<String, String> properties = definition.table().properties();
    if (CommittedCheckpoints.lastOf(properties, context.pipeline(), id())
        >= currentCheckpoint.getAsLong()) {
      throw new FirnException.NeedsDecision(
          name
              + " has later checkpoints of this very job, whose graph must have been submitted"
              + " twice. Build the job anew.");
    }
    this.token = FencingToken.of(properties, context.pipeline()).orElseThrow();
    this.position = definition.offsets(context);
    WriterSettings usual = context.settings().writerSettings();
    Path cache = usual.cacheFolder().resolve("writer-" + subtask.index());
    WriterSettings own = new WriterSettings(usual.pipeline(), cache, usual.bufferBytes());
    this.writer =
        new BucketWriter(definition.table(), spec, subtask, this, own, context.allocator());
  }

  BucketWriter writer() {
    return writer;
  }

  /**
   * Fails if the table already has the batch's events, and reopens the writer if the batch has a
   * later schema.
   */
  void prepareFor(RoutedBatch batch) {
    if (TopicOffsets.parse(batch.firstOffsets()).entries().anyMatch(position::has)) {
      throw fencedOut();
    }
    if (batch.schemaId() > writer.schemaId()) {
      reopen();
    }
  }

  /** Runs a step of the writer, and parks the table if that meets a change to a missing row. */
  <E extends Exception> void parkOnMissingRow(ThrowingRunnable<E> step) throws E {
    try {
      step.run();
    } catch (MissingRowException e) {
      TableDefinition.load(context, name, Requirements.parking(e.getMessage() + ". Stop the job"));
      throw fencedOut();
    }
  }

  Optional<TablePart> prepare(Optional<CompactionSettings> compaction) {
    if (writer.hasOutdatedSchema()) {
      reopen();
    }
    List<String> prepared = writer.prepare(compaction);
    return prepared.isEmpty()
        ? Optional.empty()
        : Optional.of(new TablePart(name, token.id(), prepared));
  }

  @Override
  public String id() {
    return context.plan().jobId();
  }

  @Override
  public long lastCommittedCheckpoint(TableMetadata table) {
    String pipeline = context.pipeline();
    CommittedPosition committed =
        CommittedPosition.read(table.properties(), pipeline).orElseThrow(this::fencedOut);
    if (!FencingToken.of(table.properties(), pipeline).equals(Optional.of(token))
        || committed.isRolledBack(table)
        || TableState.fromJson(committed.state()).status() == Status.PARKED) {
      throw fencedOut();
    }
    return CommittedCheckpoints.lastOf(table.properties(), pipeline, id());
  }

  @Override
  public long currentCheckpoint() {
    return currentCheckpoint.getAsLong();
  }

  @Override
  public long rowSequenceNumber() {
    return token.sequence() + currentCheckpoint();
  }

  @Override
  public void close() {
    writer.close();
  }

  private void reopen() {
    writer.closeForNewSpec();
    TableDefinition definition = TableDefinition.require(context, name, Requirements.NONE);
    writer.reopen(definition.table(), specOf(definition));
  }

  private TableSpec specOf(TableDefinition definition) {
    TableMapping mapping = definition.mapping();
    if (mapping == null) {
      throw fencedOut();
    }
    return mapping.spec();
  }

  /** A restart has every router load the table again. */
  private FirnException fencedOut() {
    return new FirnException.OutsideFailure(
        "%s was parked or rolled back, or another instance of the pipeline %s has written to it. The job goes back to its last checkpoint."
            .formatted(name, context.pipeline()));
  }
}

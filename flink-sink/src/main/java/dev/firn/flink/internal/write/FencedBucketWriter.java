package dev.firn.flink.internal.write;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.TableState;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.job.TableDefinition;
import dev.firn.flink.internal.route.RoutedBatch;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.CommittedCheckpoints;
import dev.firn.flink.internal.state.FencingToken;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.distributed.BucketAssignment;
import dev.firn.writer.distributed.BucketWriter;
import dev.firn.writer.spec.TableSpec;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.iceberg.TableMetadata;

/** One writer's share of one table, under the job's claim. */
final class FencedBucketWriter implements BucketAssignment.Job, AutoCloseable {
  private final SubtaskContext context;
  private final TableName name;
  private final LongSupplier currentCheckpoint;
  private final FencingToken token;
  private final TopicOffsets position;
  private final BucketWriter writer;

  /**
   * @param currentCheckpoint gives the earliest that changes can now be part of
   */
  FencedBucketWriter(
      SubtaskContext context,
      TableName name,
      BucketAssignment.Subtask seat,
      LongSupplier currentCheckpoint) {
    PipelineSettings settings = context.settings();
    this.context = context;
    this.name = name;
    this.currentCheckpoint = currentCheckpoint;
    TableDefinition definition =
        TableDefinition.load(context, name, TableDefinition.Requirements.CLAIM).orElseThrow();
    TableSpec shape = specOf(definition);
    Map<String, String> properties = definition.table().properties();
    if (CommittedCheckpoints.lastOf(properties, settings.name(), id())
        >= currentCheckpoint.getAsLong()) {
      throw new FirnException.NeedsDecision(
          name
              + " has later checkpoints of this very job, whose graph must have been submitted"
              + " twice. Build the job anew.");
    }
    this.token = FencingToken.of(properties, settings.name()).orElseThrow();
    this.position =
        context.plan().offsetsOf(definition.bookmark(settings.name()).orElseThrow().position());
    MergeWriter.Settings usual = settings.writerSettings();
    this.writer =
        new BucketWriter(
            definition.table(),
            shape,
            seat,
            this,
            new MergeWriter.Settings(
                usual.pipeline(),
                usual.cacheFolder().resolve("writer-" + seat.index()),
                usual.bufferBytes()),
            context.allocator());
  }

  BucketWriter writer() {
    return writer;
  }

  /** Gets ready for a parcel's rows. */
  void prepareFor(RoutedBatch parcel) {
    if (TopicOffsets.parse(parcel.firstOffsets()).entries().anyMatch(position::has)) {
      throw fencedOut();
    }
    if (parcel.schemaId() > writer.schemaId()) {
      reopen();
    }
  }

  /** Runs a step of the writer, and parks the table if that meets a change to a missing row. */
  <E extends Exception> void parkOnMissingRow(ThrowingRunnable<E> step) throws E {
    try {
      step.run();
    } catch (MissingRowException e) {
      TableDefinition.load(
          context, name, TableDefinition.Requirements.parking(e.getMessage() + ". Stop the job"));
      throw fencedOut();
    }
  }

  Optional<Committable.TablePart> prepare(Optional<BucketWriter.CompactionSettings> compacting) {
    if (writer.hasOutdatedSchema()) {
      reopen();
    }
    List<String> prepared = writer.prepare(compacting);
    return prepared.isEmpty()
        ? Optional.empty()
        : Optional.of(new Committable.TablePart(name, token.id(), prepared));
  }

  @Override
  public String id() {
    return context.plan().jobId();
  }

  @Override
  public long lastCommittedCheckpoint(TableMetadata table) {
    String pipeline = context.settings().name();
    CommittedPosition bookmark =
        CommittedPosition.read(table.properties(), pipeline).orElseThrow(this::fencedOut);
    if (!FencingToken.of(table.properties(), pipeline).equals(Optional.of(token))
        || bookmark.isRolledBack(table)
        || TableState.fromJson(bookmark.state()).status() == TableState.Status.PARKED) {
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
    TableDefinition definition =
        TableDefinition.load(context, name, TableDefinition.Requirements.NONE).orElseThrow();
    writer.reopen(definition.table(), specOf(definition));
  }

  private TableSpec specOf(TableDefinition definition) {
    return Optional.ofNullable(definition.mapping()).orElseThrow(this::fencedOut).spec();
  }

  /** A restart has every router load the table again. */
  private FirnException fencedOut() {
    return new FirnException.OutsideFailure(
        "%s was parked or rolled back, or another instance of the pipeline %s has written to it. The job goes back to its last checkpoint."
            .formatted(name, context.settings().name()));
  }
}

package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.run.Resources;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.MissingRowException;
import dev.firn.writer.internal.Share;
import dev.firn.writer.internal.ShareWriter;
import dev.firn.writer.internal.TableShape;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.iceberg.TableMetadata;

/** One writer's share of one table, under the job's claim. */
final class ClaimedShare implements Share.Job, AutoCloseable {
  private final Workplace place;
  private final TableName name;
  private final LongSupplier checkpoint;
  private final Claim claim;
  private final Offsets position;
  private final ShareWriter writer;

  /**
   * @param checkpoint gives the earliest that changes can now be part of
   */
  ClaimedShare(Workplace place, TableName name, Share.Seat seat, LongSupplier checkpoint) {
    PipelineSettings settings = place.settings();
    this.place = place;
    this.name = name;
    this.checkpoint = checkpoint;
    Definition definition = Definition.load(place, name, Definition.Needs.CLAIM).orElseThrow();
    TableShape shape = shapeOf(definition);
    Map<String, String> properties = definition.table().properties();
    if (Landings.of(properties, settings.name(), id()) >= checkpoint.getAsLong()) {
      throw new FirnException.NeedsDecision(
          name
              + " has later checkpoints of this very job, whose graph must have been submitted"
              + " twice. Build the job anew.");
    }
    this.claim = Claim.of(properties, settings.name()).orElseThrow();
    this.position =
        place.plan().offsetsOf(definition.bookmark(settings.name()).orElseThrow().position());
    MergeWriter.Settings usual = Resources.writing(settings);
    this.writer =
        new ShareWriter(
            definition.table(),
            shape,
            seat,
            this,
            new MergeWriter.Settings(
                usual.pipeline(),
                usual.cacheFolder().resolve("writer-" + seat.writer()),
                usual.bufferBytes()),
            place.allocator());
  }

  ShareWriter writer() {
    return writer;
  }

  /** Gets ready for a parcel's rows. */
  void admit(Parcel parcel) {
    if (Offsets.parse(parcel.firsts()).entries().anyMatch(position::has)) {
      throw overtaken();
    }
    if (parcel.schemaId() > writer.schemaId()) {
      reshape();
    }
  }

  /** Runs a step of the writer, and parks the table if that meets a change to a missing row. */
  <E extends Exception> void guard(ThrowingRunnable<E> step) throws E {
    try {
      step.run();
    } catch (MissingRowException e) {
      Definition.load(place, name, Definition.Needs.parking(e.getMessage() + ". Stop the job"));
      throw overtaken();
    }
  }

  Optional<Cut.Part> prepare(Optional<ShareWriter.Compacting> compacting) {
    if (writer.isOutdated()) {
      reshape();
    }
    List<String> prepared = writer.prepare(compacting);
    return prepared.isEmpty()
        ? Optional.empty()
        : Optional.of(new Cut.Part(name, claim.id(), prepared));
  }

  @Override
  public String id() {
    return place.plan().job();
  }

  @Override
  public long landed(TableMetadata table) {
    String pipeline = place.settings().name();
    Bookmark bookmark = Bookmark.read(table.properties(), pipeline).orElseThrow(this::overtaken);
    if (!Claim.of(table.properties(), pipeline).equals(Optional.of(claim))
        || bookmark.rolledBack(table)
        || TableState.fromJson(bookmark.state()).status() == TableState.Status.PARKED) {
      throw overtaken();
    }
    return Landings.of(table.properties(), pipeline, id());
  }

  @Override
  public long checkpoint() {
    return checkpoint.getAsLong();
  }

  @Override
  public long sequence() {
    return claim.sequence() + checkpoint();
  }

  @Override
  public void close() {
    writer.close();
  }

  private void reshape() {
    writer.endShape();
    Definition definition = Definition.load(place, name, Definition.Needs.NONE).orElseThrow();
    writer.reshape(definition.table(), shapeOf(definition));
  }

  private TableShape shapeOf(Definition definition) {
    return Optional.ofNullable(definition.design()).orElseThrow(this::overtaken).shape();
  }

  /** A restart has every router load the table again. */
  private FirnException overtaken() {
    return new FirnException.OutsideFailure(
        "%s was parked or rolled back, or another instance of the pipeline %s has written to it. The job goes back to its last checkpoint."
            .formatted(name, place.settings().name()));
  }
}

package dev.firn.flink.internal.route;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.RuleFilteredReceiver;
import dev.firn.engine.plan.TableMapping;
import dev.firn.events.EventSettings;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DdlEffect;
import dev.firn.events.history.FlinkTableHistory;
import dev.firn.events.history.LogPartition;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.schema.EventRowBatcher;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.flink.internal.job.JobNumberColumns;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.job.TableDefinition;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.distributed.BatchShuffler;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes one table's events into parcels of Arrow rows, a bucket each.
 *
 * <p>An event that does not fit the table's definition is held, with those after it, until enough
 * have come to learn from or a checkpoint is due. Then the definition grows once for them all.
 */
public final class TableRouter extends RuleFilteredReceiver implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableRouter.class);
  private static final int MAX_HELD_EVENTS = 10_000;

  /** An event, where Kafka has it if it is from there, and its size. */
  public record ReceivedEvent(ChangeEvent event, TopicOffsets.@Nullable Entry record, int bytes) {}

  /** What rows are made with, under one definition. */
  private record RowEncoding(
      SchemaInferrer inferrer,
      FlinkTableHistory history,
      BatchShuffler shuffler,
      EventRowBatcher batches,
      NumberOverflowDetector numbers) {}

  private final SubtaskContext context;
  private final TableName name;
  private final TableRule rule;
  private final Consumer<byte[]> output;
  private final BiConsumer<BadEventException, TopicOffsets.@Nullable Entry> rejects;
  private final Deque<ReceivedEvent> held = new ArrayDeque<>();

  /** Those in which this router has had rows of the table. */
  private final Set<LogPartition> lanes = new HashSet<>();

  private @Nullable RowEncoding encoding;

  /** The last full batch, whose memory the next one takes until a flush. */
  private @Nullable ChangeBatch spareBatch;

  private boolean parked;
  private int schemaId;
  private Set<Integer> rescued = Set.of();

  /** What the table had when it was loaded. */
  private TopicOffsets position = TopicOffsets.parse("");

  private TopicOffsets firstOffsets = TopicOffsets.parse("");

  TableRouter(
      SubtaskContext context,
      TableName name,
      TableRule rule,
      Consumer<byte[]> output,
      BiConsumer<BadEventException, TopicOffsets.@Nullable Entry> rejects) {
    super(rule);
    this.context = context;
    this.name = name;
    this.rule = rule;
    this.output = output;
    this.rejects = rejects;
    reloadDefinition();
  }

  TableName name() {
    return name;
  }

  boolean exists() {
    return parked || encoding != null;
  }

  boolean isParked() {
    return parked;
  }

  boolean skips(TopicOffsets.@Nullable Entry record) {
    return parked || (record != null && position.has(record));
  }

  void accept(ReceivedEvent arrival) {
    if (!held.isEmpty() || !write(arrival)) {
      held.add(arrival);
      if (held.size() >= MAX_HELD_EVENTS) {
        writeHeldEvents();
      }
    }
  }

  /** Grows the definition for the events that are held, and writes them. */
  void writeHeldEvents() {
    while (!held.isEmpty()) {
      reloadDefinition(held);
      ReceivedEvent first = held.remove();
      if (!write(first)) {
        // What the later events have taught can give this one a new meaning.
        reloadDefinition(List.of(first));
        if (!write(first)) {
          throw new IllegalStateException(
              "An event of " + name + " does not fit what was learned from it");
        }
      }
      while (!held.isEmpty() && write(held.element())) {
        held.remove();
      }
    }
  }

  void flush() {
    if (encoding != null) {
      encoding.batches.flush();
    }
    dropSpare();
  }

  void endCheckpoint() {
    firstOffsets = TopicOffsets.parse("");
  }

  @Override
  public ChangeBatch newBatch() {
    ChangeBatch batch = spareBatch;
    spareBatch = null;
    if (batch == null) {
      return requireNonNull(encoding).shuffler.newBatch();
    }
    batch.clear();
    return batch;
  }

  @Override
  public void accept(ChangeBatch batch) {
    spareBatch = batch;
    NumberOverflowDetector numbers = requireNonNull(encoding).numbers;
    if (!parked && !numbers.fits(batch)) {
      applyDefinition(
          TableDefinition.load(context, name, JobNumberColumns.parking(context, name, numbers))
              .orElseThrow());
    }
    if (!rescued.containsAll(batch.rescuedFields())) {
      applyDefinition(
          TableDefinition.load(
                  context, name, TableDefinition.Requirements.rescuing(batch.rescuedFields()))
              .orElseThrow());
    }
    String from = firstOffsets.toString();
    if (!parked) {
      requireNonNull(encoding)
          .shuffler
          .split(
              batch,
              (rows, slot) ->
                  output.accept(
                      RoutedBatch.encode(slot, RoutedBatch.Kind.ROWS, name, schemaId, from, rows)));
    }
  }

  /** Goes to each bucket, as only Flink knows how many writers there are. Each takes it once. */
  @Override
  public void truncate(ChangeOrigin origin) {
    if (parked || !takes(RowEventType.TRUNCATE)) {
      return;
    }
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(body)) {
      out.writeUTF(UUID.randomUUID().toString());
      origin.writeTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    for (int slot : requireNonNull(encoding).shuffler.slots()) {
      output.accept(
          RoutedBatch.encode(
              slot,
              RoutedBatch.Kind.TRUNCATION,
              name,
              schemaId,
              firstOffsets.toString(),
              body.toByteArray()));
    }
  }

  @Override
  public void close() {
    if (encoding != null) {
      encoding.batches.close();
    }
    dropSpare();
  }

  /** Returns false, having done nothing, if the event needs another definition. */
  private boolean write(ReceivedEvent arrival) {
    ChangeEvent event = arrival.event;
    TopicOffsets.Entry record = arrival.record;
    if (skips(record)) {
      return true;
    }
    SchemaInferrer learner =
        encoding != null
            ? encoding.inferrer
            : new SchemaInferrer(name, InferredSchema.EMPTY, rule, false);
    if (event.kind() == ChangeEvent.Kind.TOMBSTONE || (event.hasNoRow() && encoding == null)) {
      // Another router may have made the table since.
      if (encoding == null) {
        reloadDefinition();
      }
      if (encoding == null
          || skips(record)
          || (event.isDelete() && !encoding.inferrer.isKeyedBy(event))) {
        return true;
      }
      learner = encoding.inferrer;
    }
    String objection = encoding == null ? null : reasonToPark(encoding, event, record);
    if (objection != null) {
      park(objection);
      return true;
    }
    boolean ordered = encoding != null && isOrdered(record);
    if (!isApplicable(event)
        || (ordered && requireNonNull(encoding).history.isLate(event, requireNonNull(record)))) {
      return true;
    }
    try {
      event = learner.identify(event);
      if (encoding != null && learner.needsAnotherKey()) {
        throw new FirnException.NeedsDecision(
            "%s has another shard key now, and a job cannot change a table's key. The lake has the events up to the last checkpoint. Run firn sync, and then submit the job again."
                .formatted(name));
      }
      if (!learner.fits(event)) {
        String refusal = learner.refusal(event);
        if (refusal != null) {
          park(refusal + ". Stop the job first");
        }
        return refusal != null;
      }
    } catch (BadEventException bad) {
      rejects.accept(bad, record);
      return true;
    }
    if (ordered && !requireNonNull(encoding).history.fits(event, requireNonNull(record))) {
      return false;
    }
    if (record != null && !event.hasNoRow()) {
      lanes.add(LogPartition.of(record));
    }
    if (record != null && firstOffsets.get(record.topic(), record.partition()) == 0) {
      firstOffsets.advancePast(record);
    }
    requireNonNull(encoding).batches.write(event, arrival.bytes);
    return true;
  }

  private void park(String because) {
    flush();
    applyDefinition(
        TableDefinition.load(context, name, TableDefinition.Requirements.parking(because))
            .orElseThrow());
  }

  /** Why the job cannot go on with the table at an event, if it cannot. */
  private @Nullable String reasonToPark(
      RowEncoding now, ChangeEvent event, TopicOffsets.@Nullable Entry record) {
    if (record == null || !isOrdered(record)) {
      return null;
    }
    if (!isApplicable(event)) {
      return event.context().ddl().get(0).reason()
          + ". Stop the job, and have the connector send a new snapshot of the table";
    }
    if (event.context().snapshot().starts() && lanes.contains(LogPartition.of(record))) {
      return FlinkTableHistory.SECOND_SNAPSHOT;
    }
    return now.history.reasonToPark(event, record);
  }

  /** A table of events takes them as they come. */
  private boolean isOrdered(TopicOffsets.@Nullable Entry record) {
    return record != null && !keepsEvents();
  }

  /** Of DDL, only what empties a table can be applied. */
  private static boolean isApplicable(ChangeEvent event) {
    List<DdlEffect> ddl = event.context().ddl();
    return ddl.isEmpty() || ddl.get(0).kind() == DdlEffect.Kind.EMPTIED;
  }

  private void reloadDefinition() {
    reloadDefinition(held);
  }

  private void reloadDefinition(Collection<ReceivedEvent> lessons) {
    flush();
    TableDefinition.load(
            context,
            name,
            TableDefinition.Requirements.fitting(
                (learner, history) -> inferFrom(lessons, learner, history),
                JobNumberColumns.digits(lessons)))
        .ifPresent(
            definition -> {
              applyDefinition(definition);
              position =
                  context
                      .plan()
                      .offsetsOf(
                          definition.bookmark(context.settings().name()).orElseThrow().position());
              TableMapping design = definition.mapping();
              if (design != null) {
                BatchShuffler shuffle =
                    new BatchShuffler(definition.table(), design.spec(), context.allocator());
                if (encoding == null && shuffle.slots().length == 1) {
                  LOG.info(
                      "{} is not partitioned into buckets of its key, so it has one writer.", name);
                }
                encoding =
                    new RowEncoding(
                        new SchemaInferrer(
                            name,
                            ((EventTable) design.source()).schema(),
                            rule,
                            false,
                            EventSettings.rescuesConflicts(context.settings())),
                        TableDefinition.history(context, Optional.of(definition.target())),
                        shuffle,
                        new EventRowBatcher(design.projection(), this),
                        new NumberOverflowDetector(design, rule));
              }
            });
  }

  private void dropSpare() {
    if (spareBatch != null) {
      spareBatch.close();
      spareBatch = null;
    }
  }

  private void applyDefinition(TableDefinition definition) {
    parked = definition.mapping() == null;
    schemaId = definition.table().schema().schemaId();
    rescued = MergeWriter.rescuedFields(definition.table());
  }

  private void inferFrom(
      Collection<ReceivedEvent> lessons, SchemaInferrer learner, FlinkTableHistory history) {
    for (ReceivedEvent arrival : lessons) {
      ChangeEvent event = arrival.event;
      try {
        if (!skips(arrival.record)
            && isApplicable(event)
            && (event.kind() != ChangeEvent.Kind.TOMBSTONE || learner.isKeyedBy(event))) {
          learner.learn(event);
          if (isOrdered(arrival.record)) {
            history.learn(event, requireNonNull(arrival.record));
          }
        }
      } catch (BadEventException rejectedWhenWritten) {
        // It teaches nothing.
      }
    }
  }
}

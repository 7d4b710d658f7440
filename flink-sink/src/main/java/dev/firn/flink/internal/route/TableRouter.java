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
import dev.firn.flink.internal.job.TableDefinition.Requirements;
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
import java.util.function.ObjIntConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns one table's events into batches of Arrow rows, one for each bucket.
 *
 * <p>An event that does not fit the table's definition is held, with those after it, until there
 * are enough to infer columns from or a checkpoint is due. Then the definition is extended once for
 * them all.
 */
final class TableRouter extends RuleFilteredReceiver implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableRouter.class);
  private static final int MAX_HELD_EVENTS = 10_000;

  /** An event, where Kafka has it if it is from there, and its size. */
  record ReceivedEvent(ChangeEvent event, TopicOffsets.@Nullable Entry record, int bytes) {}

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

  /** The partitions in which this router has had rows of the table. */
  private final Set<LogPartition> partitionsWithRows = new HashSet<>();

  private @Nullable RowEncoding encoding;

  /** The last full batch, whose memory the next one takes until a flush. */
  private @Nullable ChangeBatch spareBatch;

  private boolean parked;
  private int schemaId;
  private Set<Integer> rescued = Set.of();

  /** The table's offsets when it was loaded. */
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
    reloadDefinition(held);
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

  void accept(ReceivedEvent received) {
    if (!held.isEmpty() || !write(received)) {
      held.add(received);
      if (held.size() >= MAX_HELD_EVENTS) {
        writeHeldEvents();
      }
    }
  }

  /** Extends the definition for the events that are held, and writes them. */
  void writeHeldEvents() {
    while (!held.isEmpty()) {
      reloadDefinition(held);
      ReceivedEvent first = held.remove();
      if (!write(first)) {
        // The columns inferred from later events can change what this one needs.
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

  /** Returns false if the lake has no such table, and the events that are held do not make one. */
  boolean parkIfInLake(String because) {
    if (!exists()) {
      reloadDefinition(held);
    }
    if (exists() && !parked) {
      park(because);
    }
    return parked;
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
      define(Requirements.parking(JobNumberColumns.overflowReason(context, name, numbers)));
    }
    if (!rescued.containsAll(batch.rescuedFields())) {
      define(Requirements.rescuing(batch.rescuedFields()));
    }
    if (!parked) {
      requireNonNull(encoding).shuffler.split(batch, sender(RoutedBatch.Kind.ROWS));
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
      sender(RoutedBatch.Kind.TRUNCATION).accept(body.toByteArray(), slot);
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
  private boolean write(ReceivedEvent received) {
    ChangeEvent event = received.event;
    TopicOffsets.Entry record = received.record;
    if (skips(record)) {
      return true;
    }
    SchemaInferrer inferrer =
        encoding != null
            ? encoding.inferrer
            : new SchemaInferrer(name, InferredSchema.EMPTY, rule, false);
    if (event.kind() == ChangeEvent.Kind.TOMBSTONE || (event.hasNoRow() && encoding == null)) {
      // Another router may have made the table since.
      if (encoding == null) {
        reloadDefinition(held);
      }
      if (encoding == null
          || skips(record)
          || (event.isDelete() && !encoding.inferrer.isKeyedBy(event))) {
        return true;
      }
      inferrer = encoding.inferrer;
    }
    String parkReason = encoding == null ? null : reasonToPark(encoding, event, record);
    if (parkReason != null) {
      park(parkReason);
      return true;
    }
    boolean ordered = encoding != null && isOrdered(record);
    if (!isApplicable(event)
        || (ordered && requireNonNull(encoding).history.isLate(event, requireNonNull(record)))) {
      return true;
    }
    try {
      event = inferrer.identify(event);
      if (encoding != null && inferrer.needsAnotherKey()) {
        throw new FirnException.NeedsDecision(
            "%s has another shard key now, and a job cannot change a table's key. The lake has the events up to the last checkpoint. Run firn sync, and then submit the job again."
                .formatted(name));
      }
      if (!inferrer.fits(event)) {
        String refusal = inferrer.refusal(event);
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
      partitionsWithRows.add(LogPartition.of(record));
    }
    if (record != null && firstOffsets.get(record.topic(), record.partition()) == 0) {
      firstOffsets.advancePast(record);
    }
    requireNonNull(encoding).batches.write(event, received.bytes);
    return true;
  }

  private void park(String because) {
    flush();
    define(Requirements.parking(because));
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
    if (event.context().snapshot().starts()
        && partitionsWithRows.contains(LogPartition.of(record))) {
      return FlinkTableHistory.SECOND_SNAPSHOT;
    }
    return now.history.reasonToPark(event, record);
  }

  /** A table of events needs no ordering: it appends them as they come. */
  private boolean isOrdered(TopicOffsets.@Nullable Entry record) {
    return record != null && !keepsEvents();
  }

  /** Of DDL, only what empties a table can be applied. */
  private static boolean isApplicable(ChangeEvent event) {
    List<DdlEffect> ddl = event.context().ddl();
    return ddl.isEmpty() || ddl.get(0).kind() == DdlEffect.Kind.EMPTIED;
  }

  private void reloadDefinition(Collection<ReceivedEvent> samples) {
    flush();
    Requirements needs =
        Requirements.fitting(
            (inferrer, history) -> inferFrom(samples, inferrer, history),
            JobNumberColumns.digits(samples.stream().map(each -> each.event.row()).toList()));
    TableDefinition definition = TableDefinition.load(context, name, needs).orElse(null);
    if (definition == null) {
      return;
    }
    applyDefinition(definition);
    position = definition.offsets(context);
    TableMapping mapping = definition.mapping();
    if (mapping == null) {
      return;
    }
    BatchShuffler shuffler =
        new BatchShuffler(definition.table(), mapping.spec(), context.allocator());
    if (encoding == null && shuffler.slots().length == 1) {
      LOG.info("{} is not partitioned into buckets of its key, so it has one writer.", name);
    }
    InferredSchema schema = ((EventTable) mapping.source()).schema();
    boolean rescuesConflicts = EventSettings.rescuesConflicts(context.settings());
    encoding =
        new RowEncoding(
            new SchemaInferrer(name, schema, rule, false, rescuesConflicts),
            TableDefinition.history(context, Optional.of(definition.target())),
            shuffler,
            new EventRowBatcher(mapping.projection(), this),
            new NumberOverflowDetector(mapping, rule));
  }

  /** Sends a body to the writer of a slot. */
  private ObjIntConsumer<byte[]> sender(RoutedBatch.Kind kind) {
    String from = firstOffsets.toString();
    return (body, slot) ->
        output.accept(RoutedBatch.encode(slot, kind, name, schemaId, from, body));
  }

  private void dropSpare() {
    if (spareBatch != null) {
      spareBatch.close();
      spareBatch = null;
    }
  }

  private void define(Requirements needs) {
    applyDefinition(TableDefinition.require(context, name, needs));
  }

  private void applyDefinition(TableDefinition definition) {
    parked = definition.mapping() == null;
    schemaId = definition.table().schema().schemaId();
    rescued = MergeWriter.rescuedFields(definition.table());
  }

  private void inferFrom(
      Collection<ReceivedEvent> samples, SchemaInferrer inferrer, FlinkTableHistory history) {
    for (ReceivedEvent received : samples) {
      ChangeEvent event = received.event;
      try {
        if (!skips(received.record)
            && isApplicable(event)
            && (event.kind() != ChangeEvent.Kind.TOMBSTONE || inferrer.isKeyedBy(event))) {
          inferrer.learn(event);
          if (isOrdered(received.record)) {
            history.learn(event, requireNonNull(received.record));
          }
        }
      } catch (BadEventException rejectedWhenWritten) {
        // It adds no columns. It is rejected when it is written.
      }
    }
  }
}

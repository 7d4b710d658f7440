package dev.firn.flink.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.EventSettings;
import dev.firn.engine.internal.events.JobHistory;
import dev.firn.engine.internal.events.Lane;
import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.DdlEffect;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.RowBatches;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.plan.NumberWatch;
import dev.firn.engine.internal.plan.RuledReceiver;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.TableName;
import dev.firn.feed.internal.Event;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.Origin;
import dev.firn.writer.internal.Shuffle;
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
final class RoutedTable extends RuledReceiver implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RoutedTable.class);
  private static final int MOST_HELD = 10_000;

  /** An event, where Kafka has it if it is from there, and its size. */
  record Arrival(ChangeEvent event, Offsets.@Nullable Entry record, int bytes) {}

  /** What rows are made with, under one definition. */
  private record Form(
      Learner learner,
      JobHistory history,
      Shuffle shuffle,
      RowBatches batches,
      NumberWatch numbers) {}

  private final Workplace place;
  private final TableName name;
  private final TableRule rule;
  private final Consumer<byte[]> output;
  private final BiConsumer<BadEvent, Offsets.@Nullable Entry> rejects;
  private final Deque<Arrival> held = new ArrayDeque<>();

  /** Those in which this router has had rows of the table. */
  private final Set<Lane> lanes = new HashSet<>();

  private @Nullable Form form;

  /** The last full batch, whose memory the next one takes until a flush. */
  private @Nullable ChangeBatch spare;

  private boolean parked;
  private int schemaId;
  private Set<Integer> rescued = Set.of();

  /** What the table had when it was loaded. */
  private Offsets position = Offsets.parse("");

  private Offsets firsts = Offsets.parse("");

  RoutedTable(
      Workplace place,
      TableName name,
      TableRule rule,
      Consumer<byte[]> output,
      BiConsumer<BadEvent, Offsets.@Nullable Entry> rejects) {
    super(rule);
    this.place = place;
    this.name = name;
    this.rule = rule;
    this.output = output;
    this.rejects = rejects;
    redefine();
  }

  TableName name() {
    return name;
  }

  boolean exists() {
    return parked || form != null;
  }

  boolean isParked() {
    return parked;
  }

  boolean skips(Offsets.@Nullable Entry record) {
    return parked || (record != null && position.has(record));
  }

  void accept(Arrival arrival) {
    if (!held.isEmpty() || !write(arrival)) {
      held.add(arrival);
      if (held.size() >= MOST_HELD) {
        release();
      }
    }
  }

  /** Grows the definition for the events that are held, and writes them. */
  void release() {
    while (!held.isEmpty()) {
      redefine(held);
      Arrival first = held.remove();
      if (!write(first)) {
        // What the later events have taught can give this one a new meaning.
        redefine(List.of(first));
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
    if (form != null) {
      form.batches.flush();
    }
    dropSpare();
  }

  void endCheckpoint() {
    firsts = Offsets.parse("");
  }

  @Override
  public ChangeBatch newBatch() {
    ChangeBatch batch = spare;
    spare = null;
    if (batch == null) {
      return requireNonNull(form).shuffle.newBatch();
    }
    batch.clear();
    return batch;
  }

  @Override
  public void accept(ChangeBatch batch) {
    spare = batch;
    NumberWatch numbers = requireNonNull(form).numbers;
    if (!parked && !numbers.admits(batch)) {
      note(Definition.load(place, name, JobNumbers.parking(place, name, numbers)).orElseThrow());
    }
    if (!rescued.containsAll(batch.rescuedFields())) {
      note(
          Definition.load(place, name, Definition.Needs.rescuing(batch.rescuedFields()))
              .orElseThrow());
    }
    String from = firsts.toString();
    if (!parked) {
      requireNonNull(form)
          .shuffle
          .split(
              batch,
              (rows, slot) ->
                  output.accept(Parcel.encode(slot, Parcel.Kind.ROWS, name, schemaId, from, rows)));
    }
  }

  /** Goes to each bucket, as only Flink knows how many writers there are. Each takes it once. */
  @Override
  public void truncate(Origin origin) {
    if (parked || !takes(Event.TRUNCATE)) {
      return;
    }
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(body)) {
      out.writeUTF(UUID.randomUUID().toString());
      origin.writeTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    for (int slot : requireNonNull(form).shuffle.slots()) {
      output.accept(
          Parcel.encode(
              slot, Parcel.Kind.TRUNCATION, name, schemaId, firsts.toString(), body.toByteArray()));
    }
  }

  @Override
  public void close() {
    if (form != null) {
      form.batches.close();
    }
    dropSpare();
  }

  /** Returns false, having done nothing, if the event needs another definition. */
  private boolean write(Arrival arrival) {
    ChangeEvent event = arrival.event;
    Offsets.Entry record = arrival.record;
    if (skips(record)) {
      return true;
    }
    Learner learner = form != null ? form.learner : new Learner(name, Shape.EMPTY, rule, false);
    if (event.kind() == ChangeEvent.Kind.TOMBSTONE || (event.hasNoRow() && form == null)) {
      // Another router may have made the table since.
      if (form == null) {
        redefine();
      }
      if (form == null || skips(record) || (event.removes() && !form.learner.isKeyedBy(event))) {
        return true;
      }
      learner = form.learner;
    }
    String objection = form == null ? null : objection(form, event, record);
    if (objection != null) {
      park(objection);
      return true;
    }
    boolean ordered = form != null && isOrdered(record);
    if (!isTaken(event)
        || (ordered && requireNonNull(form).history.isLate(event, requireNonNull(record)))) {
      return true;
    }
    try {
      event = learner.identify(event);
      if (form != null && learner.needsAnotherKey()) {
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
    } catch (BadEvent bad) {
      rejects.accept(bad, record);
      return true;
    }
    if (ordered && !requireNonNull(form).history.fits(event, requireNonNull(record))) {
      return false;
    }
    if (record != null && !event.hasNoRow()) {
      lanes.add(Lane.of(record));
    }
    if (record != null && firsts.get(record.topic(), record.partition()) == 0) {
      firsts.pass(record);
    }
    requireNonNull(form).batches.write(event, arrival.bytes);
    return true;
  }

  private void park(String because) {
    flush();
    note(Definition.load(place, name, Definition.Needs.parking(because)).orElseThrow());
  }

  /** Why the job cannot go on with the table at an event, if it cannot. */
  private @Nullable String objection(Form now, ChangeEvent event, Offsets.@Nullable Entry record) {
    if (record == null || !isOrdered(record)) {
      return null;
    }
    if (!isTaken(event)) {
      return event.context().ddl().get(0).reason()
          + ". Stop the job, and have the connector send a new snapshot of the table";
    }
    if (event.context().snapshot().starts() && lanes.contains(Lane.of(record))) {
      return JobHistory.SECOND_SNAPSHOT;
    }
    return now.history.objection(event, record);
  }

  /** A table of events takes them as they come. */
  private boolean isOrdered(Offsets.@Nullable Entry record) {
    return record != null && !keepsEvents();
  }

  /** Of DDL, only what empties a table can be applied. */
  private static boolean isTaken(ChangeEvent event) {
    List<DdlEffect> ddl = event.context().ddl();
    return ddl.isEmpty() || ddl.get(0).kind() == DdlEffect.Kind.EMPTIED;
  }

  private void redefine() {
    redefine(held);
  }

  private void redefine(Collection<Arrival> lessons) {
    flush();
    Definition.load(
            place,
            name,
            Definition.Needs.teaching(
                (learner, history) -> teach(lessons, learner, history), JobNumbers.digits(lessons)))
        .ifPresent(
            definition -> {
              note(definition);
              position =
                  place
                      .plan()
                      .offsetsOf(
                          definition.bookmark(place.settings().name()).orElseThrow().position());
              TableDesign design = definition.design();
              if (design != null) {
                Shuffle shuffle =
                    new Shuffle(definition.table(), design.shape(), place.allocator());
                if (form == null && shuffle.slots().length == 1) {
                  LOG.info(
                      "{} is not partitioned into buckets of its key, so it has one writer.", name);
                }
                form =
                    new Form(
                        new Learner(
                            name,
                            ((EventTable) design.source()).shape(),
                            rule,
                            false,
                            EventSettings.rescuesConflicts(place.settings())),
                        Definition.history(place, Optional.of(definition.target())),
                        shuffle,
                        new RowBatches(design.projection(), this),
                        new NumberWatch(design, rule));
              }
            });
  }

  private void dropSpare() {
    if (spare != null) {
      spare.close();
      spare = null;
    }
  }

  private void note(Definition definition) {
    parked = definition.design() == null;
    schemaId = definition.table().schema().schemaId();
    rescued = MergeWriter.rescuedFields(definition.table());
  }

  private void teach(Collection<Arrival> lessons, Learner learner, JobHistory history) {
    for (Arrival arrival : lessons) {
      ChangeEvent event = arrival.event;
      try {
        if (!skips(arrival.record)
            && isTaken(event)
            && (event.kind() != ChangeEvent.Kind.TOMBSTONE || learner.isKeyedBy(event))) {
          learner.learn(event);
          if (isOrdered(arrival.record)) {
            history.learn(event, requireNonNull(arrival.record));
          }
        }
      } catch (BadEvent rejectedWhenWritten) {
        // It teaches nothing.
      }
    }
  }
}

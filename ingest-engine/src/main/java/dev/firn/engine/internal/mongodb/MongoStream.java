package dev.firn.engine.internal.mongodb;

import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.SourcePosition;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.bson.BsonDocument;
import org.bson.RawBsonDocument;
import org.jspecify.annotations.Nullable;

/**
 * Change events as a stream of transactions.
 *
 * <p>A transaction is held back until it is whole, so that the stream can stop in front of one that
 * needs new columns. One that is too large for that is passed on as it comes, and should it then
 * need a column, all since the last commit is read again. Either way the stream first reads on for
 * a while, so that one new plan covers many new columns.
 */
final class MongoStream implements ChangeStream {
  private static final long HELD_BYTES = 8 << 20;
  private static final int LOOK_AHEAD = 20_000;

  /** Where a stream stood between two transactions. */
  record Stand(long time, String token, long lastEvent) {}

  private record Held(CollectionSink sink, ChangeEvent event, int size) {}

  /** What the stream tells its source. */
  interface Owner {
    void stands(Stand stand);

    void release(String position);

    /** Called as the stream closes. */
    void learned(MongoTable table);
  }

  private final Watch watch;
  private final Map<String, CollectionSink> sinks;
  private final Owner owner;
  private final List<Held> held = new ArrayList<>();
  private Stand stand;
  private long limit = Long.MAX_VALUE;
  private long changes;
  private long heldBytes;
  private long unflushedBytes;

  /** The time of the transaction that is being read, or 0. */
  private long open;

  private boolean partlyPassed;
  private boolean outgrown;

  /** Whether the key of the last event's document may be stored. */
  private boolean keyIsOpen;

  MongoStream(Watch watch, Map<String, CollectionSink> sinks, Stand start, Owner owner) {
    this.watch = watch;
    this.sinks = sinks;
    this.stand = start;
    this.owner = owner;
    owner.stands(start);
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    limit = position == null ? Long.MAX_VALUE : ClusterTime.parse(position.text());
  }

  @Override
  public Place advance(Duration wait) {
    while (!outgrown && stand.time < limit) {
      RawBsonDocument event = watch.peek();
      if (open != 0 && watch.complete() >= open) {
        pass();
        moveTo(open, open);
        return Place.BETWEEN_TRANSACTIONS;
      }
      if (event == null || Watch.time(event) > limit) {
        if (open == 0) {
          moveTo(Math.min(limit, watch.complete()), stand.lastEvent);
        }
        return stand.time >= limit
            ? Place.AT_LIMIT
            : partlyPassed ? Place.INSIDE_TRANSACTION : Place.BETWEEN_TRANSACTIONS;
      }
      open = Watch.time(event);
      hold(watch.take());
      if (heldBytes > HELD_BYTES && !outgrown) {
        pass();
        partlyPassed = true;
        return Place.INSIDE_TRANSACTION;
      }
    }
    return stand.time >= limit ? Place.AT_LIMIT : Place.BEFORE_NEW_SHAPE;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(ClusterTime.print(stand.time));
  }

  @Override
  public long changes() {
    return changes;
  }

  @Override
  public void flush() {
    unflushedBytes = 0;
    sinks.values().forEach(CollectionSink::flush);
  }

  @Override
  public void acknowledge(SourcePosition position) {
    owner.release(position.text());
  }

  @Override
  public void close() {
    try (watch) {
      sinks.values().forEach(CollectionSink::close);
      sinks.values().forEach(sink -> owner.learned(sink.learned()));
    }
  }

  private void moveTo(long time, long lastEvent) {
    // A token that is past the time would skip events.
    String token = watch.tokenNamesEvent() && !keyIsOpen ? "" : watch.token();
    stand =
        new Stand(
            Math.max(stand.time, time),
            !token.isEmpty() && ClusterTime.ofToken(token) == time ? token : "",
            lastEvent);
    open = 0;
    partlyPassed = false;
    owner.stands(stand);
  }

  private void hold(RawBsonDocument event) {
    for (String side : List.of("ns", "to")) {
      CollectionSink sink = sink(event, side);
      if (sink != null && List.of("drop", "rename").contains(type(event))) {
        throw new OutOfStep(sink.name(), "it was dropped or renamed");
      }
    }
    CollectionSink sink = changesRow(event) ? sink(event, "ns") : null;
    keyIsOpen = sink != null && sink.hidesNothing();
    if (sink == null) {
      return;
    }
    ChangeEvent change = sink.decode(event);
    int size = event.getByteBuffer().remaining();
    held.add(new Held(sink, change, size));
    heldBytes += size;
    if (!sink.admits(change)) {
      outgrown = true;
      lookAhead();
      if (partlyPassed) {
        throw new OutOfStep(sink.name(), "a large transaction has new fields");
      }
    }
  }

  private void lookAhead() {
    for (int seen = 0; ; seen++) {
      RawBsonDocument event = watch.peek();
      if (event == null
          || (seen >= LOOK_AHEAD && Watch.time(event) > open)
          || List.of("drop", "rename").contains(type(event))) {
        return;
      }
      CollectionSink sink = changesRow(watch.take()) ? sink(event, "ns") : null;
      if (sink != null) {
        sink.admits(sink.decode(event));
      }
    }
  }

  private void pass() {
    held.forEach(one -> one.sink.write(one.event, one.size));
    changes += held.size();
    unflushedBytes += heldBytes;
    held.clear();
    heldBytes = 0;
    if (unflushedBytes > 2 * HELD_BYTES) {
      flush();
    }
  }

  /** The sink of the collection that an event names, unless that has the event already. */
  private @Nullable CollectionSink sink(BsonDocument event, String side) {
    CollectionSink sink =
        event.get(side) instanceof BsonDocument name && name.containsKey("coll")
            ? sinks.get(name.getString("coll").getValue())
            : null;
    return sink != null
            && sink.wants(Watch.time(event))
            && sink.name().schema().equals(event.getDocument(side).getString("db").getValue())
        ? sink
        : null;
  }

  private static boolean changesRow(BsonDocument event) {
    return List.of("insert", "update", "replace", "delete").contains(type(event));
  }

  private static String type(BsonDocument event) {
    return event.getString("operationType").getValue();
  }
}

package dev.firn.mongodb.internal;

import dev.firn.events.format.ChangeEvent;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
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
  private static final long MAX_BUFFERED_BYTES = 8 << 20;
  private static final int MAX_LOOK_AHEAD = 20_000;

  /** A point between two transactions from which a stream can resume. */
  record ResumePoint(long time, String token, long lastEvent) {}

  private record BufferedChange(CollectionSink sink, ChangeEvent event, int size) {}

  /** What the stream tells its source. */
  interface Listener {
    void reached(ResumePoint point);

    void release(String position);

    /** Called as the stream closes. */
    void schemaInferred(MongoTable table);
  }

  private final ChangeStreamCursor cursor;
  private final Map<String, CollectionSink> sinks;
  private final Listener owner;
  private final List<BufferedChange> buffered = new ArrayList<>();
  private ResumePoint resumePoint;
  private long limit = Long.MAX_VALUE;
  private long changeCount;
  private long bufferedBytes;
  private long unflushedBytes;

  /** The time of the transaction that is being read, or 0. */
  private long transactionTime;

  private boolean partlyWritten;
  private boolean needsNewSchema;
  private boolean failsAtNewFields;

  /**
   * Whether the last event's resume token may be stored. It contains the document's key, which may
   * be hidden.
   */
  private boolean mayStoreKey;

  MongoStream(
      ChangeStreamCursor cursor,
      Map<String, CollectionSink> sinks,
      ResumePoint start,
      Listener owner) {
    this.cursor = cursor;
    this.sinks = sinks;
    this.resumePoint = start;
    this.owner = owner;
    owner.reached(start);
  }

  /** For a reader that cannot plan anew, and has to know which table to leave out. */
  MongoStream failingAtNewFields() {
    failsAtNewFields = true;
    return this;
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    limit = position == null ? Long.MAX_VALUE : ClusterTime.parse(position.text());
  }

  @Override
  public ReadState advance(Duration wait) {
    while (!needsNewSchema && resumePoint.time < limit) {
      RawBsonDocument event = cursor.peek();
      if (transactionTime != 0 && cursor.completeUpTo() >= transactionTime) {
        writeBuffered();
        moveTo(transactionTime, transactionTime);
        return ReadState.BETWEEN_TRANSACTIONS;
      }
      if (event == null || ChangeStreamCursor.time(event) > limit) {
        if (transactionTime == 0) {
          moveTo(Math.min(limit, cursor.completeUpTo()), resumePoint.lastEvent);
        }
        return resumePoint.time >= limit
            ? ReadState.AT_LIMIT
            : partlyWritten ? ReadState.INSIDE_TRANSACTION : ReadState.BETWEEN_TRANSACTIONS;
      }
      transactionTime = ChangeStreamCursor.time(event);
      buffer(cursor.take());
      if (bufferedBytes > MAX_BUFFERED_BYTES && !needsNewSchema) {
        writeBuffered();
        partlyWritten = true;
        return ReadState.INSIDE_TRANSACTION;
      }
    }
    return resumePoint.time >= limit ? ReadState.AT_LIMIT : ReadState.BEFORE_SCHEMA_CHANGE;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(ClusterTime.print(resumePoint.time));
  }

  @Override
  public long changeCount() {
    return changeCount;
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
    try (cursor) {
      sinks.values().forEach(CollectionSink::close);
      sinks.values().forEach(sink -> owner.schemaInferred(sink.inferredTable()));
    }
  }

  private void moveTo(long time, long lastEvent) {
    // A token that is past the time would skip events.
    String token = cursor.tokenNamesEvent() && !mayStoreKey ? "" : cursor.token();
    resumePoint =
        new ResumePoint(
            Math.max(resumePoint.time, time),
            !token.isEmpty() && ClusterTime.ofToken(token) == time ? token : "",
            lastEvent);
    transactionTime = 0;
    partlyWritten = false;
    owner.reached(resumePoint);
  }

  private void buffer(RawBsonDocument event) {
    for (String side : List.of("ns", "to")) {
      CollectionSink sink = sink(event, side);
      if (sink != null && needsCopy(event)) {
        throw new TableOutOfSyncException(
            sink.name(),
            type(event).equals(ChangeStreamCursor.OVERSIZED)
                ? "its update at %s is larger than a change stream can carry"
                    .formatted(ClusterTime.print(ChangeStreamCursor.time(event)))
                : "it was dropped or renamed");
      }
    }
    CollectionSink sink = changesRow(event) ? sink(event, "ns") : null;
    mayStoreKey = sink != null && sink.hidesNothing();
    if (sink == null) {
      return;
    }
    ChangeEvent change = sink.decode(event);
    int size = event.getByteBuffer().remaining();
    buffered.add(new BufferedChange(sink, change, size));
    bufferedBytes += size;
    if (!sink.fitsOrWidens(change, event)) {
      needsNewSchema = true;
      lookAhead();
      if (failsAtNewFields) {
        throw new TableOutOfSyncException(sink.name(), "its documents have new fields");
      }
      if (partlyWritten) {
        throw new TableOutOfSyncException(sink.name(), "a large transaction has new fields");
      }
    }
  }

  private void lookAhead() {
    for (int seen = 0; ; seen++) {
      RawBsonDocument event = cursor.peek();
      if (event == null
          || (seen >= MAX_LOOK_AHEAD && ChangeStreamCursor.time(event) > transactionTime)
          || needsCopy(event)) {
        return;
      }
      CollectionSink sink = changesRow(cursor.take()) ? sink(event, "ns") : null;
      if (sink != null) {
        sink.fitsOrWidens(sink.decode(event), event);
      }
    }
  }

  private void writeBuffered() {
    buffered.forEach(one -> one.sink.write(one.event, one.size));
    changeCount += buffered.size();
    unflushedBytes += bufferedBytes;
    buffered.clear();
    bufferedBytes = 0;
    if (unflushedBytes > 2 * MAX_BUFFERED_BYTES) {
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
            && sink.wants(ChangeStreamCursor.time(event))
            && sink.name().schema().equals(event.getDocument(side).getString("db").getValue())
        ? sink
        : null;
  }

  private static boolean needsCopy(BsonDocument event) {
    return List.of("drop", "rename", ChangeStreamCursor.OVERSIZED).contains(type(event));
  }

  private static boolean changesRow(BsonDocument event) {
    return List.of("insert", "update", "replace", "delete").contains(type(event));
  }

  private static String type(BsonDocument event) {
    return event.getString("operationType").getValue();
  }
}

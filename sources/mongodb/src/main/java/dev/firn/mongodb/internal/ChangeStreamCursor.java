package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import com.mongodb.MongoException;
import com.mongodb.ServerCursor;
import com.mongodb.client.ChangeStreamIterable;
import com.mongodb.client.MongoChangeStreamCursor;
import com.mongodb.client.model.changestream.FullDocument;
import com.mongodb.client.model.changestream.FullDocumentBeforeChange;
import dev.firn.catalog.FirnException;
import dev.firn.source.support.Timeouts;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.bson.BsonDocument;
import org.bson.BsonString;
import org.bson.Document;
import org.bson.RawBsonDocument;
import org.bson.codecs.BsonDocumentCodec;
import org.jspecify.annotations.Nullable;

/**
 * A change stream on the database, which knows up to which cluster time it is complete. The events
 * of one transaction share their cluster time.
 */
final class ChangeStreamCursor implements AutoCloseable {
  /** The type of an update that not even the fragments of an event can carry. */
  static final String OVERSIZED = "oversized";

  private static final int WAIT_MILLIS = 50;

  /** The server's codes for an event, and for a fragment, of over 16 MB. */
  private static final Set<Integer> EVENT_TOO_LARGE = Set.of(10334, 7182500);

  /** An event is split only between its fields, and a fragment has at most 16 MB. */
  private static final int MAX_UPDATE_BYTES = (16 << 20) - (64 << 10);

  /**
   * The event, or a marker in its place. It is measured in parts, as $bsonSize has that limit too.
   */
  private static final BsonDocument UNLESS_OVERSIZED =
      BsonDocument.parse(
          """
          {$cond: [
            {$gt: [{$sum: {$map: {in: {$bsonSize: {part: '$$this'}}, input: {$concatArrays: [
              {$objectToArray: {$ifNull: ['$updateDescription.updatedFields', {}]}},
              {$objectToArray: {$ifNull: ['$updateDescription.disambiguatedPaths', {}]}},
              {$ifNull: ['$updateDescription.removedFields', []]},
              {$ifNull: ['$updateDescription.truncatedArrays', []]}]}}}}, %s]},
            {_id: '$_id', operationType: '%s', clusterTime: '$clusterTime', ns: '$ns'},
            '$$ROOT']}
          """
              .formatted(MAX_UPDATE_BYTES, OVERSIZED));

  private static final BsonDocumentCodec CODEC = new BsonDocumentCodec();

  /**
   * Where to start and what to carry.
   *
   * @param from the time of the first events. A new stream claims to have reached its start, so
   *     that must be a time which has passed
   * @param token one that stands at that time, or empty
   * @param images whether to ask for documents before and after a change
   * @param batchSize the most events in an answer, or 0 for as many as fit
   */
  record Request(
      long from, String token, Collection<String> collections, boolean images, int batchSize) {}

  private final MongoSession session;
  private final Request request;
  private final String comment = MongoSession.newComment();
  private final LongConsumer onResume;

  /** The fields of a large event, until its last fragment has come. */
  private final BsonDocument fragments = new BsonDocument();

  private volatile @Nullable MongoChangeStreamCursor<RawBsonDocument> cursor;
  private @Nullable ServerCursor serverCursor;
  private @Nullable RawBsonDocument next;
  private long completeUpTo;
  private String token;
  private String lastEventToken = "";
  private String lastSplitToken = "";
  private long lastEventTime;

  /** That costs the server time for every update, so it begins only once one was too large. */
  private boolean measuresUpdates;

  /** For how long the stream has been read in vain, and where the server stood early in that. */
  private long idleNanos;

  private long awaitedTime;

  /**
   * @param onResume is told the time of the last event, or 0, whenever the stream has had to be
   *     opened again, perhaps on another server. No later event has been handed out by then
   */
  ChangeStreamCursor(MongoSession session, Request request, LongConsumer onResume) {
    this.session = session;
    this.request = request;
    this.onResume = onResume;
    this.completeUpTo = request.from - 1;
    this.token = request.token;
    this.serverCursor = call(() -> open().getServerCursor());
  }

  /** A stream of no collection, which shows only when events happened. */
  static ChangeStreamCursor ofTimes(MongoSession session, long from, int batchSize) {
    return new ChangeStreamCursor(
        session, new Request(from, "", List.of(), false, batchSize), lastEvent -> {});
  }

  static long time(BsonDocument event) {
    return event.getTimestamp("clusterTime").getValue();
  }

  /**
   * The next event, which stays the next until it is taken, or null if none has come in a moment.
   */
  @Nullable RawBsonDocument peek() {
    if (next == null) {
      long started = System.nanoTime();
      long before = completeUpTo;
      next = nextWholeEvent();
      BsonDocument resumeToken = requireNonNull(cursor).getResumeToken();
      if (next != null) {
        completeUpTo = Math.max(completeUpTo, time(next) - 1);
      } else if (resumeToken != null && fragments.isEmpty()) {
        token = resumeToken.getString("_data").getValue();
        // Another shard may still have an event of the very same time.
        completeUpTo =
            Math.max(completeUpTo, ClusterTime.ofToken(token) - (session.isSharded() ? 1 : 0));
      }
      idleNanos =
          next == null && completeUpTo == before ? idleNanos + System.nanoTime() - started : 0;
      requireProgress();
    }
    return next;
  }

  RawBsonDocument take() {
    RawBsonDocument event = requireNonNull(next);
    next = null;
    token = tokenOf(event);
    lastEventToken = token;
    lastEventTime = time(event);
    // Dropping the database ends the stream.
    if (event.getString("operationType").getValue().equals("invalidate")) {
      close();
    }
    return event;
  }

  /** The time up to which every event has been taken. */
  long completeUpTo() {
    return completeUpTo;
  }

  /**
   * Resumes after the last event that was taken. It is empty after one that came in fragments, as a
   * stream that leaves out that collection would refuse its token.
   */
  String token() {
    return token.equals(lastSplitToken) ? "" : token;
  }

  /** Whether the token is that event's own, which spells out its document's key. */
  boolean tokenNamesEvent() {
    return token.equals(lastEventToken);
  }

  @Override
  public void close() {
    MongoChangeStreamCursor<RawBsonDocument> open = cursor;
    cursor = null;
    if (open != null) {
      session.close(open::close);
    }
  }

  private @Nullable RawBsonDocument nextWholeEvent() {
    while (true) {
      RawBsonDocument event = fetch();
      if (event == null || !(event.get("splitEvent") instanceof BsonDocument split)) {
        return event;
      }
      fragments.putAll(event);
      if (split.getNumber("fragment").intValue() == split.getNumber("of").intValue()) {
        fragments.remove("splitEvent");
        RawBsonDocument whole = new RawBsonDocument(fragments, CODEC);
        fragments.clear();
        lastSplitToken = tokenOf(whole);
        return whole;
      }
    }
  }

  private @Nullable RawBsonDocument fetch() {
    MongoChangeStreamCursor<RawBsonDocument> open = cursor;
    if (open != null && open.available() > 0) {
      return open.tryNext();
    }
    RawBsonDocument event = call(() -> Objects.requireNonNullElseGet(cursor, this::open).tryNext());
    // The driver also resumes by itself, which shows only in the cursor's id.
    ServerCursor now = requireNonNull(cursor).getServerCursor();
    if (!Objects.equals(now, serverCursor)) {
      serverCursor = now;
      onResume.accept(lastEventTime);
    }
    return event;
  }

  /** Runs work on the driver's cursor, which after a failure has to be opened again. */
  private <T extends @Nullable Object> T call(Supplier<T> work) {
    return session.callLong(comment, () -> attempt(work));
  }

  private <T extends @Nullable Object> T attempt(Supplier<T> work) {
    try {
      return work.get();
    } catch (MongoException e) {
      close();
      if (!EVENT_TOO_LARGE.contains(e.getCode())) {
        throw e;
      }
      if (measuresUpdates) {
        throw new FirnException.NeedsDecision(
            "A change in %s is larger than a change stream can carry, even in fragments. The lake was left as it is. To go on past it: firn recopy --all"
                .formatted(session.settings()));
      }
      measuresUpdates = true;
      return attempt(work);
    }
  }

  /** A change stream has only what a majority has, and until then answers as if it were idle. */
  private void requireProgress() {
    if (idleNanos < Timeouts.stall().toNanos() / 10) {
      awaitedTime = 0;
    } else if (awaitedTime == 0) {
      awaitedTime = session.now();
    } else if (awaitedTime <= completeUpTo) {
      idleNanos = 0;
    } else if (idleNanos >= Timeouts.stall().toNanos()) {
      throw new FirnException.OutsideFailure(
          "The change stream of %s has made no progress for %d s, although the database has later writes. It carries only what a majority of the members has, so check rs.status(). Nothing is lost; try again."
              .formatted(session.settings(), Timeouts.stall().toSeconds()));
    }
  }

  private static String tokenOf(BsonDocument event) {
    return event.getDocument("_id").getString("_data").getValue();
  }

  /** Opens the stream after the last event that was taken. */
  private MongoChangeStreamCursor<RawBsonDocument> open() {
    ChangeStreamIterable<?> changes =
        session
            .database()
            .watch(stages())
            .showExpandedEvents(true)
            .comment(comment)
            .maxAwaitTime(WAIT_MILLIS, TimeUnit.MILLISECONDS);
    if (request.batchSize > 0) {
      changes.batchSize(request.batchSize);
    }
    if (request.images) {
      changes
          .fullDocument(FullDocument.WHEN_AVAILABLE)
          .fullDocumentBeforeChange(FullDocumentBeforeChange.WHEN_AVAILABLE);
    }
    if (token.isEmpty()) {
      changes.startAtOperationTime(ClusterTime.toBson(request.from));
    } else {
      changes.startAfter(new BsonDocument("_data", new BsonString(token)));
    }
    fragments.clear();
    MongoChangeStreamCursor<RawBsonDocument> opened =
        (MongoChangeStreamCursor<RawBsonDocument>)
            changes.withDocumentClass(RawBsonDocument.class).cursor();
    cursor = opened;
    return opened;
  }

  /** Other collections' events are emptied, not left out, as a token must name an event. */
  private List<Document> stages() {
    Document wanted =
        new Document(
            "$in", List.of("$ns.coll", new Document("$literal", List.copyOf(request.collections))));
    Document emptied =
        Document.parse(
            "{_id: '$_id', operationType: '$operationType', clusterTime: '$clusterTime', to:"
                + " '$to'}");
    Object carried = measuresUpdates ? UNLESS_OVERSIZED : "$$ROOT";
    return List.of(
        new Document("$replaceWith", new Document("$cond", List.of(wanted, carried, emptied))),
        new Document("$changeStreamSplitLargeEvent", new Document()));
  }
}

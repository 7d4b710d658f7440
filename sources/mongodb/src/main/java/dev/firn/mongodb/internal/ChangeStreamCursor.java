package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import com.mongodb.client.ChangeStreamIterable;
import com.mongodb.client.MongoChangeStreamCursor;
import com.mongodb.client.model.changestream.FullDocument;
import com.mongodb.client.model.changestream.FullDocumentBeforeChange;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.bson.BsonDocument;
import org.bson.BsonString;
import org.bson.Document;
import org.bson.RawBsonDocument;
import org.jspecify.annotations.Nullable;

/**
 * A change stream on the database, which knows up to which cluster time it is complete. The events
 * of one transaction share their cluster time.
 */
final class ChangeStreamCursor implements AutoCloseable {
  private static final int WAIT_MILLIS = 50;

  /**
   * Where to start and what to carry.
   *
   * @param from the time of the first events. A new stream claims to have reached its start, so
   *     that must be a time which has passed
   * @param token one that stands at that time, or empty
   * @param images whether to ask for documents before and after a change
   */
  record Request(long from, String token, Collection<String> collections, boolean images) {}

  private final MongoSession session;
  private final Request request;
  private MongoChangeStreamCursor<RawBsonDocument> cursor;
  private @Nullable RawBsonDocument next;
  private long completeUpTo;
  private String token;
  private String lastEventToken = "";

  ChangeStreamCursor(MongoSession session, Request request) {
    this.session = session;
    this.request = request;
    this.completeUpTo = request.from - 1;
    this.token = request.token;
    this.cursor = open(session, request, token);
  }

  /** A stream of no collection, which shows only when events happened. */
  static ChangeStreamCursor ofTimes(MongoSession session, long from) {
    return new ChangeStreamCursor(session, new Request(from, "", List.of(), false));
  }

  static long time(BsonDocument event) {
    return event.getTimestamp("clusterTime").getValue();
  }

  /**
   * The next event, which stays the next until it is taken, or null if none has come in a moment.
   */
  @Nullable RawBsonDocument peek() {
    if (next == null) {
      next = session.call(cursor::tryNext);
      BsonDocument resumeToken = cursor.getResumeToken();
      if (next != null) {
        completeUpTo = Math.max(completeUpTo, time(next) - 1);
      } else if (resumeToken != null) {
        token = resumeToken.getString("_data").getValue();
        // Another shard may still have an event of the very same time.
        completeUpTo =
            Math.max(completeUpTo, ClusterTime.ofToken(token) - (session.isSharded() ? 1 : 0));
      }
    }
    return next;
  }

  RawBsonDocument take() {
    RawBsonDocument event = requireNonNull(next);
    next = null;
    token = event.getDocument("_id").getString("_data").getValue();
    lastEventToken = token;
    // Dropping the database ends the stream.
    if (event.getString("operationType").getValue().equals("invalidate")) {
      cursor.close();
      cursor = open(session, request, token);
    }
    return event;
  }

  /** The time up to which every event has been taken. */
  long completeUpTo() {
    return completeUpTo;
  }

  /** Resumes after the last event that was taken. */
  String token() {
    return token;
  }

  /** Whether the token is that event's own, which spells out its document's key. */
  boolean tokenNamesEvent() {
    return token.equals(lastEventToken);
  }

  @Override
  public void close() {
    cursor.close();
  }

  private static MongoChangeStreamCursor<RawBsonDocument> open(
      MongoSession session, Request request, String token) {
    // Other collections' events are emptied rather than left out, as a token must name an event of
    // the stream.
    Document wanted =
        new Document(
            "$in", List.of("$ns.coll", new Document("$literal", List.copyOf(request.collections))));
    Document emptied =
        Document.parse(
            "{_id: '$_id', operationType: '$operationType', clusterTime: '$clusterTime', to:"
                + " '$to'}");
    Document stage =
        new Document("$replaceWith", new Document("$cond", List.of(wanted, "$$ROOT", emptied)));
    ChangeStreamIterable<?> changes =
        session
            .database()
            .watch(List.of(stage))
            .showExpandedEvents(true)
            .maxAwaitTime(WAIT_MILLIS, TimeUnit.MILLISECONDS);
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
    return (MongoChangeStreamCursor<RawBsonDocument>)
        session.call(changes.withDocumentClass(RawBsonDocument.class)::cursor);
  }
}

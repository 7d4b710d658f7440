package dev.firn.engine.internal.mongodb;

import static java.util.Objects.requireNonNull;

import com.mongodb.client.ChangeStreamIterable;
import com.mongodb.client.MongoChangeStreamCursor;
import com.mongodb.client.model.changestream.FullDocument;
import com.mongodb.client.model.changestream.FullDocumentBeforeChange;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.bson.BsonArray;
import org.bson.BsonDocument;
import org.bson.BsonString;
import org.bson.RawBsonDocument;
import org.jspecify.annotations.Nullable;

/**
 * A change stream on the database, a time at a time: the events of one transaction share their
 * cluster time.
 */
final class Watch implements AutoCloseable {
  private static final int WAIT_MILLIS = 50;

  /**
   * Where to start and what to carry.
   *
   * @param after the time after which events are wanted
   * @param token one that stands at that time, or empty
   * @param images whether to ask for documents before and after a change
   */
  record Request(long after, String token, Collection<String> collections, boolean images) {}

  private final Server server;
  private final MongoChangeStreamCursor<RawBsonDocument> cursor;
  private @Nullable RawBsonDocument next;
  private long complete;
  private String token;
  private boolean invalidated;

  Watch(Server server, Request request) {
    this.server = server;
    this.complete = request.after;
    this.token = request.token;
    // Other collections' events are emptied rather than left out, as a token must name an event of
    // the stream.
    BsonDocument stage =
        BsonDocument.parse(
            "{$replaceWith: {$cond: [{$in: ['$ns.coll', {$literal: []}]}, '$$ROOT', {_id: '$_id',"
                + " operationType: '$operationType', clusterTime: '$clusterTime', to: '$to'}]}}");
    stage
        .getDocument("$replaceWith")
        .getArray("$cond")
        .get(0)
        .asDocument()
        .getArray("$in")
        .get(1)
        .asDocument()
        .put("$literal", new BsonArray(request.collections.stream().map(BsonString::new).toList()));
    this.cursor =
        server.ask(
            database -> {
              ChangeStreamIterable<?> changes =
                  database
                      .watch(List.of(stage))
                      .showExpandedEvents(true)
                      .maxAwaitTime(WAIT_MILLIS, TimeUnit.MILLISECONDS);
              if (request.images) {
                changes
                    .fullDocument(FullDocument.WHEN_AVAILABLE)
                    .fullDocumentBeforeChange(FullDocumentBeforeChange.WHEN_AVAILABLE);
              }
              if (request.token.isEmpty()) {
                changes.startAtOperationTime(ClusterTime.toBson(request.after + 1));
              } else {
                changes.startAfter(new BsonDocument("_data", new BsonString(request.token)));
              }
              return (MongoChangeStreamCursor<RawBsonDocument>)
                  changes.withDocumentClass(RawBsonDocument.class).cursor();
            });
  }

  static long time(BsonDocument event) {
    return event.getTimestamp("clusterTime").getValue();
  }

  /**
   * The next event, which stays the next until it is taken, or null if none has come in a moment.
   */
  @Nullable RawBsonDocument peek() {
    if (next == null && !invalidated) {
      next = server.ask(unused -> cursor.tryNext());
      BsonDocument mark = cursor.getResumeToken();
      if (next != null) {
        complete = Math.max(complete, time(next) - 1);
      } else if (mark != null) {
        token = mark.getString("_data").getValue();
        // Another shard may still have an event of the very same time.
        complete = Math.max(complete, ClusterTime.ofToken(token) - (server.isSharded() ? 1 : 0));
      }
    }
    return next;
  }

  RawBsonDocument take() {
    RawBsonDocument event = requireNonNull(next);
    next = null;
    token = event.getDocument("_id").getString("_data").getValue();
    if (event.getString("operationType").getValue().equals("invalidate")) {
      invalidated = true;
      complete = Math.max(complete, time(event));
    }
    return event;
  }

  /** The time up to which every event has been taken. */
  long complete() {
    return complete;
  }

  /** Resumes after the last event that was taken. */
  String token() {
    return token;
  }

  /** Whether the database was dropped, which ends the stream. */
  boolean isInvalidated() {
    return invalidated;
  }

  @Override
  public void close() {
    cursor.close();
  }
}

package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DocumentKey;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RawMessage;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.bson.BsonDocument;
import org.bson.BsonString;

/**
 * Turns BSON into events by way of Extended JSON, so that a live database and a file of its events
 * give the same tables. One thread uses an instance.
 */
final class BsonEventDecoder {
  private final TableName table;
  private final List<String> key;
  private final EventFormat format;

  BsonEventDecoder(MongoTable table) {
    this.table = table.name();
    this.key = table.documents().schema().key();
    this.format = EventFormat.named("mongodb-change-stream", Optional.of(table.name()));
  }

  /** Decodes an insert, update, replace or delete. */
  ChangeEvent change(BsonDocument event) {
    return parkIfBad(
        () -> {
          ChangeEvent change = requireNonNull(format.decode(RawMessage.of(event.toJson())));
          DocumentKey stated = change.context().documentKey();
          return key.size() == 1
              ? change
              : DocumentKey.keyed(change, key, stated == null ? Fields.NONE : stated.fields());
        });
  }

  ChangeEvent document(BsonDocument document) {
    ChangeEvent insert =
        change(
            new BsonDocument("operationType", new BsonString("insert"))
                .append("fullDocument", document));
    return new ChangeEvent(
        table,
        ChangeEvent.Kind.READ,
        insert.before(),
        insert.after(),
        insert.key(),
        insert.origin());
  }

  /** Widens the schema if need be, and returns whether the event fitted as it was. */
  boolean fitsOrWidens(SchemaInferrer inferrer, ChangeEvent event) {
    return parkIfBad(
        () -> {
          boolean fits = inferrer.fits(event);
          if (!fits) {
            inferrer.learn(event);
          }
          return fits;
        });
  }

  private <T> T parkIfBad(Supplier<T> step) {
    try {
      return step.get();
    } catch (BadEventException e) {
      throw TableOutOfSyncException.permanent(table, "a document cannot be a row: " + e.reason());
    }
  }
}

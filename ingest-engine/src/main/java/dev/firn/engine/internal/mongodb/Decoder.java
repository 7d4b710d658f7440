package dev.firn.engine.internal.mongodb;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.DocumentKey;
import dev.firn.engine.internal.events.format.EventFormat;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.events.format.Message;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.bson.BsonDocument;
import org.bson.BsonString;

/**
 * Turns BSON into events by way of Extended JSON, so that a live database and a file of its events
 * give the same tables. One thread uses an instance.
 */
final class Decoder {
  private final TableName table;
  private final List<String> key;
  private final EventFormat format;

  Decoder(MongoTable table) {
    this.table = table.name();
    this.key = table.documents().shape().key();
    this.format = EventFormat.named("mongodb-change-stream", Optional.of(table.name()));
  }

  /** Takes an insert, update, replace or delete. */
  ChangeEvent change(BsonDocument event) {
    return guarded(
        () -> {
          ChangeEvent change = requireNonNull(format.decode(Message.of(event.toJson())));
          DocumentKey told = change.context().documentKey();
          return key.size() == 1
              ? change
              : DocumentKey.keyed(change, key, told == null ? Fields.NONE : told.fields());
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

  /** Grows the shape if need be, and returns whether the event fitted as it was. */
  boolean admits(Learner learner, ChangeEvent event) {
    return guarded(
        () -> {
          boolean fits = learner.fits(event);
          if (!fits) {
            learner.learn(event);
          }
          return fits;
        });
  }

  private <T> T guarded(Supplier<T> step) {
    try {
      return step.get();
    } catch (BadEvent e) {
      throw OutOfStep.forGood(table, "a document cannot be a row: " + e.reason());
    }
  }
}

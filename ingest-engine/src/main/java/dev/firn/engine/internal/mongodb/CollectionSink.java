package dev.firn.engine.internal.mongodb;

import com.mongodb.ReadConcern;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.Edits;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.RowBatches;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
import org.bson.BsonDocument;
import org.bson.BsonValue;
import org.jspecify.annotations.Nullable;

/** Takes one collection's events, and hands them to its receiver in batches. */
final class CollectionSink extends RowBatches {
  private final Server server;
  private final MongoTable table;
  private final long from;
  private final Decoder decoder;
  private final Learner learner;

  /** Takes whether the table may be copied again for a wider type. */
  CollectionSink(Server server, Subscription subscription, boolean mayCopy) {
    super(MongoTable.ofDocuments(subscription.projection()), subscription.receiver());
    this.server = server;
    this.table = (MongoTable) subscription.projection().table();
    this.from = ClusterTime.parse(subscription.from());
    this.decoder = new Decoder(table.name());
    this.learner = table.learner(mayCopy);
  }

  TableName name() {
    return table.name();
  }

  boolean wants(long time) {
    return time > from;
  }

  /** The table as the events have shown it. */
  MongoTable learned() {
    return table.with(learner.shape());
  }

  ChangeEvent decode(BsonDocument event) {
    ChangeEvent change = decoder.change(event);
    Fields row = change.after();
    for (int field = 0; field < row.size(); field++) {
      if (row.value(field) instanceof Edits
          && table.documents().rule().column(row.name(field)).mask()) {
        row.set(field, lookUp(event.getDocument("documentKey").get("_id"), row.name(field)), null);
      }
    }
    return change;
  }

  /** Grows the shape if need be, and returns whether the event fitted as it was. */
  boolean admits(ChangeEvent event) {
    return decoder.guarded(
        () -> {
          boolean fits = learner.fits(event);
          if (!fits) {
            learner.learn(event);
          }
          return fits;
        });
  }

  /**
   * A hash cannot be patched, so the field is read as it is now. If that is later, the log has the
   * change that sets it right.
   */
  private @Nullable Object lookUp(BsonValue id, String field) {
    BsonDocument document =
        server.ask(
            database ->
                database
                    .getCollection(name().table(), BsonDocument.class)
                    .withReadConcern(ReadConcern.MAJORITY)
                    .find(new BsonDocument("_id", new BsonDocument("$eq", id)))
                    .first());
    return document == null ? null : decoder.document(document).after().get(field);
  }
}

package dev.firn.engine.internal.mongodb;

import static java.util.Objects.requireNonNull;

import com.mongodb.ReadConcern;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.Edits;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.RowBatches;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.bson.BsonDocument;

/** Takes one collection's events, and hands them to its receiver in batches. */
final class CollectionSink extends RowBatches {
  private final Server server;
  private final MongoTable table;
  private final long from;
  private final Decoder decoder;
  private final Learner learner;
  private final Set<String> masked;
  private final boolean hidesNothing;

  /** Takes whether the table may be copied again for a wider type. */
  CollectionSink(Server server, Subscription subscription, boolean mayCopy) {
    super(MongoTable.ofDocuments(subscription.projection()), subscription.receiver());
    this.server = server;
    this.table = (MongoTable) subscription.projection().table();
    this.from = ClusterTime.parse(subscription.from());
    this.decoder = new Decoder(table.name());
    this.learner = table.learner(mayCopy);
    List<Projection.Output> outputs = subscription.projection().outputs();
    this.masked =
        outputs.stream()
            .filter(Projection.Output::masked)
            .map(output -> output.column().name())
            .collect(Collectors.toSet());
    this.hidesNothing =
        masked.isEmpty()
            && outputs.size() == table.columns().size()
            && table.documents().rule().hiddenNames().isEmpty();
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

  boolean admits(ChangeEvent event) {
    return decoder.admits(learner, event);
  }

  boolean hidesNothing() {
    return hidesNothing;
  }

  ChangeEvent decode(BsonDocument event) {
    ChangeEvent change = decoder.change(event);
    BsonDocument key = event.getDocument("documentKey");
    // A document whose shard key changes is deleted on one shard and inserted on another, and the
    // stream may have the two in either order.
    if (change.removes()
        && server.isSharded()
        && event.containsKey("txnNumber")
        && key.size() > 1) {
      return lookUp(key)
          .map(
              row ->
                  new ChangeEvent(
                      name(),
                      ChangeEvent.Kind.UPDATE,
                      Fields.NONE,
                      row,
                      change.key(),
                      change.origin()))
          .orElse(change);
    }
    Fields row = change.after();
    for (int field = 0; field < row.size(); field++) {
      String name = row.name(field);
      // A hash cannot be patched.
      if (row.value(field) instanceof Edits && masked.contains(name)) {
        row.set(field, lookUp(key).map(now -> now.get(name)).orElse(null), null);
      }
    }
    return change;
  }

  /**
   * A document as it is now. If that is later than its event, the log has the changes that set it
   * right.
   */
  private Optional<Fields> lookUp(BsonDocument key) {
    BsonDocument filter =
        new BsonDocument("_id", new BsonDocument("$eq", requireNonNull(key.get("_id"))));
    return server
        .ask(
            database ->
                Optional.ofNullable(
                    database
                        .getCollection(name().table(), BsonDocument.class)
                        .withReadConcern(ReadConcern.MAJORITY)
                        .find(filter)
                        .first()))
        .map(document -> decoder.document(document).after());
  }
}

package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.Fields;
import dev.firn.events.format.JsonEdits;
import dev.firn.events.schema.EventRowBatcher;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.table.Projection;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.bson.BsonDocument;
import org.bson.BsonValue;
import org.bson.Document;
import org.bson.RawBsonDocument;

/** Takes one collection's events, and hands them to its receiver in batches. */
final class CollectionSink extends EventRowBatcher {
  private final MongoSession session;
  private final MongoTable table;
  private final long from;
  private final BsonEventDecoder decoder;
  private final SchemaInferrer inferrer;
  private final Set<String> masked;
  private final boolean hidesNothing;

  /**
   * @param mayCopy whether the table may be copied again for a wider type
   */
  CollectionSink(MongoSession session, TableSubscription subscription, boolean mayCopy) {
    super(MongoTable.ofDocuments(subscription.projection()), subscription.receiver());
    this.session = session;
    this.table = (MongoTable) subscription.projection().table();
    this.from = ClusterTime.parse(subscription.from().text());
    this.decoder = new BsonEventDecoder(table);
    this.inferrer = table.newInferrer(mayCopy);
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
  MongoTable inferredTable() {
    return table.with(inferrer.schema());
  }

  boolean fitsOrWidens(ChangeEvent change, BsonDocument event) {
    return copyIfBad(event, () -> decoder.fitsOrWidens(inferrer, change));
  }

  boolean hidesNothing() {
    return hidesNothing;
  }

  ChangeEvent decode(RawBsonDocument event) {
    return copyIfBad(event, () -> session.forTable(name(), () -> complete(event)));
  }

  /** The log keeps a bad change for good, whereas a copy succeeds once the document is mended. */
  private <T> T copyIfBad(BsonDocument event, Supplier<T> step) {
    try {
      return step.get();
    } catch (BadEventException e) {
      throw new TableOutOfSyncException(
          name(),
          "its change at %s cannot be a row: %s"
              .formatted(ClusterTime.print(ChangeStreamCursor.time(event)), e.reason()));
    }
  }

  /** Decodes an event, and looks up what a row needs beyond it. */
  private ChangeEvent complete(RawBsonDocument event) {
    ChangeEvent change = decoder.change(event);
    if (change.kind() != ChangeEvent.Kind.PATCH) {
      return change;
    }
    // The shard key changes. After a copy that outlasted its snapshot, the old key may have no row.
    if (table.documents().schema().key().size() > 1 && !change.before().isEmpty()) {
      Fields whole = lookUp(event, change).orElse(null);
      if (whole != null) {
        return new ChangeEvent(
            name(), ChangeEvent.Kind.UPDATE, change.before(), whole, change.key(), change.origin());
      }
    }
    Fields row = change.after();
    for (int field = 0; field < row.size(); field++) {
      String name = row.name(field);
      // A hash cannot be patched.
      if (row.value(field) instanceof JsonEdits && masked.contains(name)) {
        row.set(field, lookUp(event, change).map(whole -> whole.get(name)).orElse(null), null);
      }
    }
    return change;
  }

  /**
   * The document that an update has left. Once the server no longer has that time, it is the
   * document as it is now, and the log has the changes that set the row right. Those include a
   * later change of its shard key, for which the document is looked up again.
   */
  private Optional<Fields> lookUp(BsonDocument event, ChangeEvent change) {
    BsonValue id = requireNonNull(event.getDocument("documentKey").get("_id"));
    Document find =
        new Document("find", name().table())
            .append("filter", new Document("_id", new Document("$eq", id)));
    Document then =
        new Document("level", "snapshot").append("atClusterTime", event.get("clusterTime"));
    List<BsonDocument> found;
    try {
      found = session.find(find.append("readConcern", then));
    } catch (FirnException e) {
      if (!MongoSession.SNAPSHOT_GONE.contains(MongoSession.errorCode(e))) {
        throw e;
      }
      found = session.find(find.append("readConcern", new Document("level", "majority")));
    }
    return found.stream()
        .map(document -> decoder.document(document).after())
        .filter(document -> hasShardKeyOf(document, change))
        .findAny();
  }

  private boolean hasShardKeyOf(Fields document, ChangeEvent change) {
    return table.documents().schema().key().stream()
        .skip(1)
        .allMatch(name -> Objects.equals(document.get(name), change.after().get(name)));
  }
}

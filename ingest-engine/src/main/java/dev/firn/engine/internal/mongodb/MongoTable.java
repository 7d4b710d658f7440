package dev.firn.engine.internal.mongodb;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.events.format.FieldType;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.Lineage;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsInferredSchema;
import dev.firn.engine.internal.source.SupportsLineage;
import dev.firn.engine.internal.source.SupportsNumberWidening;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.types.Type;

/**
 * A collection, with the columns that its documents have shown.
 *
 * @param identity its UUID, which a collection that replaces it does not have
 */
record MongoTable(EventTable documents, String identity)
    implements SourceTable, SupportsInferredSchema, SupportsLineage, SupportsNumberWidening {
  private static final int FORMAT = 1;

  /** Of a collection that has never had a document. */
  static final Shape EMPTY =
      new Shape(List.of(new Shape.Column(1, "_id", FieldType.UNKNOWN)), List.of("_id"));

  static MongoTable fromJson(TableName name, TableRule rule, TableFingerprint fingerprint) {
    JsonNode json = Json.stamped(fingerprint.text(), FORMAT, "uuid");
    return new MongoTable(
        new EventTable(name, Shape.fromJson(json.path("shape").toString()), rule),
        json.path("uuid").asText());
  }

  MongoTable with(Shape shape) {
    return new MongoTable(new EventTable(name(), shape, documents.rule()), identity);
  }

  /** The table under the key that identifies the collection's documents now. */
  MongoTable keyedBy(List<String> key) {
    if (documents.rule().form().append() || key.equals(documents.shape().key())) {
      return this;
    }
    MongoTable keyed = with(new Shape(documents.shape().columns(), key, key.size() > 1 ? 1 : 0));
    return keyed.with(keyed.learner(false).shape());
  }

  Learner learner(boolean mayCopy) {
    return new Learner(name(), documents.shape(), documents.rule(), mayCopy);
  }

  /** The same projection, as the writers of events take it. */
  static Projection ofDocuments(Projection projection) {
    return new Projection(((MongoTable) projection.table()).documents, projection.outputs());
  }

  @Override
  public TableName name() {
    return documents.name();
  }

  @Override
  public Lineage lineage() {
    return new Lineage(Set.of(identity), List.of());
  }

  @Override
  public List<SourceColumn> columns() {
    return documents.columns();
  }

  @Override
  public List<Integer> key() {
    return documents.key();
  }

  @Override
  public boolean isInShardKey(SourceColumn column) {
    return documents.isInShardKey(column);
  }

  @Override
  public Optional<Type> firstNumberType(SourceColumn column) {
    return documents.firstNumberType(column);
  }

  @Override
  public boolean cameAfterHidden(SourceColumn column) {
    return false;
  }

  /**
   * A copy that outlasts its snapshot misses documents that the log will update and then delete.
   */
  @Override
  public boolean needsKnownValues() {
    return false;
  }

  @Override
  public TableFingerprint fingerprint() {
    return new TableFingerprint(
        Json.stamped(FORMAT)
            .put("uuid", identity)
            .set("shape", Json.parse(documents.fingerprint().text()))
            .toString());
  }

  @Override
  public Drift driftSince(TableFingerprint fingerprint) {
    MongoTable old = fromJson(name(), documents.rule(), fingerprint);
    if (!old.identity.equals(identity)) {
      return Drift.needsRecopy("another collection has taken its name");
    }
    if (documents.rule().form().append()) {
      return Drift.NONE;
    }
    if (!old.key().get(0).equals(key().get(0))) {
      return Drift.needsRecopy("its first document has shown the type of _id");
    }
    List<String> oldKey = old.documents.shape().key();
    if (oldKey.equals(documents.shape().key())) {
      return Drift.NONE;
    }
    // The earlier key may have merged documents, and changes from its time do not name this one.
    // Either shows in the keys that the table ends up with, so those are compared.
    return documents.canRekeyFrom(oldKey)
        ? new Drift(Optional.empty(), true, Set.copyOf(key()), Optional.empty())
        : Drift.needsRecopy("its documents are now identified by " + documents.shape().key());
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    return documents.initialValue(output, fingerprint);
  }
}

package dev.firn.mongodb.internal;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.FieldType;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableLineage;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.types.Type;

/**
 * A collection, with the columns that its documents have shown.
 *
 * @param identity its UUID, which a collection that replaces it does not have
 * @param firstSyncColumns the names that a scan has found which began at the pipeline's first sync
 */
record MongoTable(EventTable documents, String identity, Set<String> firstSyncColumns)
    implements SourceTable, SupportsInferredSchema, SupportsLineage, SupportsNumberWidening {
  private static final int FORMAT = 1;

  /** The schema of a collection that has never had a document. */
  static final InferredSchema EMPTY =
      new InferredSchema(
          List.of(new InferredSchema.Column(1, "_id", FieldType.UNKNOWN)), List.of("_id"));

  MongoTable(EventTable documents, String identity) {
    this(documents, identity, Set.of());
  }

  static MongoTable fromJson(TableName name, TableRule rule, TableFingerprint fingerprint) {
    JsonNode json = JsonTrees.versioned(fingerprint.text(), FORMAT, "uuid");
    return new MongoTable(
        new EventTable(name, InferredSchema.fromJson(json.path("shape").toString()), rule),
        json.path("uuid").asText());
  }

  MongoTable with(InferredSchema schema) {
    return new MongoTable(
        new EventTable(name(), schema, documents.rule()), identity, firstSyncColumns);
  }

  MongoTable asOfFirstSync() {
    return new MongoTable(
        documents, identity, Set.copyOf(columns().stream().map(SourceColumn::name).toList()));
  }

  /** The table under the key that identifies the collection's documents now. */
  MongoTable keyedBy(List<String> key) {
    if (documents.rule().writeMode().append() || key.equals(documents.schema().key())) {
      return this;
    }
    MongoTable keyed =
        with(new InferredSchema(documents.schema().columns(), key, key.size() > 1 ? 1 : 0));
    return keyed.with(keyed.newInferrer(false).schema());
  }

  SchemaInferrer newInferrer(boolean mayCopy) {
    return new SchemaInferrer(name(), documents.schema(), documents.rule(), mayCopy);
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
  public TableLineage lineage() {
    return new TableLineage(Set.of(identity), List.of());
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
  public boolean wasThereAtFirstSync(SourceColumn column) {
    return firstSyncColumns.contains(column.name());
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
        JsonTrees.versioned(FORMAT)
            .put("uuid", identity)
            .set("shape", JsonTrees.parse(documents.fingerprint().text()))
            .toString());
  }

  @Override
  public SchemaDiff diffSince(TableFingerprint fingerprint) {
    MongoTable old = fromJson(name(), documents.rule(), fingerprint);
    if (!old.identity.equals(identity)) {
      return SchemaDiff.needsRecopy("another collection has taken its name");
    }
    if (documents.rule().writeMode().append()) {
      return SchemaDiff.NONE;
    }
    if (!old.key().get(0).equals(key().get(0))) {
      return SchemaDiff.needsRecopy("its first document has shown the type of _id");
    }
    List<String> oldKey = old.documents.schema().key();
    if (oldKey.equals(documents.schema().key())) {
      return SchemaDiff.NONE;
    }
    // The earlier key may have merged documents, and changes from its time do not name this one.
    // Either shows in the keys that the table ends up with, so those are compared.
    return documents.canRekeyFrom(oldKey)
        ? new SchemaDiff(Optional.empty(), true, Set.copyOf(key()), Optional.empty())
        : SchemaDiff.needsRecopy("its documents are now identified by " + documents.schema().key());
  }

  @Override
  public InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    return documents.initialValue(output, fingerprint);
  }
}

package dev.firn.events.format;

import static dev.firn.events.format.JsonTokens.nextField;

import com.fasterxml.jackson.core.JsonParser;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The events of a MongoDB change stream. Each top-level field of a document is a column. */
final class MongoChangeStreamFormat implements EventFormat {
  private static final List<String> KEY = DocumentKey.ID_ALONE;

  /** Events that change no document. A dropped database has had a drop for each collection. */
  private static final Set<String> NOTICES =
      Set.of(
          "create",
          "createIndexes",
          "dropIndexes",
          "modify",
          "dropDatabase",
          "invalidate",
          "shardCollection",
          "refineCollectionShardKey");

  private static final class Envelope {
    private @Nullable String operation;
    private Fields namespace = Fields.NONE;
    private Fields key = Fields.NONE;
    private Fields shardKey = Fields.NONE;
    private long time;
    private Fields before = Fields.NONE;
    private Fields document = Fields.NONE;
    private @Nullable UpdateDescription update;
    private @Nullable Long clusterTime;
    private @Nullable Long wallTime;
    private @Nullable Long transaction;
  }

  private final TableNameResolver tables;

  MongoChangeStreamFormat(TableNameResolver tables) {
    this.tables = tables;
  }

  @Override
  public @Nullable ChangeEvent decode(RawMessage message) {
    Envelope parts = JsonTokens.object(message, MongoChangeStreamFormat::read);
    if (parts == null || (parts.operation != null && NOTICES.contains(parts.operation))) {
      return null;
    }
    if (parts.operation == null) {
      throw new BadEventException(
          "it has no operationType, so it is no whole event of a change stream. Check"
              + " source.format");
    }
    TableName table =
        tables.resolve(
            parts.namespace.get("db") instanceof String name ? name : null,
            parts.namespace.get("coll") instanceof String name ? name : null,
            "ns");
    if (parts.operation.equals("reshardCollection") && parts.shardKey.isEmpty()) {
      return null;
    }
    Fields key = withoutPaths(parts.key);
    Fields before = parts.before.isEmpty() ? Fields.NONE : withKey(parts.before, key);
    ChangeOrigin origin =
        Literals.origin(
            parts.wallTime != null ? parts.wallTime : parts.clusterTime,
            parts.transaction,
            null,
            null);
    ChangeEvent.Kind kind =
        switch (parts.operation) {
          case "insert" -> ChangeEvent.Kind.INSERT;
          case "replace" -> ChangeEvent.Kind.UPDATE;
          case "update" ->
              parts.document.isEmpty() ? ChangeEvent.Kind.PATCH : ChangeEvent.Kind.UPDATE;
          case "delete" -> ChangeEvent.Kind.DELETE;
          case "drop" -> ChangeEvent.Kind.TRUNCATE;
          case "reshardCollection" -> ChangeEvent.Kind.RESHARD;
          case "rename" ->
              throw new BadEventException(
                  table, "it renames a collection, and events cannot move rows to another table");
          default ->
              throw new BadEventException(table, "its operationType is not one that Firn knows");
        };
    Fields stated = kind == ChangeEvent.Kind.RESHARD ? parts.shardKey : parts.key;
    EventContext context =
        EventContext.at(new EventTime((parts.time >>> 32) * 1000, parts.time & 0xffffffffL))
            .with(stated.isEmpty() ? null : new DocumentKey(stated, Math.max(1, parts.time)));
    return switch (kind) {
      case TRUNCATE, RESHARD ->
          new ChangeEvent(table, kind, Fields.NONE, Fields.NONE, KEY, origin, context);
      case DELETE ->
          new ChangeEvent(
              table, kind, before.isEmpty() ? key : before, Fields.NONE, KEY, origin, context);
      default ->
          new ChangeEvent(
              table, kind, before, withKey(after(parts, kind, table), key), KEY, origin, context);
    };
  }

  private static Fields after(Envelope parts, ChangeEvent.Kind kind, TableName table) {
    if (kind == ChangeEvent.Kind.PATCH && parts.update != null) {
      return parts.update.fields();
    }
    if (parts.document.isEmpty()) {
      throw new BadEventException(
          table,
          "it has no " + (kind == ChangeEvent.Kind.PATCH ? "updateDescription" : "fullDocument"));
    }
    return parts.document;
  }

  private static Fields withKey(Fields fields, Fields key) {
    // The key has the shard key as it was, which an update may change.
    return fields.indexOf("_id") >= 0 ? fields : fields.fillFrom(key);
  }

  private static Envelope read(JsonParser json) throws IOException {
    Envelope parts = new Envelope();
    for (String name = nextField(json); name != null; name = nextField(json)) {
      switch (name) {
        case "operationType" -> parts.operation = JsonTokens.string(json, name);
        case "ns" -> parts.namespace = JsonTokens.fields(json, name);
        case "documentKey" -> parts.key = ExtendedJson.document(json, name);
        case "operationDescription" ->
            parts.shardKey =
                JsonTokens.fields(JsonTokens.fields(JsonTokens.value(json)).get("shardKey"));
        case "fullDocument" -> parts.document = ExtendedJson.document(json, name);
        case "fullDocumentBeforeChange" -> parts.before = ExtendedJson.document(json, name);
        case "updateDescription" ->
            parts.update = JsonTokens.isObject(json, name) ? UpdateDescription.read(json) : null;
        case "clusterTime" -> {
          Object time = JsonTokens.value(json);
          parts.time = ExtendedJson.clusterTime(time);
          parts.clusterTime =
              parts.time != 0 ? (Long) ((parts.time >>> 32) * 1000) : ExtendedJson.millis(time);
        }
        case "wallTime" -> parts.wallTime = ExtendedJson.millis(JsonTokens.value(json));
        case "txnNumber" ->
            parts.transaction =
                ExtendedJson.decoded(JsonTokens.value(json)) instanceof Long number ? number : null;
        case "splitEvent" ->
            throw new BadEventException(
                "it is a fragment of an event. Watch without $changeStreamSplitLargeEvent");
        default -> json.skipChildren();
      }
    }
    return parts;
  }

  /** A shard key is part of a document's key, and a nested one has a dotted name there. */
  private static Fields withoutPaths(Fields key) {
    Fields plain = new Fields();
    for (int field = 0; field < key.size(); field++) {
      if (!key.name(field).contains(".")) {
        plain.add(key.name(field), key.value(field), key.type(field));
      }
    }
    return plain;
  }
}

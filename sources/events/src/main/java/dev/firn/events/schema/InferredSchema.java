package dev.firn.events.schema;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.format.FieldType;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.SourceColumn;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;

/**
 * What has been inferred of a table. It only ever grows, so the events before still fit it. Its
 * JSON form is the table's fingerprint, and part of Firn's state format.
 *
 * @param key the names of the key's columns; none if rows are told apart only by their values
 * @param shardKeySince 0, unless the key follows a shard key of MongoDB. Then it is the cluster
 *     time from which events name this key
 * @param database the one that its events are from; empty until one has said
 * @param columnsAtHidden how many columns it had after the first event with a hidden one; else 0
 */
public record InferredSchema(
    List<Column> columns,
    List<String> key,
    long shardKeySince,
    String database,
    ColumnDefaults defaults,
    int columnsAtHidden) {
  public static final InferredSchema EMPTY = new InferredSchema(List.of(), List.of());

  private static final int FORMAT = 1;

  /** Marks the fingerprint as an event source's, since a database's has a key and columns too. */
  private static final String MARKER_FIELD = "learned";

  /** A column. Its id is new whenever the lake cannot read what it had as the new type. */
  public record Column(int id, String name, FieldType type) {}

  public InferredSchema(List<Column> columns, List<String> key) {
    this(columns, key, 0);
  }

  public InferredSchema(List<Column> columns, List<String> key, long shardKeySince) {
    this(columns, key, shardKeySince, "", ColumnDefaults.NONE, 0);
  }

  /** Without the defaults of some columns. */
  InferredSchema hiding(Predicate<String> hidden) {
    return new InferredSchema(
        columns, key, shardKeySince, database, defaults.hiding(hidden), columnsAtHidden);
  }

  /** Whether a column is in the key as part of a shard key, which a document may lack. */
  public boolean isInShardKey(String column) {
    return shardKeySince != 0 && key.indexOf(column) > 0;
  }

  public static InferredSchema fromJson(String text) {
    JsonNode json = JsonTrees.versioned(text, FORMAT, MARKER_FIELD);
    return new InferredSchema(
        JsonTrees.list(
            json.path("columns"),
            column ->
                new Column(
                    column.path(0).asInt(),
                    column.path(1).asText(),
                    new FieldType(
                        SourceColumn.parseType(column.path(2).asText()),
                        FieldType.Basis.valueOf(
                            column.path(3).asText().toUpperCase(Locale.ROOT))))),
        JsonTrees.list(json.path("key"), JsonNode::asText),
        json.path("shard-key-since").asLong(),
        json.path("database").asText(),
        ColumnDefaults.fromJson(json.path("defaults")),
        json.path("columns-at-hidden").asInt());
  }

  public String toJson() {
    return toTree().toString();
  }

  ObjectNode toTree() {
    ObjectNode json = JsonTrees.versioned(FORMAT).put(MARKER_FIELD, true);
    key.forEach(json.putArray("key")::add);
    if (shardKeySince != 0) {
      json.put("shard-key-since", shardKeySince);
    }
    ArrayNode array = json.putArray("columns");
    for (Column column : columns) {
      array
          .addArray()
          .add(column.id)
          .add(column.name)
          .add(column.type.type().toString())
          .add(column.type.basis().name().toLowerCase(Locale.ROOT));
    }
    if (columnsAtHidden != 0) {
      json.put("columns-at-hidden", columnsAtHidden);
    }
    if (!database.isEmpty()) {
      json.put("database", database);
    }
    if (!defaults.equals(ColumnDefaults.NONE)) {
      defaults.writeTo(json.putObject("defaults"));
    }
    return json;
  }
}

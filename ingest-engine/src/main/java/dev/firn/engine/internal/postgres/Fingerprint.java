package dev.firn.engine.internal.postgres;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
import java.util.List;
import java.util.Optional;

/**
 * The catalog's traces of everything that can change a table without row events. It is stored with
 * the table's position, so its JSON form is part of Firn's state format.
 *
 * @param membership the table's row in the publication, which is new whenever it was out of it
 * @param keyObject the constraint or index behind the key
 * @param lastNumber the highest column number ever used
 * @param storage the files that hold rows: the table's own, or one per partition
 */
record Fingerprint(
    long oid,
    long membership,
    List<Integer> key,
    long keyObject,
    int lastNumber,
    List<Column> columns,
    List<Storage> storage,
    PublicationTrace publication) {

  /**
   * A column's traces.
   *
   * @param version the transaction that last changed its catalog row
   * @param meaning a digest of what decides its values besides: enum labels, composites, an
   *     expression
   */
  record Column(
      int number, String name, long type, String version, boolean generated, String meaning) {}

  /**
   * A table or partition with rows of its own.
   *
   * @param file changes when the rows are rewritten or truncated
   * @param attachment changes when the partition is attached again
   * @param condition the rows that belong to the partition
   */
  record Storage(long oid, long file, String attachment, String condition) {}

  Optional<Column> column(int number) {
    return columns.stream().filter(column -> column.number == number).findAny();
  }

  List<Long> storageOids() {
    return storage.stream().map(Storage::oid).toList();
  }

  Fingerprint withoutBounds() {
    List<Storage> unbounded =
        storage.stream().map(s -> new Storage(s.oid, s.file, s.attachment, "true")).toList();
    return new Fingerprint(
        oid, membership, key, keyObject, lastNumber, columns, unbounded, publication);
  }

  String toJson() {
    ObjectNode json =
        Json.object()
            .put("oid", oid)
            .put("membership", membership)
            .put("key-object", keyObject)
            .put("last-number", lastNumber);
    key.forEach(json.putArray("key")::add);
    ArrayNode columnArray = json.putArray("columns");
    for (Column c : columns) {
      columnArray
          .addArray()
          .add(c.number)
          .add(c.name)
          .add(c.type)
          .add(c.version)
          .add(c.generated)
          .add(c.meaning);
    }
    ArrayNode storageArray = json.putArray("storage");
    storage.forEach(
        s -> storageArray.addArray().add(s.oid).add(s.file).add(s.attachment).add(s.condition));
    publication.addTo(json);
    return json.toString();
  }

  static Fingerprint fromJson(String text) {
    JsonNode json = Json.parse(text);
    return new Fingerprint(
        json.path("oid").asLong(),
        json.path("membership").asLong(),
        Json.list(json.path("key"), JsonNode::asInt),
        json.path("key-object").asLong(),
        json.path("last-number").asInt(),
        Json.list(
            json.path("columns"),
            c ->
                new Column(
                    c.path(0).asInt(),
                    c.path(1).asText(),
                    c.path(2).asLong(),
                    c.path(3).asText(),
                    c.path(4).asBoolean(),
                    c.path(5).asText())),
        Json.list(
            json.path("storage"),
            s ->
                new Storage(
                    s.path(0).asLong(),
                    s.path(1).asLong(),
                    s.path(2).asText(),
                    s.path(3).asText())),
        PublicationTrace.in(json));
  }
}

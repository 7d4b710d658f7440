package dev.firn.postgres.internal.catalog;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableFingerprint;
import java.util.List;
import java.util.Optional;

/**
 * What the catalog shows of everything that can change a table without row events. It is stored
 * with the table's position, so its JSON form is part of Firn's state format.
 *
 * @param publicationMembership the oid of the table's row in the publication, which changes
 *     whenever the table leaves the publication and comes back; 0 if it is not published
 * @param keyConstraintOid the oid of the key's constraint or index
 * @param lastColumnNumber the highest column number ever used
 * @param storage the files that hold rows: the table's own, or one per partition
 */
public record PostgresFingerprint(
    long oid,
    long publicationMembership,
    List<Integer> key,
    long keyConstraintOid,
    int lastColumnNumber,
    List<Column> columns,
    List<Storage> storage,
    PublicationFingerprint publication) {

  /**
   * One column's part of the fingerprint.
   *
   * @param xmin the transaction that last changed its catalog row
   * @param definitionDigest a digest of what else decides its values: enum labels, the attributes
   *     of composite types, a generation expression
   */
  public record Column(
      int number,
      String name,
      long type,
      String xmin,
      boolean generated,
      String definitionDigest) {}

  /**
   * A table or partition with rows of its own.
   *
   * @param fileNode changes when the rows are rewritten or truncated
   * @param attachment changes when the partition is attached again
   * @param condition the rows that belong to the partition
   */
  public record Storage(long oid, long fileNode, String attachment, String condition) {}

  public Optional<Column> column(int number) {
    return columns.stream().filter(column -> column.number == number).findAny();
  }

  public List<Long> storageOids() {
    return storage.stream().map(Storage::oid).toList();
  }

  /** Changes whenever the log may have left out changes of the table. */
  public String publicationEpoch() {
    return oid + " " + publicationMembership + " " + publication.version();
  }

  PostgresFingerprint withoutBounds() {
    List<Storage> unbounded =
        storage.stream().map(s -> new Storage(s.oid, s.fileNode, s.attachment, "true")).toList();
    return new PostgresFingerprint(
        oid,
        publicationMembership,
        key,
        keyConstraintOid,
        lastColumnNumber,
        columns,
        unbounded,
        publication);
  }

  TableFingerprint toJson() {
    ObjectNode json =
        JsonTrees.object()
            .put("oid", oid)
            .put("membership", publicationMembership)
            .put("key-object", keyConstraintOid)
            .put("last-number", lastColumnNumber);
    key.forEach(json.putArray("key")::add);
    ArrayNode columnArray = json.putArray("columns");
    for (Column c : columns) {
      columnArray
          .addArray()
          .add(c.number)
          .add(c.name)
          .add(c.type)
          .add(c.xmin)
          .add(c.generated)
          .add(c.definitionDigest);
    }
    ArrayNode storageArray = json.putArray("storage");
    storage.forEach(
        s -> storageArray.addArray().add(s.oid).add(s.fileNode).add(s.attachment).add(s.condition));
    publication.writeTo(json);
    return new TableFingerprint(json.toString());
  }

  public static PostgresFingerprint fromJson(TableFingerprint stored) {
    JsonNode json = JsonTrees.parse(stored.text());
    return new PostgresFingerprint(
        json.path("oid").asLong(),
        json.path("membership").asLong(),
        JsonTrees.list(json.path("key"), JsonNode::asInt),
        json.path("key-object").asLong(),
        json.path("last-number").asInt(),
        JsonTrees.list(
            json.path("columns"),
            c ->
                new Column(
                    c.path(0).asInt(),
                    c.path(1).asText(),
                    c.path(2).asLong(),
                    c.path(3).asText(),
                    c.path(4).asBoolean(),
                    c.path(5).asText())),
        JsonTrees.list(
            json.path("storage"),
            s ->
                new Storage(
                    s.path(0).asLong(),
                    s.path(1).asLong(),
                    s.path(2).asText(),
                    s.path(3).asText())),
        PublicationFingerprint.readFrom(json));
  }
}

package dev.firn.engine.checkpoint;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.util.Optional;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * What a checkpoint keeps of a table that is out of the stream and will come back by itself. It is
 * not kept in the table, since that may be what cannot be written, and since a commit there would
 * drop a staged copy and hide a rollback. Its JSON form is part of Firn's state format.
 *
 * @param source empty if only the table itself could tell, and that cannot be loaded
 * @param reason why it is parked or waits; empty while work on it goes on
 * @param failed whether only a try can tell that the cause has gone
 * @param inLake false if the lake has no table for it, so that its entry has the source's name
 * @param position up to which it is known to have had no changes since its last commit
 * @param staleAt the position of its last commit, if only a new copy can go on from that; {@link
 *     SourcePosition#NONE} if the table could not be loaded to tell that position
 */
public record Absence(
    Optional<TableName> source,
    Instant since,
    String reason,
    boolean failed,
    boolean inLake,
    Optional<SourcePosition> position,
    Optional<SourcePosition> staleAt,
    WithheldValues withheld) {

  /** The source table to show. One that is not known most likely has the name of the lake's. */
  public TableName shownSource(String lakeName) {
    return source.orElseGet(
        () -> {
          TableIdentifier id = TableIdentifier.parse(lakeName);
          return new TableName(id.namespace().toString(), id.name());
        });
  }

  /** Whether the table needs a new copy. One that it has had since then has moved its position. */
  public boolean isStale(LakeTable table) {
    return staleAt
        .filter(own -> own.equals(SourcePosition.NONE) || staleAt.equals(table.position()))
        .isPresent();
  }

  ObjectNode toJson() {
    ObjectNode json =
        JsonTrees.object()
            .put("since", since.toString())
            .put("reason", reason)
            .put("failed", failed)
            .put("in-lake", inLake);
    source.ifPresent(name -> json.put("schema", name.schema()).put("table", name.table()));
    position.ifPresent(known -> json.put("position", known.text()));
    staleAt.ifPresent(own -> json.put("stale-at", own.text()));
    if (!withheld.equals(WithheldValues.NONE)) {
      json.put("withheld", withheld.cause()).put("fingerprint", withheld.lastSeen().text());
    }
    return json;
  }

  static Absence fromJson(JsonNode json) {
    return new Absence(
        Optional.ofNullable(json.get("table"))
            .map(table -> new TableName(json.path("schema").asText(), table.asText())),
        Instant.parse(json.path("since").asText()),
        json.path("reason").asText(),
        json.path("failed").asBoolean(),
        json.path("in-lake").asBoolean(),
        position(json, "position"),
        position(json, "stale-at"),
        new WithheldValues(
            json.path("withheld").asText(),
            new TableFingerprint(json.path("fingerprint").asText())));
  }

  private static Optional<SourcePosition> position(JsonNode json, String key) {
    return Optional.ofNullable(json.get(key)).map(text -> new SourcePosition(text.asText()));
  }
}

package dev.firn.flink.internal.state;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.log.TopicOffsets;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * How far routers have come.
 *
 * @param offsets the next of each partition, as {@link TopicOffsets} writes them
 * @param seenTables the tables for which events were read
 * @param parkedTables the tables whose events were left out because they are parked
 */
public record RouterProgress(
    String offsets, Set<TableName> seenTables, Set<TableName> parkedTables) {
  public static final RouterProgress NONE =
      new RouterProgress(TopicOffsets.parse("").toString(), Set.of(), Set.of());

  public static RouterProgress fromJson(JsonNode json) {
    return new RouterProgress(
        json.path("offsets").asText(),
        EventCheckpointNote.readNames(json.path("met")),
        EventCheckpointNote.readNames(json.path("parked")));
  }

  public RouterProgress merge(RouterProgress other) {
    return new RouterProgress(
        TopicOffsets.parse(offsets).advanceTo(TopicOffsets.parse(other.offsets)).toString(),
        union(seenTables, other.seenTables),
        union(parkedTables, other.parkedTables));
  }

  public ObjectNode toJson() {
    ObjectNode json = JsonTrees.object().put("offsets", offsets);
    EventCheckpointNote.writeNames(seenTables, json.putArray("met"));
    EventCheckpointNote.writeNames(parkedTables, json.putArray("parked"));
    return json;
  }

  private static Set<TableName> union(Set<TableName> left, Set<TableName> right) {
    return Stream.concat(left.stream(), right.stream()).collect(Collectors.toSet());
  }
}

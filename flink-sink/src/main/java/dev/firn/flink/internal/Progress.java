package dev.firn.flink.internal;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.events.Note;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.TableName;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * How far routers have come.
 *
 * @param offsets the next of each partition, as {@link Offsets} writes them
 * @param met the tables of which events were passed
 * @param parked those whose events were left out for that reason
 */
record Progress(String offsets, Set<TableName> met, Set<TableName> parked) {
  static final Progress NONE = new Progress(Offsets.parse("").toString(), Set.of(), Set.of());

  static Progress fromJson(JsonNode json) {
    return new Progress(
        json.path("offsets").asText(),
        Note.readNames(json.path("met")),
        Note.readNames(json.path("parked")));
  }

  Progress and(Progress other) {
    return new Progress(
        Offsets.parse(offsets).passAll(Offsets.parse(other.offsets)).toString(),
        union(met, other.met),
        union(parked, other.parked));
  }

  ObjectNode toJson() {
    ObjectNode json = Json.object().put("offsets", offsets);
    Note.writeNames(met, json.putArray("met"));
    Note.writeNames(parked, json.putArray("parked"));
    return json;
  }

  private static Set<TableName> union(Set<TableName> left, Set<TableName> right) {
    return Stream.concat(left.stream(), right.stream()).collect(Collectors.toSet());
  }
}

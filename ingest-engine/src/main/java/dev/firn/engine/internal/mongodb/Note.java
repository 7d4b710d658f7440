package dev.firn.engine.internal.mongodb;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * What is stored with a checkpoint. Its JSON form is part of Firn's state format.
 *
 * @param released before which the log was no longer needed
 * @param token the change stream's resume token at the checkpoint; empty if there is none
 * @param lastEvent the time of the last change that was seen, or 0, by which a restored database is
 *     found out
 * @param shapes the fingerprints of collections that have been surveyed, but not copied yet
 */
record Note(long released, String token, long lastEvent, Map<String, String> shapes) {
  private static final int FORMAT = 1;

  static Note fromJson(String text) {
    if (text.isEmpty()) {
      return new Note(0, "", 0, Map.of());
    }
    JsonNode json = Json.stamped(text, FORMAT);
    return new Note(
        json.path("released").asLong(),
        json.path("token").asText(),
        json.path("last-event").asLong(),
        json.path("shapes")
            .propertyStream()
            .collect(Collectors.toMap(Map.Entry::getKey, shape -> shape.getValue().asText())));
  }

  String toJson() {
    ObjectNode json =
        Json.stamped(FORMAT)
            .put("released", released)
            .put("token", token)
            .put("last-event", lastEvent);
    new TreeMap<>(shapes).forEach(json.putObject("shapes")::put);
    return json.toString();
  }
}

package dev.firn.engine.internal.mongodb;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.source.Json;

/**
 * What is stored with a checkpoint. Its JSON form is part of Firn's state format.
 *
 * @param released before which the log was no longer needed
 * @param token the change stream's resume token at the checkpoint; empty if there is none
 * @param lastEvent the time of the last change that was seen, or 0, by which a restored database is
 *     found out
 */
record CheckpointNote(long released, String token, long lastEvent) {
  private static final int FORMAT = 1;

  static CheckpointNote fromJson(String text) {
    JsonNode json = Json.stamped(text, FORMAT, "released");
    return new CheckpointNote(
        json.path("released").asLong(),
        json.path("token").asText(),
        json.path("last-event").asLong());
  }

  String toJson() {
    return Json.stamped(FORMAT)
        .put("released", released)
        .put("token", token)
        .put("last-event", lastEvent)
        .toString();
  }
}

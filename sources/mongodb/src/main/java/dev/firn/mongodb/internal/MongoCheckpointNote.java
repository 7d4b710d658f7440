package dev.firn.mongodb.internal;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.source.support.JsonTrees;

/**
 * What is stored with a checkpoint. Its JSON form is part of Firn's state format.
 *
 * @param released before which the log was no longer needed
 * @param token the change stream's resume token at the checkpoint; empty if there is none
 * @param lastEvent the time of the last change that was seen, or 0, by which a restored database is
 *     found out
 */
record MongoCheckpointNote(long released, String token, long lastEvent) {
  private static final int FORMAT = 1;

  static MongoCheckpointNote fromJson(String text) {
    JsonNode json = JsonTrees.versioned(text, FORMAT, "released");
    return new MongoCheckpointNote(
        json.path("released").asLong(),
        json.path("token").asText(),
        json.path("last-event").asLong());
  }

  String toJson() {
    return JsonTrees.versioned(FORMAT)
        .put("released", released)
        .put("token", token)
        .put("last-event", lastEvent)
        .toString();
  }
}

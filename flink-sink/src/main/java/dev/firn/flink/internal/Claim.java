package dev.firn.flink.internal;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.source.Json;
import java.util.Map;
import java.util.Optional;

/**
 * That a job is a table's writer. It stands in the state beside the table's position, where
 * compactions leave it, and any commit of {@code firn sync} or of another job ends it. What was
 * prepared under one claim is never committed under another.
 *
 * @param id new whenever a job claims the table
 * @param sequence plus a checkpoint's id, the number of that checkpoint's rows
 */
record Claim(String job, String id, long sequence) {
  private static final String FIELD = "job";

  static Optional<Claim> of(Map<String, String> properties, String pipeline) {
    return Bookmark.read(properties, pipeline)
        .map(bookmark -> Json.parse(bookmark.state()).get(FIELD))
        .map(
            json ->
                new Claim(
                    json.path("job").asText(),
                    json.path("id").asText(),
                    json.path("sequence").asLong()));
  }

  String addTo(String state) {
    ObjectNode json = (ObjectNode) Json.parse(state);
    json.putObject(FIELD).put("job", job).put("id", id).put("sequence", sequence);
    return json.toString();
  }
}

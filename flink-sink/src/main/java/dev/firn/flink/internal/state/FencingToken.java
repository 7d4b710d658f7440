package dev.firn.flink.internal.state;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.source.support.JsonTrees;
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
public record FencingToken(String jobId, String id, long sequence) {
  private static final String STATE_FIELD = "job";

  public static Optional<FencingToken> of(Map<String, String> properties, String pipeline) {
    return CommittedPosition.read(properties, pipeline)
        .map(bookmark -> JsonTrees.parse(bookmark.state()).get(STATE_FIELD))
        .map(
            json ->
                new FencingToken(
                    json.path("job").asText(),
                    json.path("id").asText(),
                    json.path("sequence").asLong()));
  }

  public String addTo(String state) {
    ObjectNode json = (ObjectNode) JsonTrees.parse(state);
    json.putObject(STATE_FIELD).put("job", jobId).put("id", id).put("sequence", sequence);
    return json.toString();
  }
}

package dev.firn.flink.internal.state;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.source.support.JsonTrees;
import java.util.Map;
import java.util.Optional;

/**
 * Says that a job is a table's only writer. It is stored in the state beside the table's position.
 * Compactions keep it, and any commit of {@code firn sync} or of another job removes it. What was
 * prepared under one token is never committed under another.
 *
 * @param id new whenever a job takes the table over
 * @param sequence added to a checkpoint's id, it gives the sequence number of that checkpoint's
 *     rows
 */
public record FencingToken(String jobId, String id, long sequence) {
  private static final String STATE_FIELD = "job";

  public static Optional<FencingToken> of(Map<String, String> properties, String pipeline) {
    return CommittedPosition.read(properties, pipeline)
        .map(committed -> JsonTrees.parse(committed.state()).get(STATE_FIELD))
        .map(FencingToken::fromJson);
  }

  private static FencingToken fromJson(JsonNode json) {
    return new FencingToken(
        json.path("job").asText(), json.path("id").asText(), json.path("sequence").asLong());
  }

  public String addTo(String state) {
    ObjectNode json = (ObjectNode) JsonTrees.parse(state);
    json.putObject(STATE_FIELD).put("job", jobId).put("id", id).put("sequence", sequence);
    return json.toString();
  }
}

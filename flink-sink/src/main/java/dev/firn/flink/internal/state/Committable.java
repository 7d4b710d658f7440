package dev.firn.flink.internal.state;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.util.List;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * What one writer, or all of them, have prepared up to a checkpoint. Savepoints hold it, so its
 * JSON form is part of Firn's state format.
 *
 * @param historyId the {@code JobPlan#historyId} that it belongs to
 */
public record Committable(
    String jobId,
    String historyId,
    long checkpoint,
    RouterProgress progress,
    List<TablePart> parts) {
  /**
   * One writer's work on one table.
   *
   * @param fencingTokenId the id of the {@link FencingToken} that it was done under
   */
  public record TablePart(TableName table, String fencingTokenId, List<String> writeResults) {}

  /** Writes committables as JSON. */
  public static final class Serializer implements SimpleVersionedSerializer<Committable> {
    private static final int FORMAT = 1;

    @Override
    public int getVersion() {
      return FORMAT;
    }

    @Override
    public byte[] serialize(Committable committable) {
      ObjectNode json =
          JsonTrees.object()
              .put("job", committable.jobId)
              .put("history", committable.historyId)
              .put("checkpoint", committable.checkpoint);
      json.set("progress", committable.progress.toJson());
      ArrayNode parts = json.putArray("parts");
      for (TablePart part : committable.parts) {
        ObjectNode entry = parts.addObject().put("schema", part.table.schema());
        entry.put("table", part.table.table()).put("claim", part.fencingTokenId);
        part.writeResults.forEach(entry.putArray("prepared")::add);
      }
      return json.toString().getBytes(UTF_8);
    }

    @Override
    public Committable deserialize(int version, byte[] bytes) {
      if (version != FORMAT) {
        throw new FirnException.NeedsDecision(
            "A later release of Firn has written this savepoint. Nothing was changed. Upgrade"
                + " Firn.");
      }
      JsonNode json = JsonTrees.parse(new String(bytes, UTF_8));
      return new Committable(
          json.path("job").asText(),
          json.path("history").asText(),
          json.path("checkpoint").asLong(),
          RouterProgress.fromJson(json.path("progress")),
          JsonTrees.list(
              json.path("parts"),
              part ->
                  new TablePart(
                      new TableName(part.path("schema").asText(), part.path("table").asText()),
                      part.path("claim").asText(),
                      JsonTrees.list(part.path("prepared"), JsonNode::asText))));
    }
  }
}

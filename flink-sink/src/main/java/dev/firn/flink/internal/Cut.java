package dev.firn.flink.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * What one writer, or all of them, have prepared up to a checkpoint. Savepoints hold it, so its
 * JSON form is part of Firn's state format.
 *
 * @param history the {@link JobPlan#history} that it belongs to
 */
record Cut(String job, String history, long checkpoint, Progress progress, List<Part> parts) {
  /**
   * One writer's work on one table.
   *
   * @param claim the id of the {@link Claim} that it was done under
   */
  record Part(TableName table, String claim, List<String> prepared) {}

  /** Writes cuts as JSON. */
  static final class Serializer implements SimpleVersionedSerializer<Cut> {
    private static final int FORMAT = 1;

    @Override
    public int getVersion() {
      return FORMAT;
    }

    @Override
    public byte[] serialize(Cut cut) {
      ObjectNode json =
          Json.object()
              .put("job", cut.job)
              .put("history", cut.history)
              .put("checkpoint", cut.checkpoint);
      json.set("progress", cut.progress.toJson());
      ArrayNode parts = json.putArray("parts");
      for (Part part : cut.parts) {
        part.prepared.forEach(
            parts
                    .addObject()
                    .put("schema", part.table.schema())
                    .put("table", part.table.table())
                    .put("claim", part.claim)
                    .putArray("prepared")
                ::add);
      }
      return json.toString().getBytes(UTF_8);
    }

    @Override
    public Cut deserialize(int version, byte[] bytes) {
      if (version != FORMAT) {
        throw new FirnException.NeedsDecision(
            "A later release of Firn has written this savepoint. Nothing was changed. Upgrade"
                + " Firn.");
      }
      JsonNode json = Json.parse(new String(bytes, UTF_8));
      return new Cut(
          json.path("job").asText(),
          json.path("history").asText(),
          json.path("checkpoint").asLong(),
          Progress.fromJson(json.path("progress")),
          Json.list(
              json.path("parts"),
              part ->
                  new Part(
                      new TableName(part.path("schema").asText(), part.path("table").asText()),
                      part.path("claim").asText(),
                      Json.list(part.path("prepared"), JsonNode::asText))));
    }
  }
}

package dev.firn.engine.internal.mysql;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
import java.util.List;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * A file of the binlog that was once so long, stored with a checkpoint. A server that was reset or
 * restored may have written past the checkpoint's position again. But it starts a new file when it
 * comes up, so this one is then shorter, or was made at another time.
 *
 * @param created the time of the file's first event, in seconds
 * @param replica null if the checkpoint does not say
 */
record Witness(String server, Coordinates place, long created, @Nullable ReplicaState replica) {
  private static final int FORMAT = 1;

  static Witness fromJson(String note) {
    JsonNode json = Json.stamped(note, FORMAT, "server");
    return new Witness(
        json.path("server").asText(),
        new Coordinates(json.path("file").asText(), json.path("offset").asLong()),
        json.path("created").asLong(),
        json.has("applied")
            ? new ReplicaState(json.path("applied").asText(), json.path("logs-applied").asBoolean())
            : null);
  }

  String toJson() {
    ObjectNode json =
        Json.stamped(FORMAT)
            .put("server", server)
            .put("file", place.file())
            .put("offset", place.offset())
            .put("created", created);
    if (replica != null) {
      json.put("applied", replica.position()).put("logs-applied", replica.logged());
    }
    return json.toString();
  }

  /** Whether the same server's files have another history. A file that was purged tells nothing. */
  boolean isContradicted(List<Coordinates> files, ToLongFunction<String> creation) {
    return place.fileNumber() >= files.get(0).fileNumber()
        && files.stream()
            .noneMatch(
                end ->
                    end.file().equals(place.file())
                        && end.offset() >= place.offset()
                        && creation.applyAsLong(end.file()) == created);
  }

  /** How much of the log lies after the place. */
  long bytesBehind(List<Coordinates> files) {
    return files.stream()
        .filter(end -> end.covers(place))
        .mapToLong(end -> end.offset() - (end.file().equals(place.file()) ? place.offset() : 0))
        .sum();
  }
}

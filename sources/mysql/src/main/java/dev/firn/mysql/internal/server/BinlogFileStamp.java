package dev.firn.mysql.internal.server;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.source.support.JsonTrees;
import java.util.List;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The name, length and creation time of a binlog file, stored with a checkpoint to detect a reset
 * or a restore. Such a server may have written past the checkpoint's position again. But it starts
 * a new file when it comes up, so the file of this name is then shorter, or was created at another
 * time.
 *
 * @param createdSeconds the time of the file's first event
 * @param replica null if the checkpoint does not say
 */
public record BinlogFileStamp(
    String serverIdentity,
    FileOffset fileOffset,
    long createdSeconds,
    @Nullable ReplicaState replica) {
  private static final int FORMAT = 1;

  public static BinlogFileStamp fromJson(String note) {
    JsonNode json = JsonTrees.versioned(note, FORMAT, "server");
    return new BinlogFileStamp(
        json.path("server").asText(),
        new FileOffset(json.path("file").asText(), json.path("offset").asLong()),
        json.path("created").asLong(),
        json.has("applied")
            ? new ReplicaState(json.path("applied").asText(), json.path("logs-applied").asBoolean())
            : null);
  }

  public String toJson() {
    ObjectNode json =
        JsonTrees.versioned(FORMAT)
            .put("server", serverIdentity)
            .put("file", fileOffset.file())
            .put("offset", fileOffset.offset())
            .put("created", createdSeconds);
    if (replica != null) {
      json.put("applied", replica.position()).put("logs-applied", replica.logsAppliedChanges());
    }
    return json.toString();
  }

  /**
   * Whether the same server's binlog now lacks this file as it was. If the file has been purged,
   * there is no way to know, and the answer is no.
   */
  public boolean conflictsWith(List<FileOffset> files, ToLongFunction<String> creation) {
    return fileOffset.fileNumber() >= files.get(0).fileNumber()
        && files.stream()
            .noneMatch(
                end ->
                    end.file().equals(fileOffset.file())
                        && end.offset() >= fileOffset.offset()
                        && creation.applyAsLong(end.file()) == createdSeconds);
  }

  /** How much of the log lies after this offset. */
  public long bytesAfter(List<FileOffset> files) {
    return files.stream()
        .filter(end -> end.isAtOrAfter(fileOffset))
        .mapToLong(
            end -> end.offset() - (end.file().equals(fileOffset.file()) ? fileOffset.offset() : 0))
        .sum();
  }
}

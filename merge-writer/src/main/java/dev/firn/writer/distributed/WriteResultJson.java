package dev.firn.writer.distributed;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import dev.firn.catalog.FirnException;
import dev.firn.writer.distributed.BucketAssignment.Subtask;
import dev.firn.writer.internal.commit.DeletedKeysBranch;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.ContentFileParser;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.JsonUtil;

/** The text of a {@link WriteResult}. Savepoints hold it, so it is part of Firn's state format. */
final class WriteResultJson {
  private static final int FORMAT = 1;
  private static final PartitionSpec NO_PARTITIONS = PartitionSpec.unpartitioned();

  private WriteResultJson() {}

  static String write(WriteResult result, TableMetadata table) {
    WriteResult.Files files = result.files();
    ObjectNode json =
        JsonUtil.mapper()
            .createObjectNode()
            .put("format", FORMAT)
            .put("writer", result.subtask().index())
            .put("writers", result.subtask().count())
            .put("rewrite", result.isCompaction())
            .put("replaces", result.replacesRows());
    ArrayNode added = json.putArray("added");
    files.added().forEach(file -> added.addRawValue(toJson(file, table.spec(file.specId()))));
    ObjectNode deletes = json.putObject("deletes");
    files
        .deletes()
        .forEach(
            (path, file) -> deletes.putRawValue(path, toJson(file, table.spec(file.specId()))));
    addKeyFiles(files.removedKeys(), json.putArray("removed-keys"));
    addKeyFiles(files.addedDeletedKeys(), json.putArray("remembered"));
    files.removed().forEach(json.putArray("removed")::add);
    files.droppedDeletedKeys().forEach(json.putArray("forgotten")::add);
    result.deletedRowsBefore().forEach(json.putObject("dead-before")::put);
    result.summary().forEach(json.putObject("summary")::put);
    result.counters().forEach(json.putObject("counters")::put);
    return json.toString();
  }

  static WriteResult read(String text, TableMetadata table) {
    JsonNode json = JsonUtil.parse(text, node -> node);
    if (json.path("format").asInt() != FORMAT) {
      throw new FirnException.NeedsDecision(
          "A later release of Firn has prepared these files. Nothing was changed. Upgrade Firn.");
    }
    Map<Integer, PartitionSpec> ofKeys = Map.of(NO_PARTITIONS.specId(), NO_PARTITIONS);
    return new WriteResult(
        new Subtask(json.path("writer").asInt(), json.path("writers").asInt()),
        json.path("rewrite").asBoolean(),
        json.path("replaces").asBoolean(),
        new WriteResult.Files(
            dataFiles(json.path("added"), table.specsById()),
            JsonUtil.getStringSet("removed", json),
            map(
                json.path("deletes"),
                file -> (DeleteFile) ContentFileParser.fromJson(file, table.specsById())),
            dataFiles(json.path("removed-keys"), ofKeys),
            dataFiles(json.path("remembered"), ofKeys),
            JsonUtil.getStringSet("forgotten", json)),
        map(json.path("dead-before"), JsonNode::asLong),
        map(json.path("summary"), JsonNode::asText),
        map(json.path("counters"), JsonNode::asText));
  }

  private static void addKeyFiles(List<DataFile> files, ArrayNode array) {
    for (DataFile file : files) {
      array.addRawValue(
          toJson(DeletedKeysBranch.withNullPartition(file, NO_PARTITIONS), NO_PARTITIONS));
    }
  }

  private static RawValue toJson(ContentFile<?> file, PartitionSpec spec) {
    return new RawValue(ContentFileParser.toJson(file, spec));
  }

  private static List<DataFile> dataFiles(JsonNode array, Map<Integer, PartitionSpec> specs) {
    return array
        .valueStream()
        .map(file -> (DataFile) ContentFileParser.fromJson(file, specs))
        .toList();
  }

  private static <T> Map<String, T> map(JsonNode object, Function<JsonNode, T> reader) {
    return object
        .propertyStream()
        .collect(Collectors.toMap(Map.Entry::getKey, entry -> reader.apply(entry.getValue())));
  }
}

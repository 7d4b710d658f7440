package dev.firn.engine.internal.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
import dev.firn.writer.MergeWriter;
import java.util.Base64;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.apache.iceberg.Table;

/**
 * How far an unfinished copy has come. It is stored with the staged files, so its JSON form is part
 * of Firn's state format.
 *
 * @param design a digest of the design, under which alone the copy can go on
 * @param position of the earliest snapshot that any range was read from
 * @param ranges the conditions that split the table
 * @param done the indexes of the ranges that are staged
 */
public record StagedCopy(
    String design, String position, List<String> ranges, BitSet done, long rows) {
  static Optional<StagedCopy> of(Table table, String pipeline) {
    return MergeWriter.stagedNote(table, pipeline)
        .map(Json::parse)
        .map(
            json ->
                new StagedCopy(
                    json.path("design").asText(),
                    json.path("position").asText(),
                    Json.list(json.path("ranges"), JsonNode::asText),
                    BitSet.valueOf(Base64.getDecoder().decode(json.path("done").asText())),
                    json.path("rows").asLong()));
  }

  public static StagedCopy begin(TableDesign design, String position, List<String> ranges) {
    return new StagedCopy(digest(design), position, ranges, new BitSet(), 0);
  }

  static String digest(TableDesign design) {
    String text =
        design.state().toJson()
            + design.shape().schema().asStruct()
            + design.shape().partitioning();
    return UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).toString();
  }

  public StagedCopy withDone(int range, long rangeRows) {
    BitSet more = (BitSet) done.clone();
    more.set(range);
    return new StagedCopy(design, position, ranges, more, rows + rangeRows);
  }

  public boolean isComplete() {
    return done.cardinality() == ranges.size();
  }

  public String toJson() {
    ObjectNode json =
        Json.object().put("design", design).put("position", position).put("rows", rows);
    ranges.forEach(json.putArray("ranges")::add);
    return json.put("done", Base64.getEncoder().encodeToString(done.toByteArray())).toString();
  }
}

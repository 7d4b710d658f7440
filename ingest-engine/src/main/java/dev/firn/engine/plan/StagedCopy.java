package dev.firn.engine.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.TableFingerprint;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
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
 * @param mappingDigest a digest of the table's mapping; the copy resumes only under the same one
 * @param position of the earliest snapshot that any range was read from
 * @param latest the position of the latest such snapshot
 * @param ranges the conditions that split the table
 * @param done the indexes of the ranges that are staged
 */
public record StagedCopy(
    String mappingDigest,
    SourcePosition position,
    SourcePosition latest,
    List<RowCondition> ranges,
    BitSet done,
    long rows,
    GrowableSchema growth) {
  /**
   * Lets the copy of a table with inferred columns resume after more columns have appeared. Other
   * tables have no parts, and a fingerprint only by {@link StagedCopy#withFingerprint}.
   *
   * @param parts the parts of the mapping that must not change
   */
  public record GrowableSchema(TableFingerprint fingerprint, List<String> parts) {
    static GrowableSchema of(TableMapping mapping) {
      if (!(mapping.source() instanceof SupportsInferredSchema)) {
        return new GrowableSchema(TableFingerprint.NONE, List.of());
      }
      TableSpec spec = mapping.spec();
      List<String> parts = new ArrayList<>();
      parts.add(mapping.source().identity() + spec.key() + spec.partitioning());
      spec.schema().columns().forEach(field -> parts.add(field.toString()));
      for (TableState.Column column : mapping.state().columns()) {
        parts.add(column.source().name() + " " + column.treatment());
      }
      return new GrowableSchema(mapping.source().fingerprint(), List.copyOf(parts));
    }
  }

  public static Optional<StagedCopy> of(Table table, String pipeline) {
    return MergeWriter.stagedState(table, pipeline)
        .map(JsonTrees::parse)
        .map(
            json ->
                new StagedCopy(
                    json.path("design").asText(),
                    new SourcePosition(json.path("position").asText()),
                    new SourcePosition(json.path("latest").asText(json.path("position").asText())),
                    JsonTrees.list(json.path("ranges"), range -> new RowCondition(range.asText())),
                    BitSet.valueOf(Base64.getDecoder().decode(json.path("done").asText())),
                    json.path("rows").asLong(),
                    new GrowableSchema(
                        new TableFingerprint(json.path("fingerprint").asText()),
                        JsonTrees.list(json.path("parts"), JsonNode::asText))));
  }

  public static StagedCopy begin(
      TableMapping mapping, SourcePosition position, List<RowCondition> ranges) {
    return new StagedCopy(
        digest(mapping), position, position, ranges, new BitSet(), 0, GrowableSchema.of(mapping));
  }

  /**
   * This copy under a new mapping, if its staged files can be read with that. Columns can be added
   * only to a table without rows, since only there are the staged field ids already in the schema.
   */
  Optional<StagedCopy> adaptTo(TableMapping next, Table table) {
    GrowableSchema grown = GrowableSchema.of(next);
    boolean fits =
        digest(next).equals(mappingDigest)
            || (table.currentSnapshot() == null
                && !growth.parts.isEmpty()
                && grown.parts.containsAll(growth.parts));
    return fits
        ? Optional.of(new StagedCopy(digest(next), position, latest, ranges, done, rows, grown))
        : Optional.empty();
  }

  private static String digest(TableMapping mapping) {
    return digest(mapping.state(), mapping.spec());
  }

  /**
   * It is stored, so the text of each part, down to the records' {@code toString}, must not change.
   */
  private static String digest(TableState state, TableSpec spec) {
    String text = state.toJson() + spec.schema().asStruct() + spec.partitioning();
    return UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).toString();
  }

  /** With one more range, which was read from the snapshot at a position. */
  public StagedCopy withDone(int range, long rangeRows, SourcePosition readAt) {
    BitSet more = (BitSet) done.clone();
    more.set(range);
    return new StagedCopy(mappingDigest, position, readAt, ranges, more, rows + rangeRows, growth);
  }

  /**
   * With the fingerprint that the table was read under. A complete copy needs that once partitions
   * have changed, so that the plan which completes it can tell which rows to read again.
   */
  public StagedCopy withFingerprint(TableFingerprint fingerprint) {
    return new StagedCopy(
        mappingDigest,
        position,
        latest,
        ranges,
        done,
        rows,
        new GrowableSchema(fingerprint, growth.parts));
  }

  /** Whether a change of a table's definition is made up for by reading some rows again. */
  public static boolean isMendedByRereading(SchemaDiff diff) {
    return diff.staleRows().isPresent()
        && diff.recopyReason().isEmpty()
        && diff.doubtfulColumns().isEmpty();
  }

  /** The state that it was read under, if only its fingerprint differs from that of a mapping. */
  Optional<TableState> stateBefore(TableMapping next) {
    return Optional.of(next.state().withFingerprint(growth.fingerprint))
        .filter(state -> digest(state, next.spec()).equals(mappingDigest));
  }

  public boolean isComplete() {
    return done.cardinality() == ranges.size();
  }

  public String toJson() {
    ObjectNode json =
        JsonTrees.object()
            .put("design", mappingDigest)
            .put("position", position.text())
            .put("latest", latest.text())
            .put("rows", rows);
    ranges.stream().map(RowCondition::text).forEach(json.putArray("ranges")::add);
    if (!growth.fingerprint.isEmpty()) {
      growth.parts.forEach(
          json.put("fingerprint", growth.fingerprint.text()).putArray("parts")::add);
    }
    return json.put("done", Base64.getEncoder().encodeToString(done.toByteArray())).toString();
  }
}

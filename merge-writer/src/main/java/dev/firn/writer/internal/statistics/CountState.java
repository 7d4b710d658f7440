package dev.firn.writer.internal.statistics;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.BlobMetadata;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.JsonUtil;
import org.apache.iceberg.util.PropertyUtil;

/**
 * What a table was like when a file of sketches was made. It tells without a request whether they
 * are stale, also once that snapshot has expired.
 *
 * @param millis when the file was made
 * @param removedRows about how many rows went into the sketches and have been deleted or updated
 * @param lastColumnId no data file had a column with a greater id
 * @param narrowIds the columns that had a type which can be widened
 */
public record CountState(
    String location,
    long snapshotId,
    long sequence,
    long millis,
    long rows,
    long removedRows,
    int lastColumnId,
    Set<Integer> narrowIds) {
  /** The table property for the last count that Firn has finished. */
  public static final String FINISHED = "firn.statistics";

  /** The table property for a count that is to go on. No reader knows of its file. */
  public static final String UNFINISHED = "firn.statistics-unfinished";

  /** For a file that was just made of a table's current snapshot. */
  public static CountState of(StatisticsFile file, TableMetadata table, long removedRows) {
    Snapshot head = table.currentSnapshot();
    return new CountState(
        file.path(),
        head.snapshotId(),
        head.sequenceNumber(),
        System.currentTimeMillis(),
        rowsOf(head),
        removedRows,
        table.lastColumnId(),
        narrowIds(table.schema(), file));
  }

  /** For any of a table's statistics, also those that another engine wrote. */
  public static CountState ofEntry(StatisticsFile entry, TableMetadata table) {
    return read(table, FINISHED)
        .filter(state -> state.location.equals(entry.path()))
        .orElseGet(() -> infer(entry, table));
  }

  /** Empty also if the property is damaged. */
  public static Optional<CountState> read(TableMetadata table, String property) {
    try {
      return Optional.ofNullable(table.properties().get(property)).map(CountState::parse);
    } catch (RuntimeException damaged) {
      return Optional.empty();
    }
  }

  /** The live rows of a snapshot, by its summary. */
  public static long rowsOf(Snapshot snapshot) {
    return Math.max(
        0,
        summarized(snapshot, SnapshotSummary.TOTAL_RECORDS_PROP)
            - summarized(snapshot, SnapshotSummary.TOTAL_POS_DELETES_PROP));
  }

  /** A number from a snapshot's summary, or 0. */
  public static long summarized(Snapshot snapshot, String key) {
    Map<String, String> summary = snapshot.summary();
    return summary == null ? 0 : PropertyUtil.propertyAsLong(summary, key, 0);
  }

  /** Whether the column's values would now get other hashes. */
  public boolean isWidened(NestedField field) {
    return narrowIds.contains(field.fieldId()) && !CountedColumns.isNarrow(field);
  }

  public String toJson() {
    ObjectNode json =
        JsonUtil.mapper()
            .createObjectNode()
            .put("location", location)
            .put("snapshot-id", snapshotId)
            .put("sequence-number", sequence)
            .put("timestamp-ms", millis)
            .put("rows", rows)
            .put("removed-rows", removedRows)
            .put("last-column-id", lastColumnId);
    narrowIds.stream().sorted().forEach(json.putArray("narrow-ids")::add);
    return json.toString();
  }

  private static CountState parse(String text) {
    return JsonUtil.parse(
        text,
        json ->
            new CountState(
                JsonUtil.getString("location", json),
                JsonUtil.getLong("snapshot-id", json),
                JsonUtil.getLong("sequence-number", json),
                JsonUtil.getLong("timestamp-ms", json),
                JsonUtil.getLong("rows", json),
                JsonUtil.getLong("removed-rows", json),
                JsonUtil.getInt("last-column-id", json),
                JsonUtil.getIntegerSet("narrow-ids", json)));
  }

  private static CountState infer(StatisticsFile entry, TableMetadata table) {
    Snapshot snapshot = table.snapshot(entry.snapshotId());
    Schema schema =
        Objects.requireNonNullElse(
            snapshot.schemaId() == null ? null : table.schemasById().get(snapshot.schemaId()),
            table.schema());
    return new CountState(
        entry.path(),
        snapshot.snapshotId(),
        entry.blobMetadata().stream()
            .mapToLong(BlobMetadata::sourceSnapshotSequenceNumber)
            .max()
            .orElse(0),
        snapshot.timestampMillis(),
        rowsOf(snapshot),
        0,
        schema.highestFieldId(),
        narrowIds(schema, entry));
  }

  private static Set<Integer> narrowIds(Schema schema, StatisticsFile file) {
    Set<Integer> counted = StatisticsEntries.countedIds(file);
    return schema.columns().stream()
        .filter(CountedColumns::isNarrow)
        .map(NestedField::fieldId)
        .filter(counted::contains)
        .collect(Collectors.toSet());
  }
}

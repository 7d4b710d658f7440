package dev.firn.writer.table;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.deletes.SnapshotFileDiffer;
import dev.firn.columnar.keys.BatchKeyEncoder;
import dev.firn.columnar.keys.KeyList;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.RowChecksum;
import dev.firn.writer.internal.files.TableFiles;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.SnapshotUtil;
import org.roaringbitmap.RoaringBitmap;

/**
 * Tells whether another engine has changed a table's rows since a pipeline's last commit.
 *
 * <p>The snapshots since then show it. Where some of them have expired, only the number of rows is
 * left to compare, so each commit stores that. A table of events need not equal a source table, and
 * its owner may remove old events.
 */
public final class OutsideChanges {
  /** The sequence number of Firn's last commit, and how many rows it left. */
  private static final String ROW_COUNT_PROPERTY = "firn.rows";

  private static final List<String> FILE_COUNTS =
      List.of(
          SnapshotSummary.ADDED_FILES_PROP,
          SnapshotSummary.DELETED_FILES_PROP,
          SnapshotSummary.ADDED_DELETE_FILES_PROP,
          SnapshotSummary.REMOVED_DELETE_FILES_PROP);

  private static final int MAX_KEPT_ANSWERS = 10_000;

  /** All that an answer depends on. Expiry can only take evidence away. */
  private record Question(UUID table, int schemaId, long snapshotId, long committedSequence) {}

  /** The answers that took a scan, so that one made in the background spares the writer its own. */
  private static final Map<Question, Boolean> ANSWERS = new ConcurrentHashMap<>();

  /** The cause of a writer's failure when it finds its table changed or rolled back under it. */
  public static final class Conflict extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public Conflict() {
      super("another engine has changed the table");
    }
  }

  private OutsideChanges() {}

  /** Reads no file unless another engine has made a commit that may have changed rows. */
  public static boolean existIn(Table table, String pipeline) {
    CommittedPosition committed = positionToScanFrom(table, pipeline).orElse(null);
    if (committed == null) {
      return false;
    }
    Question question = question(table, committed);
    Boolean answer = ANSWERS.get(question);
    if (answer == null) {
      answer = scan(table, committed);
      if (ANSWERS.size() >= MAX_KEPT_ANSWERS) {
        ANSWERS.clear();
      }
      ANSWERS.put(question, answer);
    }
    return answer;
  }

  /** Whether {@link #existIn} may have to read files. It does so once for a version of a table. */
  public static boolean needsScan(Table table, String pipeline) {
    return positionToScanFrom(table, pipeline)
        .filter(committed -> !ANSWERS.containsKey(question(table, committed)))
        .isPresent();
  }

  /**
   * The snapshots that some pipeline has yet to look at: each that may have changed rows since its
   * last commit, and the parent with which that is compared.
   */
  public static Set<Long> evidenceIn(TableMetadata table) {
    if (FirnColumns.isEventLog(table.schema())) {
      return Set.of();
    }
    long oldest =
        CommittedPosition.pipelines(table.properties()).stream()
            .flatMap(pipeline -> CommittedPosition.read(table.properties(), pipeline).stream())
            .mapToLong(CommittedPosition::sequenceNumber)
            .min()
            .orElse(Long.MAX_VALUE);
    Set<Long> evidence = new HashSet<>();
    for (Snapshot snapshot : table.snapshots()) {
      if (snapshot.sequenceNumber() > oldest && mayChangeRows(snapshot)) {
        evidence.add(snapshot.snapshotId());
        Optional.ofNullable(snapshot.parentId()).ifPresent(evidence::add);
      }
    }
    return evidence;
  }

  /** The pipeline's last commit, unless the snapshots since then show that no row has changed. */
  private static Optional<CommittedPosition> positionToScanFrom(Table table, String pipeline) {
    CommittedPosition committed = CommittedPosition.read(table.properties(), pipeline).orElse(null);
    if (committed == null || FirnColumns.isEventLog(table.schema())) {
      return Optional.empty();
    }
    Snapshot snapshot = table.currentSnapshot();
    while (snapshot != null && snapshot.sequenceNumber() > committed.sequenceNumber()) {
      Long parentId = snapshot.parentId();
      Snapshot parent = parentId == null ? null : table.snapshot(parentId);
      if (mayChangeRows(snapshot)
          || (parent == null && parentId != null && parentId != committed.snapshotId())) {
        return Optional.of(committed);
      }
      snapshot = parent;
    }
    return Optional.empty();
  }

  private static Question question(Table table, CommittedPosition committed) {
    return new Question(
        table.uuid(),
        table.schema().schemaId(),
        table.currentSnapshot().snapshotId(),
        committed.sequenceNumber());
  }

  private static boolean scan(Table table, CommittedPosition committed) {
    try {
      ThinnedHistory history = ThinnedHistory.of(table);
      boolean hasGap = false;
      Snapshot snapshot = table.currentSnapshot();
      while (snapshot != null && snapshot.sequenceNumber() > committed.sequenceNumber()) {
        Long parentId = snapshot.parentId();
        Snapshot parent = parentId == null ? null : table.snapshot(parentId);
        if (mayChangeRows(snapshot) && (parent == null || changesRows(table, parent, snapshot))) {
          return true;
        }
        hasGap |= parent == null && parentId != null && parentId != committed.snapshotId();
        snapshot = history.previous(snapshot);
      }
      return hasGap && hasOtherRowCount(table, committed);
    } catch (FirnException.NeedsDecision unreadable) {
      // Equality deletes, or a file in another format.
      return true;
    }
  }

  /** The property for a commit that leaves these files, with these new delete files. */
  public static Map<String, String> toProperties(
      long sequence, TableFiles files, Map<String, DeleteFile> deletes) {
    long rows = 0;
    for (LiveDataFile file : files.live()) {
      DeleteFile written = deletes.get(file.location());
      if (written != null) {
        rows += file.file().recordCount() - written.recordCount();
      } else if (file.isCountedExactly()) {
        rows += file.liveRowCount();
      } else {
        return Map.of();
      }
    }
    return Map.of(ROW_COUNT_PROPERTY, sequence + ":" + rows);
  }

  private static boolean mayChangeRows(Snapshot snapshot) {
    Map<String, String> summary = snapshot.summary();
    return !DataOperations.REPLACE.equals(snapshot.operation())
        && !summary.containsKey(CommittedPosition.PIPELINE)
        && FILE_COUNTS.stream().anyMatch(key -> !"0".equals(summary.getOrDefault(key, "0")));
  }

  /**
   * Whether the rows that a snapshot removed differ from those that it added: some engines call a
   * compaction an overwrite. Only the files that differ are read, and only a checksum is kept.
   */
  private static boolean changesRows(Table table, Snapshot parent, Snapshot snapshot) {
    Schema schema =
        snapshot.equals(table.currentSnapshot())
            ? table.schema()
            : SnapshotUtil.schemaFor(table, snapshot.snapshotId());
    if (schema.findField(FirnColumns.DELETED) == null
        && SnapshotUtil.schemaFor(table, parent.snapshotId()).findField(FirnColumns.DELETED)
            != null) {
      // Without their flag, softly deleted rows are live again.
      return true;
    }
    SnapshotFileDiffer files = new SnapshotFileDiffer(table);
    files.moveTo(parent);
    RowChecksum removed = new RowChecksum();
    RowChecksum added = new RowChecksum();
    try (BufferAllocator allocator = new RootAllocator()) {
      for (SnapshotFileDiffer.ChangedFile touched : files.moveTo(snapshot)) {
        RoaringBitmap before = touched.liveBefore(table.io(), allocator);
        RoaringBitmap after = touched.liveAfter(table.io(), allocator);
        if (!before.equals(after)) {
          try (ParquetRowReader file = ParquetRowReader.open(table.io(), touched.file())) {
            addRows(file, RoaringBitmap.andNot(before, after), schema, allocator, removed);
            addRows(file, RoaringBitmap.andNot(after, before), schema, allocator, added);
          }
        }
      }
    }
    return !removed.hasSameRows(added);
  }

  /** Softly deleted rows and metadata columns do not count. */
  private static void addRows(
      ParquetRowReader file,
      RoaringBitmap rows,
      Schema schema,
      BufferAllocator allocator,
      RowChecksum checksum) {
    List<NestedField> columns = schema.columns();
    Set<Integer> metadata = FirnColumns.metadataFieldIds(schema);
    BatchKeyEncoder encoder =
        new BatchKeyEncoder(
            columns,
            columns.stream().filter(field -> !metadata.contains(field.fieldId())).toList());
    int deleted = columns.stream().map(NestedField::name).toList().indexOf(FirnColumns.DELETED);
    KeyList values = new KeyList();
    file.read(
        columns,
        rows,
        allocator,
        (vectors, positions, count) -> {
          values.clear();
          encoder.encodeAll(vectors, count, values);
          for (int row = 0; row < count; row++) {
            if (deleted < 0 || !VectorValues.isTrue(vectors.get(deleted), row)) {
              checksum.add(values.array(), values.offset(row), values.length(row));
            }
          }
        });
  }

  private static boolean hasOtherRowCount(Table table, CommittedPosition committed) {
    String stored = table.properties().getOrDefault(ROW_COUNT_PROPERTY, "");
    String ours = committed.sequenceNumber() + ":";
    if (!stored.startsWith(ours)) {
      return false;
    }

    long rows = 0;
    try (BufferAllocator allocator = new RootAllocator()) {
      for (LiveDataFile file : TableFiles.of(table).live()) {
        rows += file.file().recordCount() - file.deletedRowCount(table.io(), allocator, false);
      }
    }
    return !stored.equals(ours + rows);
  }
}

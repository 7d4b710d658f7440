package dev.firn.writer.maintenance;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.table.TableNames;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.internal.commit.CommitRetryLoop;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.commit.DeletedKeysBranch;
import dev.firn.writer.internal.commit.InMemoryTableOperations;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.MergeStats;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.files.RowLineage;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.Partitioning;
import dev.firn.writer.spec.TableSpec.Versioning;
import dev.firn.writer.table.StoredColumnReader.Cell;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Gives columns types that Iceberg cannot change to in place, by writing the table's own rows
 * again, in one commit. Every other value stays as it is, so a table keeps its events, its softly
 * deleted rows, the deletes that it remembers and the rows of other pipelines.
 *
 * <p>Each file is written by itself. If another writer commits meanwhile, only the files that it
 * has touched are written once more.
 */
public final class ColumnRewrite implements AutoCloseable {
  /**
   * A column that takes the place of another, under its name and with a new id.
   *
   * @param convert gives the new cell for an old one, on any thread
   */
  public record RetypedColumn(NestedField from, NestedField to, UnaryOperator<Cell> convert) {}

  private static final int THREADS = Math.min(4, Runtime.getRuntime().availableProcessors());

  private final TableOperations operations;
  private final BufferAllocator allocator;
  private final TableCommitter committer;
  private final UncommittedFiles newFiles;
  private final Map<Integer, RetypedColumn> byOldId = new HashMap<>();
  private final WriteLayout before;
  private final WriteLayout after;

  /** The ids of the new fields that still have rescued values. */
  private final Set<Integer> rescuedIds = ConcurrentHashMap.newKeySet();

  /** What each old file has become, by its location and its deletes. */
  private final Map<String, List<DataFile>> rewritten = new ConcurrentHashMap<>();

  private Set<String> used = Set.of();

  /**
   * Takes the table as it was last loaded.
   *
   * @param versioning how the table's writer orders changes, by the ids that it has now
   */
  public ColumnRewrite(
      Table table,
      @Nullable Versioning versioning,
      List<RetypedColumn> columns,
      String pipeline,
      BufferAllocator allocator) {
    this.operations = ((HasTableOperations) table).operations();
    this.allocator = allocator;
    this.committer = new TableCommitter(operations, TableNames.of(table), pipeline);
    this.newFiles = new UncommittedFiles(operations, committer.base());
    columns.forEach(column -> byOldId.put(column.from.fieldId(), column));
    TableSpec stored = TableSpec.of(table);
    boolean versioned =
        versioning != null
            && !stored.key().isEmpty()
            && stored.schema().findField(versioning.fieldId()) != null;
    Versioning kept = versioned ? versioning : null;
    TableSpec spec =
        new TableSpec(
            stored.schema(), stored.key(), stored.partitioning(), Set.of(), Map.of(), kept);
    this.before = new WriteLayout(committer.base(), spec);
    this.after = new WriteLayout(committer.base(), retyped(spec));
  }

  /** Writes the files and commits them. The change feed expects the kind to be a copy. */
  public void commit(CommitInfo commit) {
    CommitRetryLoop.run(committer.name(), () -> attempt(commit));
  }

  /** Removes the files that no snapshot can have. */
  @Override
  public void close() {
    newFiles.deleteExcept(used::contains);
  }

  private boolean attempt(CommitInfo commit) throws UnknownOutcomeException {
    committer.reload();
    TableMetadata start = after.applyTo(committer.base());
    TableFiles files =
        TableFiles.of(InMemoryTableOperations.table(operations, start, committer.name()));
    List<LiveDataFile> old = files.live();
    ParallelTasks.forEach(old, THREADS, this::rewrite);
    for (LiveDataFile file : old) {
      files.remove(file);
      files.addAll(rewrite(file));
    }
    Set<String> written = new HashSet<>(files.locationsInUse(Map.of()));
    start = withDeletedKeys(start, commit, written);

    Map<String, String> properties = new HashMap<>(commit.properties());
    properties.putAll(rescuedProperties());
    used = written;
    MergeContext work =
        new MergeContext(after, files, newFiles, operations.io(), allocator, new MergeStats());
    boolean committed =
        committer.commit(start, work, Map.of(), commit.with(commit.summary(), properties));
    used = committed ? written : Set.of();
    return committed;
  }

  /** The remembered deletes are found by the ids of the key and the version, so they move too. */
  private TableMetadata withDeletedKeys(
      TableMetadata start, CommitInfo commit, Set<String> written) {
    Versioning versioning = after.tableSpec().versioning();
    if (versioning == null
        || before.keyAndVersionLayout().schema().sameSchema(after.keyAndVersionLayout().schema())) {
      return start;
    }
    DeletedKeysBranch branch = committer.deletedKeysBranch();
    List<DataFile> files = new ArrayList<>();
    for (DataFile file : branch.filesFor(before)) {
      files.addAll(
          rewrite(
              LiveDataFile.uncommitted(file),
              before.keyAndVersionLayout(),
              after.keyAndVersionLayout(),
              newFiles.withLabel(DeletedKeys.suffixOf(file))));
    }
    written.addAll(DeletedKeysBranch.locations(files));
    long until = System.currentTimeMillis() + versioning.window().toMillis();
    return branch.replaceIn(start, after, files, until, commit);
  }

  private List<DataFile> rewrite(LiveDataFile file) {
    String key = file.location() + " " + file.deletesFingerprint();
    List<DataFile> files = rewritten.get(key);
    if (files == null) {
      files = rewrite(file, before, after, newFiles.writtenBy(file.writerId()));
      rewritten.put(key, files);
    }
    return files;
  }

  private List<DataFile> rewrite(
      LiveDataFile file, WriteLayout from, WriteLayout to, UncommittedFiles names) {
    RowLineage lineage = to.keepsLineage() ? file.lineage() : null;
    Schema read = lineage == null ? from.schema() : RowLineage.addTo(from.schema());
    Schema written = lineage == null ? to.schema() : RowLineage.addTo(to.schema());
    try (ParquetRowReader parquet = ParquetRowReader.open(operations.io(), file.file());
        PartitionedFileWriter sink = new PartitionedFileWriter(to, written, names, allocator)) {
      parquet.read(
          read.columns(),
          file.liveRowPositions(operations.io(), allocator),
          allocator,
          (vectors, positions, count) -> {
            if (lineage != null) {
              lineage.fill(vectors, positions, count);
            }
            write(from, vectors, count, sink);
          });
      return sink.finish();
    }
  }

  private void write(
      WriteLayout from, List<FieldVector> read, int count, PartitionedFileWriter sink) {
    int rescued = from.rescuedColumn();
    int[] columns =
        IntStream.range(0, rescued)
            .filter(column -> byOldId.containsKey(from.fields().get(column).fieldId()))
            .toArray();
    List<FieldVector> fresh = Vectors.create(sink.layout().fields(), allocator);
    try {
      for (int row = 0; row < count; row++) {
        Map<Object, Object> texts = new LinkedHashMap<>();
        if (from.storesRescued()
            && VectorValues.get(read.get(rescued), row) instanceof Map<?, ?> stored) {
          texts.putAll(stored);
        }
        for (int column : columns) {
          RetypedColumn retyped = requireNonNull(byOldId.get(from.fields().get(column).fieldId()));
          String name = retyped.from.name();
          Cell cell =
              retyped.convert.apply(
                  new Cell(VectorValues.get(read.get(column), row), (String) texts.get(name)));
          VectorValues.set(fresh.get(column), row, cell.value());
          if (cell.rescued() != null) {
            rescuedIds.add(retyped.to.fieldId());
          } else if (texts.remove(name) != null && read.size() > from.schema().columns().size()) {
            // The row shows another value now, so it inherits this commit's sequence number.
            read.get(read.size() - 1).setNull(row);
          }
        }
        VectorValues.set(fresh.get(rescued), row, texts.isEmpty() ? null : texts);
      }
      Vectors.seal(fresh, count);
      List<FieldVector> vectors = new ArrayList<>(read);
      for (int column : columns) {
        vectors.set(column, fresh.get(column));
      }
      if (from.storesRescued()) {
        vectors.set(rescued, fresh.get(rescued));
      }
      sink.write(vectors, count);
    } finally {
      Vectors.close(fresh);
    }
  }

  private Map<String, String> rescuedProperties() {
    Set<Integer> stored = RescueTracker.storedFieldIds(committer.base().properties());
    Set<Integer> ids = new HashSet<>(stored);
    ids.removeAll(byOldId.keySet());
    ids.addAll(rescuedIds);
    return ids.equals(stored) ? Map.of() : RescueTracker.properties(ids.stream());
  }

  private TableSpec retyped(TableSpec spec) {
    List<NestedField> fields = new ArrayList<>();
    for (NestedField field : spec.schema().columns()) {
      RetypedColumn retyped = byOldId.get(field.fieldId());
      fields.add(retyped == null ? field : retyped.to);
    }
    // The new columns are optional, which an identifier field cannot be.
    Set<Integer> identifiers = spec.schema().identifierFieldIds();
    boolean identifies = identifiers.stream().noneMatch(byOldId::containsKey);
    List<Integer> key = spec.key().stream().map(this::newId).toList();
    Versioning versioning = spec.versioning();
    return new TableSpec(
        new Schema(fields, identifies ? identifiers : Set.of()),
        key,
        spec.partitioning().stream()
            .map(term -> new Partitioning(newId(term.fieldId()), term.transform()))
            .toList(),
        Set.of(),
        Map.of(),
        versioning == null
            ? null
            : new Versioning(newId(versioning.fieldId()), versioning.window()));
  }

  private int newId(int oldId) {
    RetypedColumn retyped = byOldId.get(oldId);
    return retyped == null ? oldId : retyped.to.fieldId();
  }
}

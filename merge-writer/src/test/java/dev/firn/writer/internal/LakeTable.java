package dev.firn.writer.internal;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.feed.Changes;
import dev.firn.feed.TableRows;
import dev.firn.writer.internal.ChangeBatch.Operation;
import dev.firn.writer.internal.TableShape.Partitioning;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/** One table in an embedded lake. Closing it fails if any Arrow memory is still held. */
final class LakeTable implements AutoCloseable {
  static final String PIPELINE = "shop";
  static final long ROOMY = 64L << 20;
  static final Upkeep.Policy ROUTINE = new Upkeep.Policy(Upkeep.Effort.ROUTINE, 8, 20);
  static final Upkeep.Policy THOROUGH = new Upkeep.Policy(Upkeep.Effort.THOROUGH, 8, 20);

  /** A key and two values. */
  static final Schema NOTES =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "title", Types.StringType.get()),
          optional(3, "body", Types.StringType.get()));

  private static final TableIdentifier NAME = TableIdentifier.of("public", "items");

  private final Path folder;
  private final Lake lake;
  private final BufferAllocator allocator = new RootAllocator();
  private final Queue<CuedOperations.Cue> cues = new ArrayDeque<>();
  private final CountingFileIO io;
  private int position;
  private int machine;

  LakeTable(Path folder, Schema schema, int formatVersion) {
    this.folder = folder;
    this.lake = Lake.embedded(folder.resolve("firn-lake"));
    lake.namespaces().createNamespace(NAME.namespace());
    Table table =
        lake.catalog()
            .buildTable(NAME, schema)
            .withProperty(TableProperties.FORMAT_VERSION, Integer.toString(formatVersion))
            .create();
    this.io = new CountingFileIO(table.io());
  }

  static TableShape keyedByFirst(Schema schema, Partitioning... partitioning) {
    return keyedByFirst(schema, Map.of(), partitioning);
  }

  static TableShape keyedByFirst(
      Schema schema, Map<String, String> properties, Partitioning... partitioning) {
    List<Integer> key = List.of(schema.columns().get(0).fieldId());
    return new TableShape(schema, key, List.of(partitioning), Set.of(), properties);
  }

  static TableShape with(TableShape shape, String property, String value) {
    Map<String, String> properties = new HashMap<>(shape.properties());
    properties.put(property, value);
    return new TableShape(
        shape.schema(),
        shape.key(),
        shape.partitioning(),
        shape.rules(),
        properties,
        shape.versioning());
  }

  static TableShape versioned(TableShape shape, int fieldId, Duration window) {
    return new TableShape(
        shape.schema(),
        shape.key(),
        shape.partitioning(),
        shape.rules(),
        shape.properties(),
        new TableShape.Versioning(fieldId, window));
  }

  /** Some rows after changes, each of which must find the row that it takes away. */
  static List<List<Object>> replay(List<List<Object>> start, Changes changes) {
    List<List<Object>> rows = new ArrayList<>(start);
    int columns = changes.schema().columns().size() - 3;
    Schema schema = new Schema(changes.schema().columns().subList(0, columns));
    changes.forEachRow(
        event -> {
          List<Object> row = withRescued(schema, event.subList(0, columns));
          if (List.of("delete", "update_preimage").contains(event.get(columns))) {
            assertThat(rows.remove(row)).as("a row for %s", event).isTrue();
          } else {
            rows.add(row);
          }
        });
    return rows;
  }

  /** Runs every compaction that is due, and returns the rows that they wrote. */
  long compact(MergeWriter writer, Upkeep.Policy policy) {
    long rows = 0;
    while (true) {
      try (Compaction compaction =
          writer.upkeep().nextCompaction(policy, Long.MAX_VALUE).orElse(null)) {
        if (compaction == null) {
          return rows;
        }
        compaction.run();
        assertThat(writer.upkeep().commit(compaction)).isTrue();
        rows += compaction.written().stream().mapToLong(DataFile::recordCount).sum();
      }
    }
  }

  long head() {
    return table().currentSnapshot().snapshotId();
  }

  /** The table on storage that counts what is read. */
  Table counted() {
    Table table = table();
    return new BaseTable(
        new CuedOperations(((HasTableOperations) table).operations(), io, cues), table.name());
  }

  static void apply(MergeWriter writer, Change... changes) {
    writer.apply(Change.batch(writer, List.of(changes)));
  }

  /** Replaces the table's rows, from the writer's next commit on. */
  static void load(MergeWriter writer, List<List<Object>> rows, int batchRows) {
    try (BulkLoad load = writer.newLoad();
        BulkLoad.Part part = load.newPart();
        ChangeBatch batch = writer.newBatch()) {
      for (int i = 0; i < rows.size(); i++) {
        new Change(Operation.INSERT, rows.get(i)).addTo(batch);
        if (batch.size() == batchRows || i == rows.size() - 1) {
          part.write(batch);
          batch.clear();
        }
      }
      part.finish();
      writer.replaceWith(load);
    }
  }

  Table table() {
    return lake.catalog().loadTable(NAME);
  }

  TableMetadata metadata() {
    return ((HasTableOperations) table()).operations().current();
  }

  CountingFileIO io() {
    return io;
  }

  BufferAllocator allocator() {
    return allocator;
  }

  Path cache() {
    return folder.resolve("cache-" + machine);
  }

  /** Gives later writers the other of two cache folders, whose index has missed some commits. */
  void switchMachine() {
    machine = 1 - machine;
  }

  void cue(CuedOperations.Cue cue) {
    cues.add(cue);
  }

  MergeWriter writer(TableShape shape) {
    return writer(shape, ROOMY);
  }

  MergeWriter writer(TableShape shape, long bufferBytes) {
    return MergeWriter.open(
        counted(), shape, new MergeWriter.Settings(PIPELINE, cache(), bufferBytes), allocator);
  }

  /** Applies changes and commits them at the next position, which it returns. */
  String commit(MergeWriter writer, Change... changes) {
    apply(writer, changes);
    String next = Integer.toString(++position);
    writer.commit(new Commit(Commit.Kind.CHANGES, next, "state " + next));
    return next;
  }

  void commit(TableShape shape, Change... changes) {
    try (MergeWriter writer = writer(shape)) {
      commit(writer, changes);
    }
  }

  void copy(TableShape shape, List<List<Object>> rows) {
    try (MergeWriter writer = writer(shape)) {
      load(writer, rows, 20_000);
      writer.commit(new Commit(Commit.Kind.COPY, Integer.toString(++position), ""));
    }
  }

  List<List<Object>> rows(Expression filter) {
    Table table = table();
    int columns = table.schema().columns().size();
    return OtherEngine.read(table, filter).stream()
        .map(record -> IntStream.range(0, columns).mapToObj(record::get).toList())
        .map(values -> withRescued(table.schema(), values))
        .toList();
  }

  @SafeVarargs
  final void assertRows(List<Object>... expected) {
    assertHolds(Arrays.asList(expected));
  }

  /** Checks the rows with both readers, and the promises about delete files. */
  void assertHolds(List<List<Object>> expected) {
    Table table = table();
    assertSameRows("Iceberg's reader", rows(Expressions.alwaysTrue()), expected);
    List<List<Object>> own = new ArrayList<>();
    TableRows.current(table).forEachRow(values -> own.add(withRescued(table.schema(), values)));
    assertSameRows("Firn's reader", own, expected);

    FileFormat format = metadata().formatVersion() == 2 ? FileFormat.PARQUET : FileFormat.PUFFIN;
    int deleteFiles = 0;
    for (FileScanTask task : OtherEngine.files(table)) {
      assertThat(task.deletes())
          .hasSizeLessThan(metadata().propertyAsBoolean(TableShape.COPY_ON_WRITE, false) ? 1 : 2)
          .allMatch(file -> file.content() == FileContent.POSITION_DELETES)
          .allMatch(file -> file.format() == format);
      deleteFiles += task.deletes().size();
    }
    if (table.currentSnapshot() != null) {
      assertThat(table.currentSnapshot().summary())
          .containsEntry("total-equality-deletes", "0")
          .containsEntry("total-delete-files", Integer.toString(deleteFiles));
    }
  }

  static void assertSameRows(String what, List<List<Object>> actual, List<List<Object>> expected) {
    Map<List<Object>, Integer> surplus = new HashMap<>();
    actual.forEach(values -> surplus.merge(values, 1, Integer::sum));
    expected.forEach(values -> surplus.merge(values, -1, Integer::sum));
    assertThat(surplus.entrySet().stream().filter(entry -> entry.getValue() != 0).limit(6))
        .as("rows too many (+) or too few (-) by %s", what)
        .isEmpty();
  }

  /** The data and delete files in storage that no snapshot has. */
  List<Path> orphans() {
    Table table = table();
    Set<String> used = new HashSet<>();
    for (Snapshot snapshot : table.snapshots()) {
      for (FileScanTask task :
          OtherEngine.all(table.newScan().useSnapshot(snapshot.snapshotId()).planFiles())) {
        used.add(task.file().location());
        task.deletes().forEach(file -> used.add(file.location()));
      }
    }
    return stored("data").stream().filter(file -> !used.contains("file://" + file)).toList();
  }

  /** The files in one of the table's folders. */
  List<Path> stored(String subfolder) {
    return filesUnder(folder.resolve("firn-lake/public/items").resolve(subfolder));
  }

  void deleteCache() {
    try {
      for (Path path : walk(cache()).stream().sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static List<Path> filesUnder(Path root) {
    return walk(root).stream().filter(Files::isRegularFile).toList();
  }

  @Override
  public void close() {
    lake.close();
    allocator.close();
  }

  private static List<Path> walk(Path root) {
    try (Stream<Path> paths = Files.exists(root) ? Files.walk(root) : Stream.empty()) {
      return paths.toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Moves each rescued text into the cell that it belongs to. */
  private static List<Object> withRescued(Schema schema, List<Object> values) {
    List<String> names = schema.columns().stream().map(NestedField::name).toList();
    List<Object> cells = new ArrayList<>(values);
    int last = names.indexOf(TableShape.RESCUED);
    if (last >= 0 && cells.remove(last) instanceof Map<?, ?> texts) {
      texts.forEach(
          (name, text) -> {
            int column = names.indexOf(name);
            cells.set(column, new Change.Rescued(cells.get(column), (String) text));
          });
    }
    return cells;
  }
}

package dev.firn.benchmarks.workload;

import static java.util.Objects.requireNonNull;

import dev.firn.benchmarks.measure.WrongResultException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.BaseDeleteLoader;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.deletes.PositionDeleteIndex;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.parquet.Parquet;
import org.jspecify.annotations.Nullable;

/**
 * Reads an unpartitioned table with equality deletes on its first column, with Iceberg's own
 * planner and file readers. Iceberg's whole scan would load every delete again for each data file,
 * which takes as long as writing the table did. So they are loaded once, as Trino does it: a row is
 * gone if its key was deleted at a later sequence number.
 */
public final class UpsertedTable {
  private final String name;
  private final Table table;
  private final Map<Object, Long> lastDeleted = new ConcurrentHashMap<>();

  private UpsertedTable(String name, Table table) {
    this.name = name;
    this.table = table;
  }

  public static RowChecksum digest(String name, Table table) {
    List<FileScanTask> tasks = new ArrayList<>();
    forEach(table.newScan().planFiles(), tasks::add);
    Map<String, DeleteFile> keyFiles = new HashMap<>();
    for (FileScanTask task : tasks) {
      deletes(task, FileContent.EQUALITY_DELETES)
          .forEach(file -> keyFiles.put(file.location(), file));
    }
    UpsertedTable reader = new UpsertedTable(name, table);
    keyFiles.values().parallelStream().forEach(reader::loadKeys);
    return tasks.parallelStream().map(reader::digest).reduce(RowChecksum.EMPTY, RowChecksum::plus);
  }

  private void loadKeys(DeleteFile file) {
    Schema key = new Schema(table.schema().columns().get(0));
    WrongResultException.unlessEqual(
        "The fields of " + file.location(),
        file.equalityFieldIds(),
        List.of(key.columns().get(0).fieldId()));
    Long sequence = requireNonNull(file.dataSequenceNumber());
    forEach(read(file, key), row -> lastDeleted.merge(row.get(0), sequence, Math::max));
  }

  private RowChecksum digest(FileScanTask task) {
    List<DeleteFile> positionFiles = deletes(task, FileContent.POSITION_DELETES);
    PositionDeleteIndex deleted =
        positionFiles.isEmpty()
            ? PositionDeleteIndex.empty()
            : new BaseDeleteLoader(file -> table.io().newInputFile(file.location()))
                .loadPositionDeletes(positionFiles, task.file().location());
    long sequence = requireNonNull(task.file().dataSequenceNumber());
    RowChecksum.Builder digest = new RowChecksum.Builder(name);
    List<@Nullable Object> values = Arrays.asList(new Object[table.schema().columns().size()]);
    long[] position = {0};
    forEach(
        read(task.file(), table.schema()),
        row -> {
          if (!deleted.isDeleted(position[0]++)
              && lastDeleted.getOrDefault(row.get(0), sequence) <= sequence) {
            for (int column = 0; column < values.size(); column++) {
              values.set(column, row.get(column));
            }
            digest.add(values);
          }
        });
    return digest.build();
  }

  private CloseableIterable<Record> read(ContentFile<?> file, Schema schema) {
    return Parquet.read(table.io().newInputFile(file.location()))
        .project(schema)
        .reuseContainers()
        .createReaderFunc(stored -> GenericParquetReaders.buildReader(schema, stored))
        .build();
  }

  private static List<DeleteFile> deletes(FileScanTask task, FileContent content) {
    return task.deletes().stream().filter(file -> file.content() == content).toList();
  }

  private static <T> void forEach(CloseableIterable<T> items, Consumer<T> action) {
    try (items) {
      items.forEach(action);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

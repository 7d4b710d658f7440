package dev.firn.writer.internal;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;

/** Reads and maintains a table with Iceberg's own code alone. */
final class OtherEngine {
  private OtherEngine() {}

  static List<Record> read(Table table, Expression filter) {
    return all(IcebergGenerics.read(table).where(filter).build());
  }

  /** Each row's id and last sequence number, by the value of its first column. */
  static Map<Object, List<Long>> lineage(Table table) {
    Schema columns =
        new Schema(
            table.schema().columns().get(0),
            MetadataColumns.ROW_ID,
            MetadataColumns.LAST_UPDATED_SEQUENCE_NUMBER);
    Map<Object, List<Long>> lineage = new LinkedHashMap<>();
    for (Record row : all(IcebergGenerics.read(table).project(columns).build())) {
      lineage.put(row.get(0), Arrays.asList(row.get(1, Long.class), row.get(2, Long.class)));
    }
    return lineage;
  }

  static List<FileScanTask> files(Table table) {
    return all(table.newScan().includeColumnStats().planFiles());
  }

  /** Rewrites every file, with the rows in another order, and removes the old ones from storage. */
  static void compact(Table table) {
    if (files(table).isEmpty()) {
      return;
    }
    rewrite(table);
    // Expiry removes a file only along with the snapshot that took it out of the table.
    table.rewriteManifests().commit();
    expire(table);
  }

  /** The same, but the old files and snapshots stay. */
  static void rewrite(Table table) {
    List<FileScanTask> tasks = files(table);
    RewriteFiles rewrite =
        table.newRewrite().validateFromSnapshot(table.currentSnapshot().snapshotId());
    for (FileScanTask task : tasks) {
      rewrite.deleteFile(task.file());
      task.deletes().forEach(rewrite::deleteFile);
    }
    List<Record> records = read(table, Expressions.alwaysTrue());
    Collections.reverse(records);
    Map<PartitionKey, List<Record>> partitions = new LinkedHashMap<>();
    for (Record record : records) {
      PartitionKey key = new PartitionKey(table.spec(), table.schema());
      key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(record));
      partitions.computeIfAbsent(key, unused -> new ArrayList<>()).add(record);
    }
    partitions.forEach((key, rows) -> rewrite.addFile(write(table, "", key, rows)));
    rewrite.commit();
  }

  static void expire(Table table) {
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
  }

  static <T> List<T> all(CloseableIterable<T> items) {
    List<T> list = new ArrayList<>();
    try (items) {
      items.forEach(list::add);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return list;
  }

  /** Adds rows to a table without partitions, in a file whose name starts as given. */
  static void append(Table table, String prefix, List<List<Object>> rows) {
    table.newAppend().appendFile(write(table, prefix, null, records(table, rows))).commit();
  }

  /** Replaces all rows of a table without partitions, in a commit that is called an overwrite. */
  static void overwrite(Table table, List<List<Object>> rows) {
    table
        .newOverwrite()
        .overwriteByRowFilter(Expressions.alwaysTrue())
        .addFile(write(table, "", null, records(table, rows)))
        .commit();
  }

  private static List<Record> records(Table table, List<List<Object>> rows) {
    List<Record> records = new ArrayList<>();
    for (List<Object> row : rows) {
      Record record = GenericRecord.create(table.schema());
      for (int column = 0; column < row.size(); column++) {
        record.set(column, row.get(column));
      }
      records.add(record);
    }
    return records;
  }

  private static DataFile write(
      Table table, String prefix, PartitionKey partition, List<Record> records) {
    String location =
        table.locationProvider().newDataLocation(prefix + UUID.randomUUID() + ".parquet");
    try {
      DataWriter<Record> writer =
          Parquet.writeData(table.io().newOutputFile(location))
              .forTable(table)
              .withPartition(table.spec().isPartitioned() ? partition : null)
              .createWriterFunc(GenericParquetWriter::create)
              .build();
      try (writer) {
        records.forEach(writer::write);
      }
      return writer.toDataFile();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

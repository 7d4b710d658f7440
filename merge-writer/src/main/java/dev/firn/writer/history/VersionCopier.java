package dev.firn.writer.history;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.writer.history.HistoryMapping.ColumnSource;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;

/** Writes stored rows to a history table, with some values changed. It works on files alone. */
final class VersionCopier {
  private final MergeContext work;
  private final WriteLayout layout;
  private final FileIO io;
  private final Runnable heartbeat;

  /** For each column of the history, its source. The others are null in the copy. */
  private final Map<Integer, ColumnSource> sources = new HashMap<>();

  /** What is read: each source's field, and last the rescued values. */
  private final List<NestedField> read = new ArrayList<>();

  /** A rescued value under any other name is left out. */
  private final Map<String, String> newNames = new HashMap<>();

  /**
   * @param sourcesById by the ids of the history's fields
   * @param rescued the field of the rescued values in the files that are read
   */
  VersionCopier(
      MergeContext work,
      FileIO io,
      Map<Integer, ColumnSource> sourcesById,
      NestedField rescued,
      Runnable heartbeat) {
    this.work = work;
    this.layout = work.layout();
    this.io = io;
    this.heartbeat = heartbeat;
    sourcesById.forEach(
        (id, source) -> {
          int column = layout.column(id);
          sources.put(column, source);
          read.add(source.field());
          if (source.isStored()) {
            newNames.put(source.field().name(), layout.fields().get(column).name());
          }
        });
    read.add(rescued);
  }

  /** Copies rows of the history itself, as its layout reads them. */
  static VersionCopier within(MergeContext work, Runnable heartbeat) {
    Map<Integer, ColumnSource> sources = new HashMap<>();
    work.layout()
        .tableSpec()
        .schema()
        .columns()
        .forEach(field -> sources.put(field.fieldId(), new ColumnSource(field, null)));
    return new VersionCopier(work, work.io(), sources, rescuedField(work.layout()), heartbeat);
  }

  static NestedField rescuedField(WriteLayout layout) {
    return layout.fields().get(layout.rescuedColumn());
  }

  /**
   * Adds the copies of some rows to the history. Each file gives files of its own, which so keep
   * its order.
   *
   * @param constants the values that some columns have in every copy
   */
  void copy(DataFile file, RoaringBitmap rows, Map<Integer, Optional<Object>> constants) {
    if (rows.isEmpty()) {
      return;
    }
    try (ParquetRowReader parquet = ParquetRowReader.open(io, file);
        PartitionedFileWriter sink = work.newWriter()) {
      parquet.read(
          read,
          rows,
          work.allocator(),
          (vectors, positions, count) -> write(vectors, count, constants, sink));
      work.files().addAll(sink.finish());
    }
  }

  private void write(
      List<FieldVector> stored,
      int count,
      Map<Integer, Optional<Object>> constants,
      PartitionedFileWriter sink) {
    heartbeat.run();
    List<FieldVector> fresh = Vectors.create(layout.fields(), work.allocator());
    try {
      List<FieldVector> output = new ArrayList<>(fresh);
      for (int column = 0; column < layout.rescuedColumn(); column++) {
        ColumnSource source = sources.get(column);
        Optional<Object> constant = constants.get(column);
        if (constant != null) {
          for (int row = 0; row < count; row++) {
            VectorValues.set(fresh.get(column), row, constant.orElse(null));
          }
        } else if (source != null && source.convert() != null) {
          convert(stored.get(read.indexOf(source.field())), source.convert(), fresh.get(column));
        } else if (source != null) {
          output.set(column, stored.get(read.indexOf(source.field())));
        }
      }
      copyRescued(stored.get(read.size() - 1), count, fresh.get(layout.rescuedColumn()));
      Vectors.seal(fresh, count);
      sink.write(output, count);
    } finally {
      Vectors.close(fresh);
    }
  }

  /** Converts all values of a sealed vector. */
  static void convert(FieldVector from, UnaryOperator<Object> convert, FieldVector to) {
    for (int row = 0; row < from.getValueCount(); row++) {
      Object value = VectorValues.get(from, row);
      VectorValues.set(to, row, value == null ? null : convert.apply(value));
    }
  }

  private void copyRescued(FieldVector from, int count, FieldVector to) {
    for (int row = 0; row < count; row++) {
      if (VectorValues.get(from, row) instanceof Map<?, ?> texts) {
        Map<String, Object> renamed = new LinkedHashMap<>();
        texts.forEach(
            (name, text) -> {
              String newName = newNames.get(String.valueOf(name));
              if (newName != null) {
                renamed.put(newName, text);
              }
            });
        VectorValues.set(to, row, renamed.isEmpty() ? null : renamed);
      }
    }
  }
}

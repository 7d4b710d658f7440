package dev.firn.writer.internal.merge;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;

/** Writes files that have only the keys of some changes, and perhaps their versions. */
final class KeyFileWriter {
  private KeyFileWriter() {}

  /**
   * @param narrow has the layout of the files
   * @param table the layout of the log
   */
  static List<DataFile> write(
      MergeContext narrow,
      WriteLayout table,
      ChangeLog log,
      int[] rows,
      @Nullable IntFunction<Object> versions) {
    int[] key = table.keyColumns();
    try (ChangeBatch batch = new ChangeBatch(narrow.layout().fields(), narrow.allocator());
        PartitionedFileWriter sink = narrow.newWriter()) {
      for (int row : rows) {
        int at = log.rowInBatch(row);
        for (int i = 0; i < key.length; i++) {
          VectorValues.copy(log.batch(row).vector(key[i]), at, batch.vector(i), batch.size());
          String text = log.batch(row).rescuedText(key[i], at);
          if (text != null) {
            batch.rescue(i, text);
          }
        }
        if (versions != null) {
          VectorValues.set(batch.vector(key.length), batch.size(), versions.apply(row));
        }
        batch.endRow(Operation.INSERT);
      }
      sink.write(batch.sealedVectors(), rows.length);
      return sink.finish();
    }
  }
}

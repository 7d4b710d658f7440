package dev.firn.benchmarks;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.StreamSupport;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Table;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.util.ContentFileUtil;

/** What a reader of a table's current snapshot has to open, and how the table came to it. */
record TableFiles(int snapshots, int dataFiles, int vectors, long equalityDeletes, long bytes) {
  static TableFiles of(Table table) throws IOException {
    int dataFiles = 0;
    int vectors = 0;
    long bytes = 0;
    Map<String, DeleteFile> deleteFiles = new HashMap<>();
    try (CloseableIterable<FileScanTask> tasks = table.newScan().planFiles()) {
      for (FileScanTask task : tasks) {
        dataFiles++;
        bytes += task.file().fileSizeInBytes();
        for (DeleteFile file : task.deletes()) {
          vectors += ContentFileUtil.isDV(file) ? 1 : 0;
          // One live vector keeps its whole Puffin file in storage.
          deleteFiles.put(file.location(), file);
        }
      }
    }
    return new TableFiles(
        (int) StreamSupport.stream(table.snapshots().spliterator(), false).count(),
        dataFiles,
        vectors,
        deleteFiles.values().stream()
            .filter(file -> file.content() == FileContent.EQUALITY_DELETES)
            .mapToLong(DeleteFile::recordCount)
            .sum(),
        bytes + deleteFiles.values().stream().mapToLong(DeleteFile::fileSizeInBytes).sum());
  }
}

package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.TableMetadata;

/** Makes a commit leave no delete files, by rewriting every file that has a deleted row. */
public final class CopyOnWrite {
  private CopyOnWrite() {}

  public static void apply(MergeContext work, TableMetadata table, Path spillFolder) {
    List<LiveDataFile> changed =
        work.files().live().stream().filter(LiveDataFile::hasDeletes).toList();
    if (changed.isEmpty()) {
      return;
    }
    work.files().loadLineage(table, work.io());
    rewrite(work, table, changed, spillFolder, () -> {});
  }

  /** Replaces some files with new ones that have only their live rows. */
  static void rewrite(
      MergeContext work,
      TableMetadata table,
      List<LiveDataFile> changed,
      Path spillFolder,
      Runnable heartbeat) {
    List<List<LiveDataFile>> groups =
        RewriteGroups.byPartition(changed, table)
            .flatMap(files -> RewriteGroups.bins(files, work.layout().targetFileBytes()).stream())
            .toList();
    try (ReadAhead<List<DataFile>> rewritten =
        Overlap.readAhead(
            groups,
            FileRewrite::memoryFor,
            files -> FileRewrite.now(work, files, spillFolder, heartbeat))) {
      for (List<LiveDataFile> files : groups) {
        work.files().addAll(rewritten.next());
        files.forEach(work.files()::remove);
      }
    }
  }
}

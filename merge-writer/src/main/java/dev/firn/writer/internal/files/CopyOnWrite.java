package dev.firn.writer.internal.files;

import java.nio.file.Path;
import java.util.List;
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
    List<List<LiveDataFile>> groups =
        RewriteGroups.byPartition(changed, table)
            .flatMap(files -> RewriteGroups.bins(files, work.layout().targetFileBytes()).stream())
            .toList();
    for (List<LiveDataFile> files : groups) {
      work.files().addAll(FileRewrite.now(work, files, spillFolder));
      files.forEach(work.files()::remove);
    }
  }
}

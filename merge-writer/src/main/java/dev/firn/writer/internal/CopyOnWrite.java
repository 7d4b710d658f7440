package dev.firn.writer.internal;

import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.TableMetadata;

/** Makes a commit leave no delete files, by rewriting every file that has a deleted row. */
final class CopyOnWrite {
  private CopyOnWrite() {}

  static void apply(Workspace work, TableMetadata table, Path spillFolder) {
    List<LiveFile> changed = work.files().live().stream().filter(LiveFile::hasDeletes).toList();
    if (changed.isEmpty()) {
      return;
    }
    work.files().learnLineage(table, work.io());
    List<List<LiveFile>> groups =
        RewriteGroups.byPartition(changed, table)
            .flatMap(files -> RewriteGroups.bins(files, work.layout().fileBytes()).stream())
            .toList();
    for (List<LiveFile> files : groups) {
      List<DataFile> written =
          new Rewrite(work, files, spillFolder)
              .run(work.newFiles(), work.allocator(), () -> false, (row, file, position) -> {});
      files.forEach(work.files()::remove);
      written.forEach(work.files()::add);
    }
  }
}

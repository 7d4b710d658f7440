package dev.firn.writer.internal.files;

import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.TableMetadata;

/**
 * Merges the small files of a commit that did not fit in memory. Each time that its changes were
 * spilled, it wrote a file to every partition that they touched.
 */
public final class SmallFileMerge {
  /** Larger files are left to compaction, since rewriting them would hold up the commit. */
  private static final long MAX_SMALL_BYTES = 1L << 20;

  private static final int MIN_FILES_OF_PARTITION = 3;
  private static final int MANY_FILES = 32;

  private SmallFileMerge() {}

  /** Whether the commit has so many small files that further ones are likely to be merged. */
  public static boolean isLikely(MergeContext work) {
    return smallFiles(work, List.of()).size() >= MANY_FILES;
  }

  /**
   * Changes the commit's files.
   *
   * @param kept new files that are to stay as they are
   */
  public static void apply(
      MergeContext work, TableMetadata table, List<DataFile> kept, Path spillFolder) {
    List<LiveDataFile> merged =
        RewriteGroups.byPartition(smallFiles(work, kept), table)
            .filter(files -> files.size() >= MIN_FILES_OF_PARTITION)
            .flatMap(List::stream)
            .toList();
    CopyOnWrite.rewrite(work, table, merged, spillFolder, () -> {});
  }

  private static List<LiveDataFile> smallFiles(MergeContext work, List<DataFile> kept) {
    if (work.layout().partitionSpec().isUnpartitioned()) {
      return List.of();
    }
    Set<String> keptLocations = kept.stream().map(DataFile::location).collect(Collectors.toSet());
    return work.files().live().stream()
        .filter(file -> !file.isCommitted() && file.liveBytes() < MAX_SMALL_BYTES)
        .filter(file -> !keptLocations.contains(file.location()))
        .toList();
  }
}

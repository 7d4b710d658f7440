package dev.firn.writer.internal;

import dev.firn.catalog.internal.Bookmark;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.StructLikeWrapper;

/** Divides data files into groups that can each be rewritten as one file. */
final class RewriteGroups {
  private RewriteGroups() {}

  /**
   * In a shared table each pipeline's rows stay in files of their own, which tells whose they are.
   */
  static Stream<List<LiveFile>> byPartition(List<LiveFile> files, TableMetadata table) {
    boolean shared = Bookmark.pipelines(table.properties()).size() > 1;
    return files.stream()
        .collect(
            Collectors.groupingBy(
                file ->
                    List.of(
                        shared ? file.writer() : "",
                        file.file().specId(),
                        StructLikeWrapper.forType(table.spec(file.file().specId()).partitionType())
                            .set(file.file().partition())),
                LinkedHashMap::new,
                Collectors.toList()))
        .values()
        .stream();
  }

  /** Packs files of one partition, in their order, into groups of at most the target size. */
  static List<List<LiveFile>> bins(List<LiveFile> files, long targetBytes) {
    List<List<LiveFile>> bins = new ArrayList<>();
    long bytes = 0;
    long rows = 0;
    for (LiveFile file : files) {
      bytes += file.liveBytes();
      rows += file.liveRows();
      if (bins.isEmpty() || bytes > targetBytes || rows > DataFileSink.MOST_ROWS) {
        bins.add(new ArrayList<>());
        bytes = file.liveBytes();
        rows = file.liveRows();
      }
      bins.get(bins.size() - 1).add(file);
    }
    return bins;
  }
}

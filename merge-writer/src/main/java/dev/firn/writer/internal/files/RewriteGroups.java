package dev.firn.writer.internal.files;

import dev.firn.catalog.table.CommittedPosition;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.StructLikeWrapper;

/** Divides data files into groups that can each be rewritten as one file. */
public final class RewriteGroups {
  private RewriteGroups() {}

  /**
   * In a shared table each pipeline's rows stay in files of their own, which tells whose they are.
   */
  public static Stream<List<LiveDataFile>> byPartition(
      List<LiveDataFile> files, TableMetadata table) {
    boolean shared = CommittedPosition.pipelines(table.properties()).size() > 1;
    Map<List<?>, List<LiveDataFile>> groups = new LinkedHashMap<>();
    for (LiveDataFile file : files) {
      int specId = file.file().specId();
      StructLikeWrapper partition = StructLikeWrapper.forType(table.spec(specId).partitionType());
      List<?> key =
          List.of(shared ? file.writerId() : "", specId, partition.set(file.file().partition()));
      groups.computeIfAbsent(key, unused -> new ArrayList<>()).add(file);
    }
    return groups.values().stream();
  }

  /** Packs files of one partition, in their order, into groups of at most the target size. */
  public static List<List<LiveDataFile>> bins(List<LiveDataFile> files, long targetBytes) {
    List<List<LiveDataFile>> bins = new ArrayList<>();
    long bytes = 0;
    long rows = 0;
    for (LiveDataFile file : files) {
      bytes += file.liveBytes();
      rows += file.liveRowCount();
      if (bins.isEmpty() || bytes > targetBytes || rows > PartitionedFileWriter.MAX_FILE_ROWS) {
        bins.add(new ArrayList<>());
        bytes = file.liveBytes();
        rows = file.liveRowCount();
      }
      bins.get(bins.size() - 1).add(file);
    }
    return bins;
  }
}

package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.ROUTINE;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.insert;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.WriteLayout;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.PartitionSpec;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CompactionPlannerTest {
  @ParameterizedTest
  @CsvSource({"40, 1, 2", "2, 4, 4"})
  void aCommitLeavesLargeTasksToOtherCoresAndTakesAllSmallOnes(
      long megabytes, int min, int max, @TempDir Path folder) {
    List<LiveDataFile> files =
        IntStream.range(0, 4).mapToObj(number -> halfDeleted(number, megabytes << 20)).toList();
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      lake.commit(keyedByFirst(NOTES), insert(1L, "", ""));
      WriteLayout layout = new WriteLayout(lake.metadata(), keyedByFirst(NOTES));

      assertThat(
              new CompactionPlanner(ROUTINE, lake.metadata(), layout)
                  .tasksOfOneCommit(files, Long.MAX_VALUE))
          .hasSizeBetween(min, max);
    }
  }

  private static LiveDataFile halfDeleted(int number, long bytes) {
    LiveDataFile file =
        LiveDataFile.uncommitted(
            DataFiles.builder(PartitionSpec.unpartitioned())
                .withPath(number + ".parquet")
                .withFileSizeInBytes(bytes)
                .withRecordCount(2)
                .build());
    file.delete(0);
    return file;
  }
}

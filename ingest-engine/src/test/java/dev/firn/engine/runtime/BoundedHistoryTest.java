package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.BaseTable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Commits, and not the clock, make a table's history be thinned. */
class BoundedHistoryTest {
  private static final int MAX_SNAPSHOTS = 6;
  private static final int COMMITS = 14;

  @AutoClose private MemoryPipeline pipeline;
  private final AtomicInteger mostSnapshots = new AtomicInteger();

  @BeforeEach
  void watchEveryCommit(@TempDir Path folder) {
    pipeline = new MemoryPipeline(folder);
    pipeline.settings(
        "commit: {interval: 10ms, max-rows: 1}\nmaintenance: {max-snapshots: %d, min-files: 100}"
            .formatted(MAX_SNAPSHOTS));
    pipeline.database.create("t");
    pipeline.sync();
    pipeline.beforeCommit =
        table ->
            mostSnapshots.accumulateAndGet(
                ((BaseTable) pipeline.table("t")).operations().current().snapshots().size(),
                Math::max);
  }

  @Test
  void inAService() {
    pipeline.serve();
    for (int id = 1; id <= COMMITS; id++) {
      pipeline.database.put("t", id, "new");
      pipeline.awaitCheckpointed("t");
    }

    assertBounded();
  }

  @Test
  void withinOneSync() {
    for (int id = 1; id <= COMMITS; id++) {
      pipeline.database.put("t", id, "new");
    }
    pipeline.sync();

    assertBounded();
  }

  @Test
  void butNotTheSnapshotThatALargeVerifyReads() {
    long compared = pipeline.table("t").currentSnapshot().snapshotId();
    pipeline.database.tableBytes = 1L << 40;
    pipeline.engine().verify(false, result -> assertThat(result.differences()).isZero());

    withinOneSync();

    assertThat(pipeline.table("t").snapshot(compared)).isNotNull();
  }

  @Test
  void aReaderThatHasJustAskedTheCatalogStillFindsItsMetadataFile() {
    String named = ((BaseTable) pipeline.table("t")).operations().current().metadataFileLocation();

    withinOneSync();

    assertThat(pipeline.table("t").io().newInputFile(named).exists()).isTrue();
  }

  private void assertBounded() {
    pipeline.assertEqual("t");
    assertThat(pipeline.table("t").currentSnapshot().sequenceNumber()).isGreaterThan(COMMITS);
    // A compaction may commit between the last change and the thinning.
    assertThat(mostSnapshots.get()).isBetween(MAX_SNAPSHOTS, MAX_SNAPSHOTS + 1);
  }
}

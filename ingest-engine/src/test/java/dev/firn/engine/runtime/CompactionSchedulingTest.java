package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.catalog.table.CommittedPosition;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import java.util.stream.StreamSupport;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.io.CloseableIterable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Every compaction that is due lands in the end, whatever the budget and the cycles. */
class CompactionSchedulingTest {
  private MemoryPipeline pipeline;
  private MemoryDatabase database;

  @BeforeEach
  void open(@TempDir Path folder) {
    pipeline = new MemoryPipeline(folder);
    database = pipeline.database;
  }

  @AfterEach
  void close() {
    pipeline.close();
  }

  @Test
  void syncsWithNoBudgetToSpeakOfCompactTheTablesInTurn() {
    List<String> tables = List.of("a", "b", "c");
    pipeline.settings("maintenance: {budget: 1ms, min-files: 2}");
    tables.forEach(database::create);
    pipeline.sync();

    for (long round = 1; round <= tables.size(); round++) {
      for (String table : tables) {
        database.put(table, round, "more");
      }
      pipeline.sync();
    }

    assertThat(tables).allMatch(table -> !compactions(table).isEmpty());
    tables.forEach(pipeline::assertEqual);
  }

  @Test
  void aCompactionGoesOnThroughTheCyclesOfAService() {
    pipeline.settings("commit: {interval: 50ms}\nmaintenance: {min-files: 2}");
    database.create("t");
    database.put("t", 1, "second");
    pipeline.sync();
    CountDownLatch gate = pipeline.newGate();
    AtomicInteger started = new AtomicInteger();
    pipeline.beforeNewFile =
        table -> {
          if (Thread.currentThread().getName().equals("firn-maintenance")) {
            started.incrementAndGet();
            MemoryPipeline.pass(gate);
          }
        };
    database.put("t", 2, "third");
    pipeline.serve();
    pipeline.await("a compaction writes", () -> started.get() > 0);

    database.create("later");
    pipeline.awaitCheckpointed("later");
    database.put("t", 1, "changed meanwhile");
    pipeline.awaitCheckpointed("t");
    assertThat(started).hasValue(1);
    gate.countDown();

    pipeline.await("it is committed", () -> !compactions("t").isEmpty());
    assertThat(compactions("t").get(0).summary())
        .containsEntry("added-records", "3")
        .containsEntry("added-position-deletes", "1");
    pipeline.assertEqual("t");
  }

  @Test
  void partitionsWithDamagedFilesKeepNoOtherFromBeingCompacted() throws IOException {
    String rules = "tables: [{match: db.t, partition-by: ['truncate(10, id)']}]\n";
    pipeline.settings(rules + "maintenance: {enabled: false}");
    database.create("t");
    LongStream.of(1, 10, 20, 30, 40, 50).forEach(id -> database.put("t", id, "first"));
    pipeline.sync();
    List<DataFile> oldest = files();
    for (long round = 2; round <= 3; round++) {
      for (long partition = round == 2 ? 6 : 0; partition < 8; partition++) {
        database.put("t", 10 * partition + round, "later");
      }
      pipeline.sync();
    }
    for (DataFile file : oldest) {
      Files.write(LocalFileIO.localPath(file.location()).orElseThrow(), new byte[100]);
    }
    pipeline.settings(rules + "maintenance: {min-files: 2}");

    assertThatThrownBy(pipeline::sync).hasMessageContaining("db.t was not compacted");

    assertThat(oldest).hasSize(6);
    assertThat(files()).hasSize(2 * 6 + 2);
  }

  private List<DataFile> files() throws IOException {
    try (CloseableIterable<FileScanTask> tasks = pipeline.table("t").newScan().planFiles()) {
      return StreamSupport.stream(tasks.spliterator(), false).map(FileScanTask::file).toList();
    }
  }

  private List<Snapshot> compactions(String table) {
    return StreamSupport.stream(pipeline.table(table).snapshots().spliterator(), false)
        .filter(snapshot -> "compact".equals(snapshot.summary().get(CommittedPosition.KIND)))
        .toList();
  }
}

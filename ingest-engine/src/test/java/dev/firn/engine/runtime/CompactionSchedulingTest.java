package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.table.CommittedPosition;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.StreamSupport;
import org.apache.iceberg.Snapshot;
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

  private List<Snapshot> compactions(String table) {
    return StreamSupport.stream(pipeline.table(table).snapshots().spliterator(), false)
        .filter(snapshot -> "compact".equals(snapshot.summary().get(CommittedPosition.KIND)))
        .toList();
  }
}

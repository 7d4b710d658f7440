package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.TableTasks;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Long work on one table, and its way back, hold back no other table. */
class BackgroundWorkTest {
  private MemoryPipeline pipeline;
  private MemoryDatabase database;
  private CountDownLatch gate;
  private final AtomicInteger arrivals = new AtomicInteger();

  @BeforeEach
  void syncTwoTables(@TempDir Path folder) {
    pipeline = new MemoryPipeline(folder);
    database = pipeline.database;
    gate = pipeline.newGate();
    database.create("good", "t");
    assertThat(pipeline.sync()).isEmpty();
  }

  @AfterEach
  void close() {
    pipeline.close();
  }

  @Test
  void aCopyThatChangedNothingStillDatesItsTable() {
    database.create("unlogged");
    pipeline.sync();
    long snapshot = pipeline.table("unlogged").currentSnapshot().snapshotId();
    Instant before = Instant.now();

    pipeline.sync();

    assertThat(pipeline.table("unlogged").currentSnapshot().snapshotId()).isEqualTo(snapshot);
    Instant compared = pipeline.status("unlogged").committedAt().orElseThrow();
    assertThat(compared).isAfter(before);

    database.alter("unlogged", table -> table.unavailable("It is locked."));
    assertThat(pipeline.sync()).containsOnlyKeys("db.unlogged");
    assertThat(pipeline.status("unlogged").committedAt()).contains(compared);
  }

  @Test
  void aServiceGoesOnDuringAComparisonAndDoesNotRewindAfterALongOne() {
    pipeline.property("firn.catch-up.after-ms", 0);
    database.beforeRead = waitAtGate();
    pipeline.serve();
    database.alter("t", MemoryTable::rewritten);
    assertGoodGoesOnWithoutT();

    int passed = database.end();
    int streams = database.streamStarts.size();
    assertTComesBack(1);
    assertThat(database.streamStarts.stream().skip(streams)).allMatch(from -> from >= passed);
  }

  @Test
  void theStreamGoesBackIfThereIsNoSecondReader() {
    pipeline.property("firn.catch-up.after-ms", 0);
    database.beforeSecondStream =
        () -> {
          throw new FirnException.BadSettings("All replication slots are in use.");
        };
    database.beforeRead = waitAtGate();
    pipeline.serve();
    database.alter("t", MemoryTable::rewritten);
    assertGoodGoesOnWithoutT();

    assertTComesBack(1);
    assertThat(database.secondStreams).hasPositiveValue();
  }

  @Test
  void aSyncCheckpointsTheOthersBeforeAComparisonEnds() {
    database.beforeRead = waitAtGate();
    database.alter("t", MemoryTable::rewritten);
    writeToBoth();
    CompletableFuture<?> sync =
        CompletableFuture.runAsync(pipeline::sync, task -> new Thread(task).start());

    pipeline.awaitCheckpointed("good");
    assertThat(pipeline.statusInCheckpoint("t")).isEqualTo(Status.COPYING);
    gate.countDown();
    sync.join();
    pipeline.awaitCheckpointed("t");
  }

  @Test
  void aSyncCompactsATableWhoseJobHasOutlivedItsCycle() {
    writeToBoth();
    pipeline.sync();
    pipeline.settings("maintenance: {min-files: 2}");
    database.create("bad");
    database.alter("t", MemoryTable::rewritten);
    database.beforeRead =
        waitAtGate()
            .andThen(
                table -> {
                  if (table.equals("bad")) {
                    throw new TableUnavailableException(new TableName("db", table), "No right.");
                  }
                });
    // The cycle that parks the new table has loaded t by now, and t commits after that.
    AtomicInteger cycles = new AtomicInteger();
    database.beforeCapture =
        tables -> {
          if (cycles.incrementAndGet() == 2) {
            gate.countDown();
          }
        };

    assertThat(pipeline.sync()).containsOnlyKeys("db.bad");
    assertThat(pipeline.table("t").currentSnapshot().operation()).isEqualTo("replace");
  }

  @Test
  void aCommitThatTakesLongGoesOnInTheBackground() {
    pipeline.property("firn.commit.min-timeout-ms", 100);
    pipeline.beforeCommit = waitAtGate();
    pipeline.serve();
    writeToBoth();
    assertGoodGoesOnWithoutT();

    assertTComesBack(1);
  }

  @Test
  void aRequestedCopyCommitsInTheBackground() {
    pipeline.beforeCommit = waitAtGate();
    TableTasks tasks = pipeline.serve().control().tasks();
    CompletableFuture<?> copy = tasks.recopy("db.t");
    assertGoodGoesOnWithoutT();
    assertThat(copy).isNotDone();

    assertTComesBack(2);
    pipeline.await("the request is complete", copy::isDone);
    assertThatThrownBy(tasks.recopy("db.tt")::join).hasMessageContaining("no table db.tt");
    tasks.recopyAll().join();
    assertThat(pipeline.copies("good")).isEqualTo(2);
  }

  @Test
  void aTaskHasItsTableToItself() {
    CompletableFuture<String> task =
        pipeline
            .serve()
            .control()
            .tasks()
            .withTable(
                "db.t",
                "It is being compacted.",
                (context, table) -> {
                  waitAtGate().accept("t");
                  return table.name();
                });
    assertGoodGoesOnWithoutT();

    assertTComesBack(1);
    assertThat(task).isCompletedWithValue("db.t");
  }

  @Test
  void whatAnotherEngineWroteIsScannedOutsideTheStream() {
    Table table = pipeline.table("t");
    DataFile file = table.newScan().planFiles().iterator().next().file();
    table.newOverwrite().deleteFile(file).commit();
    writeToBoth();
    pipeline.beforeCommit =
        name -> {
          if (name.equals("t")) {
            assertThat(pipeline.statusInCheckpoint("t")).isEqualTo(Status.COPYING);
            pipeline.assertEqual("good");
          }
        };

    assertThat(pipeline.sync().get("db.t")).contains("Another engine has changed its rows");
  }

  @Test
  void aRollbackUnderAServiceParksItsTableInTheSameSession() {
    long first = pipeline.table("t").currentSnapshot().snapshotId();
    pipeline.serve();
    writeToBoth();
    pipeline.awaitCheckpointed("t");

    pipeline.table("t").manageSnapshots().rollbackTo(first).commit();
    writeToBoth();
    pipeline.await("t is parked", () -> pipeline.statusInCheckpoint("t") == Status.PARKED);
    assertThat(pipeline.status("t").reason()).contains("rolled it back");
    pipeline.awaitCheckpointed("good");
  }

  @Test
  void aMigrationCostsTheOtherTablesNoWork() {
    database.beforeDelivery =
        change -> {
          if (change.table().equals("good")) {
            database.alter("t", MemoryTable::migrated);
          }
        };
    pipeline.serve();
    for (int migration = 0; migration < 3; migration++) {
      writeToBoth();
      pipeline.awaitCheckpointed("good");
    }
    pipeline.awaitCheckpointed("t");

    assertThat(database.delivered.stream().filter(change -> change.table().equals("good")))
        .hasSize(3);
  }

  @Test
  void withoutTransactionsAMigratedTableCommitsAloneUntilTheOthersAreDueOrSomeoneWaits() {
    pipeline.commitsOneByOne = true;
    pipeline.settings("commit: {interval: 1h}");
    database.alter("t", MemoryTable::migrated);
    writeToBoth();
    TableTasks tasks = pipeline.serve().control().tasks();

    pipeline.await("t has committed", () -> pipeline.rows("t").size() == 2);
    database.put("good", 99, "read after that commit has ended");
    pipeline.await("it reads on", () -> database.delivered.size() == 3);
    assertThat(pipeline.rows("good")).hasSize(1);

    CompletableFuture<?> copy = tasks.recopy("db.t");
    pipeline.await("the request is complete", copy::isDone);
    pipeline.awaitCheckpointed("good");
  }

  @Test
  void aServiceTriesAFailingTableAgainWithoutTheStreamOrACommit() {
    database.tableBytes = 1L << 40;
    database.beforeDelivery =
        change -> {
          if (change.table().equals("t") && gate.getCount() > 0) {
            arrivals.incrementAndGet();
            throw new TableUnavailableException(new TableName("db", "t"), "It is locked.");
          }
        };
    long snapshot = pipeline.table("t").currentSnapshot().snapshotId();
    pipeline.serve();
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    int passed = database.end();
    int streams = database.streamStarts.size();
    int tries = arrivals.get();

    pipeline.await("t is tried again", () -> arrivals.get() >= tries + 2);
    assertThat(pipeline.statusInCheckpoint("t")).isEqualTo(Status.PARKED);
    assertThat(pipeline.table("t").currentSnapshot().snapshotId()).isEqualTo(snapshot);
    assertThat(database.streamStarts.stream().skip(streams)).allMatch(from -> from >= passed);
    assertTComesBack(1);
  }

  private Consumer<String> waitAtGate() {
    return table -> {
      if (table.equals("t")) {
        arrivals.incrementAndGet();
        MemoryPipeline.pass(gate);
      }
    };
  }

  private void writeToBoth() {
    database.put("t", database.end(), "more");
    database.put("good", database.end(), "more");
  }

  private void assertGoodGoesOnWithoutT() {
    pipeline.await("the work on t has begun", () -> arrivals.get() > 0);
    int held = database.end();
    for (int round = 0; round < 2; round++) {
      writeToBoth();
      pipeline.awaitCheckpointed("good");
    }
    assertThat(pipeline.statusInCheckpoint("t")).isEqualTo(Status.COPYING);
    assertThat(database.slot).isLessThanOrEqualTo(held);
  }

  private void assertTComesBack(int copies) {
    gate.countDown();
    pipeline.await("t is back", () -> pipeline.statusInCheckpoint("t") == Status.LIVE);
    writeToBoth();
    pipeline.awaitCheckpointed("t");
    assertThat(pipeline.copies("t")).isEqualTo(copies);
  }
}

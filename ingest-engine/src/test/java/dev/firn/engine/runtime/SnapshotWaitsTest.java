package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.SnapshotUnavailableException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** Snapshots that are slow to come, and those that the application needs to end. */
class SnapshotWaitsTest extends TwoTablesFixture {
  @Test
  void aSlowSnapshotHoldsBackOnlyItsTablesAndServesThoseThatHaveNotChanged() {
    pipeline.property("firn.snapshot.quick-ms", 0);
    database.create("new", "changing");
    database.alter("t", MemoryTable::rewritten);
    CountDownLatch gate = pipeline.newGate();
    AtomicInteger snapshots = new AtomicInteger();
    database.afterSnapshot =
        () -> {
          snapshots.incrementAndGet();
          MemoryPipeline.pass(gate);
        };

    pipeline.serve();
    pipeline.await("the snapshot has its position", () -> snapshots.get() == 1);
    database.put("new", 1, "after the snapshot");
    database.alter("changing", MemoryTable::migrated);
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    gate.countDown();

    pipeline.awaitCheckpointed("t");
    pipeline.awaitCheckpointed("new");
    pipeline.awaitCheckpointed("changing");
    assertThat(snapshots).hasValue(2);
    assertThat(pipeline.copies("t")).isOne();
    assertThat(pipeline.copies("new")).isOne();
  }

  @Test
  void theLogIsHeldFromASlowSnapshotOfANewTable() {
    pipeline.property("firn.snapshot.quick-ms", 0);
    database.create("new");
    CountDownLatch taken = new CountDownLatch(1);
    CountDownLatch gate = pipeline.newGate();
    database.afterSnapshot =
        () -> {
          taken.countDown();
          MemoryPipeline.pass(gate);
        };

    pipeline.serve();
    MemoryPipeline.pass(taken);
    int position = database.end();
    for (int i = 0; i < 2; i++) {
      writeToBoth();
      pipeline.awaitCheckpointed("good");
    }

    assertThat(database.slot).isLessThanOrEqualTo(position);
  }

  @Test
  void aCopyThatCannotResumeGivesWayUntilThatWouldStarveIt() {
    pipeline.property("firn.give-way-ms", 0);
    database.create("unlogged");
    AtomicInteger gaveWay = new AtomicInteger();
    database.beforeRead =
        table -> {
          if (database.snapshotMayEnd) {
            gaveWay.incrementAndGet();
            throw new SnapshotUnavailableException("It has given way to an index build.");
          }
        };

    assertThat(pipeline.sync()).isEmpty();

    assertThat(gaveWay).hasValue(3);
    pipeline.assertEqual("unlogged");
  }

  @Test
  void aCopyToANewPartitioningIsNotTakenForOneThatCanResume() {
    pipeline.property("firn.give-way-ms", 0);
    pipeline.settings("tables: [{match: db.t, partition-by: ['bucket(2, id)']}, {match: '*'}]");
    AtomicInteger reads = new AtomicInteger();
    database.beforeRead =
        table -> {
          if (reads.incrementAndGet() <= 3) {
            throw new SnapshotUnavailableException("It has given way to an index build.");
          }
        };
    List<Boolean> mayEnd = new CopyOnWriteArrayList<>();
    pipeline.beforeNewFile =
        table -> {
          if (Thread.currentThread().getName().equals("firn-copy")) {
            mayEnd.add(database.snapshotMayEnd);
          }
        };

    pipeline.engine().recopy(Set.of("db.t"));

    assertThat(mayEnd).containsOnly(false);
    assertThat(pipeline.table("t").spec().isPartitioned()).isTrue();
    pipeline.assertEqual("t");
  }
}

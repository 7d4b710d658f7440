package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.table.TableFence;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A sync that wakes after another instance's checkpoint leaves the tables alone. */
class OvertakenSyncTest {
  private MemoryPipeline pipeline;
  private MemoryDatabase database;

  @BeforeEach
  void createTwoTables(@TempDir Path folder) {
    pipeline = new MemoryPipeline(folder);
    database = pipeline.database;
    database.create("good", "t");
  }

  @AfterEach
  void close() {
    pipeline.close();
  }

  @Test
  void itDoesNotCommitToATableThatTheOtherHasLeftAsItWas() {
    pipeline.sync();
    long snapshot = pipeline.table("t").currentSnapshot().snapshotId();
    database.put("t", 1, "more");
    database.beforeDelivery =
        change -> {
          database.beforeDelivery = next -> {};
          database.alter("t", table -> table.unavailable("It is locked."));
          pipeline.sync();
          database.alter("t", table -> table.unavailable(null));
        };

    assertThatThrownBy(pipeline::sync).hasMessageContaining("Another instance");
    assertThat(pipeline.table("t").currentSnapshot().snapshotId()).isEqualTo(snapshot);
  }

  /** Without the other's checkpoint, the log seems not to reach back to the idle table. */
  @Test
  void itBeginsNoCopyOfATableThatTheOtherHasCopied() {
    AtomicInteger snapshots = new AtomicInteger();
    pipeline.beforeCommit =
        first -> {
          pipeline.beforeCommit = table -> {};
          database.beforeLogState =
              () -> {
                database.beforeLogState = () -> {};
                pipeline.sync();
                database.put("good", 1, "more");
                pipeline.sync();
                database.beforeSnapshot = snapshots::incrementAndGet;
              };
        };

    assertThatThrownBy(pipeline::sync).hasMessageContaining("Another instance");
    assertThat(snapshots).hasValue(0);
  }

  @Test
  void itDoesNotBuildOnAFence() {
    pipeline.sync();
    database.put("t", 1, "lost in a failover");
    database.beforeDelivery = change -> TableFence.set(pipeline.table("t"), "shop", "new primary");

    assertThatThrownBy(pipeline::sync).hasMessageContaining("Another instance");
    assertThat(pipeline.rows("t")).containsOnlyKeys(0L);
  }

  @Test
  void theFenceOfATableWithoutRowsStopsACopyAndGoesWithTheNext() {
    database.beforeRead =
        table -> {
          database.beforeRead = next -> {};
          TableFence.set(pipeline.table(table), "shop", "new primary");
          assertThat(pipeline.table(table).refs()).containsOnlyKeys(TableFence.BRANCH);
        };
    assertThatThrownBy(pipeline::sync).hasMessageContaining("Another instance");

    assertThat(pipeline.sync()).isEmpty();
    for (String table : Set.of("good", "t")) {
      pipeline.assertEqual(table);
      assertThat(pipeline.table(table).refs()).containsOnlyKeys("main");
    }
  }

  @Test
  void itDoesNotCommitACopyThatItHasRead() {
    pipeline.sync();
    database.beforeRead =
        table -> {
          database.beforeRead = next -> {};
          database.put("good", 1, "more");
          pipeline.sync();
        };

    assertThatThrownBy(() -> pipeline.engine().recopy(Set.of("db.t")))
        .hasMessageContaining("Another instance");
    assertThat(pipeline.copies("t")).isOne();
  }
}

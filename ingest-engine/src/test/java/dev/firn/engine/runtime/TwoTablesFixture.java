package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.plan.TableState.Status;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A pipeline that has synced the tables {@code good} and {@code t}. Tests trouble the second. */
abstract class TwoTablesFixture {
  static final String REASON = "The role may not read it.";

  MemoryPipeline pipeline;
  MemoryDatabase database;

  @BeforeEach
  void syncTwoTables(@TempDir Path folder) {
    pipeline = new MemoryPipeline(folder);
    database = pipeline.database;
    database.create("good", "t");
    assertThat(pipeline.sync()).isEmpty();
  }

  @AfterEach
  void close() {
    pipeline.close();
  }

  void writeToBoth() {
    database.put("t", database.end(), "more");
    database.put("good", database.end(), "more");
  }

  void failDeliveriesTo(String table) {
    database.beforeDelivery =
        change -> {
          if (change.table().equals(table)) {
            throw unavailable(table);
          }
        };
  }

  void failLoadsOfT(RuntimeException failure) {
    pipeline.beforeLoad =
        table -> {
          if (table.equals("t")) {
            throw failure;
          }
        };
  }

  void assertGoodIsCheckpointed() {
    pipeline.assertEqual("good");
    assertThat(pipeline.checkpoint().positionOf("db.good").map(MemorySource::parse))
        .contains(database.end());
  }

  /** The next sync makes t equal, with so many copies in all, and lets the log go. */
  void assertBack(int copies) {
    assertThat(pipeline.sync()).isEmpty();
    pipeline.assertEqual("good", "t");
    assertThat(pipeline.copies("t")).isEqualTo(copies);
    assertThat(pipeline.statusInCheckpoint("t")).isEqualTo(Status.LIVE);
    assertThat(database.slot).isEqualTo(database.end());
  }

  static RuntimeException unavailable(String table) {
    return new TableUnavailableException(new TableName("db", table), REASON);
  }
}

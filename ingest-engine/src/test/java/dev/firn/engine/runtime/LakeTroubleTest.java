package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.source.SourceState;
import dev.firn.source.support.Polling;
import dev.firn.source.table.TableName;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.ServiceFailureException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A table that the lake cannot load, create or write is parked alone, and forgets nothing. */
class LakeTroubleTest extends TwoTablesFixture {
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void withheldValuesAreRememberedForATableThatTheLakeLacksOrCannotLoad(boolean lacks) {
    String name = lacks ? "late" : "t";
    database.create(name);
    Consumer<String> refuse =
        table -> {
          if (table.equals(name)) {
            throw new FirnException.BadSettings("The catalog refuses.");
          }
        };
    pipeline.beforeLoad = refuse;
    pipeline.beforeCommit = refuse;
    database.alter(name, table -> table.withholding(true));
    assertThat(pipeline.sync()).containsOnlyKeys("db." + name);

    database.alter(name, table -> table.withholding(false));
    database.put(name, 7, "withheld");
    assertThat(pipeline.sync()).containsOnlyKeys("db." + name);
    pipeline.beforeLoad = table -> {};
    pipeline.beforeCommit = table -> {};
    assertStaysParkedUntilRecopy(name);
  }

  @Test
  void withheldValuesAreRememberedForATableThatCannotBeWritten() {
    failCommits("t", new FirnException.BadSettings("The catalog refuses."));
    database.alter("t", table -> table.withholding(true));
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");

    database.alter("t", table -> table.withholding(false));
    database.put("t", 7, "withheld");
    pipeline.beforeCommit = table -> {};
    assertStaysParkedUntilRecopy("t");
  }

  @Test
  void serverErrorsParkTheirTableUnlessTheWholeLakeHasThem() {
    RuntimeException error = new CommitStateUnknownException(new ServiceFailureException("500"));
    writeToBoth();
    failCommits("t|checkpoint_shop", error);
    IngestEngine engine = pipeline.engine();
    assertThatThrownBy(engine::sync).isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(engine.control().activity().tables().all())
        .noneMatch(table -> table.status() == Status.PARKED);

    failCommits("t|late", error);
    database.create("late");
    assertThat(pipeline.sync())
        .containsOnlyKeys("db.t", "db.late")
        .allSatisfy((table, reason) -> assertThat(reason).contains("500", "by itself"));
    assertGoodIsCheckpointed();

    failLoadsOfT(new ServiceFailureException("502"));
    writeToBoth();
    assertThat(pipeline.sync().get("db.t")).contains("502", "by itself");
    assertGoodIsCheckpointed();
    assertThat(pipeline.status("t").status()).isEqualTo(Status.PARKED);
    pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH);

    pipeline.serve();
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    pipeline.beforeLoad = table -> {};
    pipeline.beforeCommit = table -> {};
    pipeline.awaitCheckpointed("t");
    assertThat(pipeline.copies("t")).isOne();
    pipeline.awaitCheckpointed("late");
  }

  @Test
  void theSourceIsToldOfATableWithServerErrorsUnlessTheWholeLakeHasThem() {
    RuntimeException error =
        new FirnException.OutsideFailure("It failed.", new ServiceFailureException("500"));
    failLoadsOfT(error);
    SourceState state = SourceStateReader.read(pipeline.load(), pipeline::openLake);
    assertThat(state.positions()).containsOnlyKeys(new TableName("db", "good"));
    assertThat(state.unloadable()).accepts(new TableName("db", "t"));

    AtomicInteger loads = new AtomicInteger();
    pipeline.beforeLoad =
        table -> {
          if (!table.equals("checkpoint_shop") || loads.get() > 0) {
            loads.incrementAndGet();
            throw error;
          }
        };
    assertThatThrownBy(() -> SourceStateReader.read(pipeline.load(), pipeline::openLake))
        .isSameAs(error);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  @Timeout(60) // Iceberg would read a damaged metadata file again for a minute and a half.
  void aServiceParksATableWithDamagedMetadataUntilThatIsRestored(boolean manifests)
      throws IOException {
    TableMetadata metadata = ((HasTableOperations) pipeline.table("t")).operations().current();
    String location =
        manifests
            ? metadata.currentSnapshot().manifestListLocation()
            : metadata.metadataFileLocation();
    Path file = LocalFileIO.localPath(location).orElseThrow();
    byte[] whole = Files.readAllBytes(file);
    Files.write(file, Arrays.copyOf(whole, 100));
    pipeline.forgetCachedFiles();
    writeToBoth();

    pipeline.serve();
    pipeline.awaitCheckpointed("good");
    pipeline.await("it is parked", () -> pipeline.statusInCheckpoint("t") == Status.PARKED);
    Files.write(file, whole);
    pipeline.awaitCheckpointed("t");
    assertThat(pipeline.copies("t")).isOne();
  }

  @Test
  void aLoadThatFailsAfterLongIsNotRepeatedInTheSamePlan() {
    AtomicInteger loads = new AtomicInteger();
    pipeline.beforeLoad =
        table -> {
          if (table.equals("t")) {
            loads.incrementAndGet();
            Polling.until(() -> false, Duration.ofMillis(1100), Duration.ofMillis(100));
            throw new ServiceFailureException("500");
          }
        };
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");
    assertThat(loads).hasValue(1);
  }

  @Test
  void aTableThatFailsOnlyInMaintenanceKeepsNoOtherFromIt() {
    pipeline.settings("maintenance: {enabled: false}");
    writeToBoth();
    pipeline.sync();
    pipeline.settings("maintenance: {min-files: 2, retain: 1ms}");
    failCommits("t", new CommitStateUnknownException(new ServiceFailureException("500")));

    assertThat(pipeline.sync()).isEmpty();

    assertThat(pipeline.table("good").snapshots()).hasSize(1);
    assertThatThrownBy(() -> pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING))
        .isInstanceOf(FirnException.OutsideFailure.class);
  }

  @Test
  void aTryToLoadATableThatTakesLongHoldsNoOtherBack() {
    failLoadsOfT(new ServiceFailureException("500"));
    pipeline.serve();
    pipeline.await("it is parked", () -> pipeline.statusInCheckpoint("t") == Status.PARKED);
    CountDownLatch loading = new CountDownLatch(1);
    CountDownLatch gate = pipeline.newGate();
    pipeline.beforeLoad =
        table -> {
          if (table.equals("t") && Thread.currentThread().getName().equals("firn-load")) {
            loading.countDown();
            MemoryPipeline.pass(gate);
          } else if (table.equals("t") && gate.getCount() > 0) {
            throw new ServiceFailureException("500");
          }
        };
    MemoryPipeline.pass(loading);

    writeToBoth();
    pipeline.awaitCheckpointed("good");
    gate.countDown();
    pipeline.awaitCheckpointed("t");
  }

  /** A client may take a minute over its own retries, and each plan would wait for that. */
  @Test
  void aTableThatCannotBeLoadedIsNotAskedForBeforeItsNextTry() {
    // Its name makes it one of those that may stand for t.
    database.create("t_2027");
    pipeline.sync();
    pipeline.property("firn.retry.min-delay-ms", 600_000);
    AtomicInteger loads = new AtomicInteger();
    pipeline.beforeLoad =
        table -> {
          if (table.equals("t_2027")) {
            loads.incrementAndGet();
            throw new ServiceFailureException("500");
          }
        };
    pipeline.serve();
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    int before = loads.get();

    database.alter("good", MemoryTable::migrated);
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    assertThat(loads).hasValue(before);
  }

  @Test
  void aDroppedTableThatCannotBeLoadedIsParkedAlone() {
    database.drop("t");
    database.create("renamed");
    failLoadsOfT(new FirnException.BadSettings("The catalog refuses."));
    for (int sync = 0; sync < 2; sync++) {
      database.put("good", database.end(), "more");
      Map<String, String> parked = pipeline.sync();
      assertThat(parked).containsEntry("db.t", "The catalog refuses.").hasSize(2);
      assertThat(parked.get("db.renamed")).contains("hidden values", "db.t");
      assertGoodIsCheckpointed();
      assertThat(database.slot).isEqualTo(database.end());
    }
    assertThat(pipeline.status("t").status()).isEqualTo(Status.PARKED);

    pipeline.serve();
    pipeline.awaitCheckpointed("good");
    pipeline.beforeLoad = table -> {};
    pipeline.awaitCheckpointed("renamed");
    assertThat(pipeline.statusInCheckpoint("t")).isEqualTo(Status.DROPPED);
  }

  @Test
  void serverErrorsOfAFormerTableHoldBackOnlyNewTables() {
    pipeline.settings("tables: [{match: db.good}, {match: db.new}]");
    pipeline.sync();
    RuntimeException error =
        new FirnException.OutsideFailure("It failed.", new ServiceFailureException("500"));
    failLoadsOfT(error);

    SourceState state = SourceStateReader.read(pipeline.load(), pipeline::openLake);
    assertThat(state.positions()).containsOnlyKeys(new TableName("db", "good"));
    assertThat(pipeline.status("good").status()).isEqualTo(Status.LIVE);
    pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH);
    database.create("new");
    writeToBoth();
    Map<String, String> parked = pipeline.sync();
    assertThat(parked).containsOnlyKeys("db.new");
    assertThat(parked.get("db.new")).contains("hidden values", "db.t");
    assertGoodIsCheckpointed();

    pipeline.beforeLoad = table -> {};
    assertThat(pipeline.sync()).isEmpty();
    pipeline.assertEqual("new");
  }

  private void assertStaysParkedUntilRecopy(String table) {
    for (int sync = 0; sync < 2; sync++) {
      assertThat(pipeline.sync().get("db." + table)).contains("withheld", "recopy db." + table);
      assertThat(pipeline.rows(table)).doesNotContainValue("withheld");
    }
    assertThat(pipeline.engine().recopy(Set.of("db." + table)).parked()).isEmpty();
    assertThat(pipeline.sync()).isEmpty();
    pipeline.assertEqual(table);
  }

  private void failCommits(String tables, RuntimeException failure) {
    pipeline.beforeCommit =
        table -> {
          if (table.matches(tables)) {
            throw failure;
          }
        };
  }
}

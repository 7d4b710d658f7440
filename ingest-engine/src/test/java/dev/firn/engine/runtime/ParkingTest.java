package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.events.WebhookReceiver;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** One table's trouble parks that table alone, and it comes back once the cause has gone. */
class ParkingTest extends TwoTablesFixture {
  @Test
  void anIdleTableComesBackFromTheLogWithoutACommitForBeingParked() {
    database.put("good", 1, "only the checkpoint says that t is past this");
    pipeline.sync();
    int left = database.end();
    long snapshot = pipeline.table("t").currentSnapshot().snapshotId();
    database.alter("t", table -> table.unavailable(REASON));

    for (int sync = 0; sync < 2; sync++) {
      writeToBoth();
      assertThat(pipeline.sync()).isEqualTo(Map.of("db.t", REASON));
      assertGoodIsCheckpointed();
      assertThat(database.slot).isEqualTo(left);
    }
    assertThat(pipeline.table("t").currentSnapshot().snapshotId()).isEqualTo(snapshot);
    assertThat(pipeline.status("t").status()).isEqualTo(Status.PARKED);
    assertThat(pipeline.status("t").reason()).isEqualTo(REASON);

    database.alter("t", table -> table.unavailable(null));
    assertBack(1);
    assertThat(pipeline.status("t").status()).isEqualTo(Status.LIVE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"time", "size", "the source's own"})
  void theLogIsLetGoAtALimitAndTheTableComesBackByACopy(String limit) {
    switch (limit) {
      case "time" -> pipeline.property("firn.hold.max-ms", 0);
      case "size" -> database.bytesPerChange = 10L << 20;
      default -> database.maxLogBytes = 3;
    }
    database.alter("t", table -> table.unavailable(REASON));
    writeToBoth();

    assertThat(pipeline.sync()).containsOnlyKeys("db.t");
    assertThat(database.slot).isEqualTo(database.end());

    database.alter("t", table -> table.unavailable(null));
    assertBack(2);
  }

  @Test
  void aTableTooLargeToCopyKeepsMoreOfTheLogThoughItsChangeFailsAgain() {
    database.tableBytes = 2L << 40;
    database.bytesPerChange = 1L << 30;
    failDeliveriesTo("t");
    writeToBoth();
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");

    database.beforeDelivery = change -> {};
    assertBack(1);
  }

  @Test
  void aChangeThatCanNeverBeReadIsPassedByACopy() {
    failDeliveriesTo("t");
    writeToBoth();
    assertThat(pipeline.sync()).isEqualTo(Map.of("db.t", REASON));
    assertGoodIsCheckpointed();

    assertBack(2);
  }

  @Test
  void moreTroubledTablesThanASessionHasRetriesDoNotEndIt() {
    String[] names = IntStream.range(0, 13).mapToObj(i -> "bad" + i).toArray(String[]::new);
    database.create(names);
    pipeline.sync();
    database.beforeDelivery =
        change -> {
          if (change.table().startsWith("bad")) {
            RuntimeException closing = new IllegalStateException("The reader has ended");
            closing.addSuppressed(unavailable(change.table()));
            throw new FirnException.OutsideFailure("Reading failed", closing);
          }
        };
    for (String name : names) {
      database.put(name, 1, "x");
    }
    writeToBoth();

    assertThat(pipeline.sync()).hasSize(names.length);
    assertGoodIsCheckpointed();
  }

  @Test
  void newTablesThatCannotBeDescribedCapturedOrCopiedAreParkedUntilTheyCan() {
    database.create("hidden", "uncaptured", "unread");
    database.alter("hidden", table -> table.undescribed(REASON));
    database.beforeCapture =
        tables -> {
          if (tables.stream().anyMatch(table -> table.identity().equals("uncaptured"))) {
            throw unavailable("uncaptured");
          }
        };
    database.beforeRead =
        table -> {
          throw unavailable(table);
        };
    writeToBoth();

    assertThat(pipeline.sync()).containsOnlyKeys("db.hidden", "db.uncaptured", "db.unread");
    assertGoodIsCheckpointed();
    assertThat(database.slot).isEqualTo(database.end());
    assertThat(pipeline.hasTable("hidden")).isFalse();
    assertThat(pipeline.status("hidden").reason()).isEqualTo(REASON);

    database.alter("hidden", table -> MemoryTable.named("hidden"));
    database.beforeCapture = tables -> {};
    database.beforeRead = table -> {};
    assertBack(1);
    pipeline.assertEqual("hidden", "uncaptured", "unread");
  }

  /** Without a delay, its next try falls due between the capture and the plan. */
  @Test
  void aTableIsNotReadBeforeItIsCaptured() {
    pipeline.property("firn.retry.min-delay-ms", 0);
    database.create("late");
    AtomicInteger tries = new AtomicInteger();
    AtomicInteger triesAtSnapshot = new AtomicInteger();
    database.beforeCapture =
        tables -> {
          if (tables.stream().anyMatch(table -> table.identity().equals("late"))
              && tries.incrementAndGet() <= 2) {
            throw unavailable("late");
          }
        };
    database.beforeSnapshot = () -> triesAtSnapshot.compareAndSet(0, tries.get());

    pipeline.serve();

    pipeline.awaitCheckpointed("late");
    assertThat(triesAtSnapshot).hasValueGreaterThan(2);
  }

  @Test
  void aSyncCheckpointsTheOthersBeforeItWaitsForASnapshotAndThenReportsIt() {
    pipeline.property("firn.snapshot.wait-ms", 200);
    database.create("late");
    database.alter("t", MemoryTable::rewritten);
    writeToBoth();
    AtomicInteger tries = new AtomicInteger();
    database.beforeSnapshot =
        () -> {
          if (tries.incrementAndGet() > 1) {
            assertGoodIsCheckpointed();
          }
          throw new SnapshotUnavailableException("A transaction is open.");
        };

    assertThat(pipeline.sync())
        .isEqualTo(Map.of("db.late", "A transaction is open.", "db.t", "A transaction is open."));
    assertThat(tries).hasValueGreaterThan(1);

    database.beforeSnapshot = () -> {};
    assertBack(1);
    pipeline.assertEqual("late");
  }

  @Test
  void aDamagedFileParksItsTableUntilItIsRestored() throws IOException {
    Table table = pipeline.table("t");
    String location = table.newScan().planFiles().iterator().next().file().location();
    Path file = LocalFileIO.localPath(location).orElseThrow();
    byte[] whole = Files.readAllBytes(file);
    Files.write(file, new byte[whole.length]);
    database.put("t", 0, "an update has to find the old row");
    writeToBoth();

    assertThat(pipeline.sync().get("db.t")).contains("restore a damaged file");
    assertGoodIsCheckpointed();

    Files.write(file, whole);
    assertBack(1);
  }

  @Test
  void aTableThatMayNotBeLoadedIsParkedButAnOutageOfTheLakeIsNot() {
    writeToBoth();
    failLoadsOfT(new FirnException.OutsideFailure("The catalog timed out."));
    assertThatThrownBy(pipeline::sync).hasMessage("The catalog timed out.");

    failLoadsOfT(new FirnException.BadSettings("The catalog refuses."));
    database.create("renamed");
    Map<String, String> parked = pipeline.sync();
    assertThat(parked).containsEntry("db.t", "The catalog refuses.").hasSize(2);
    assertThat(parked.get("db.renamed")).contains("hidden values", "db.t");
    assertGoodIsCheckpointed();
    assertThat(pipeline.status("t").status()).isEqualTo(Status.PARKED);

    pipeline.beforeLoad = table -> {};
    assertBack(1);
    pipeline.assertEqual("renamed");
  }

  @ParameterizedTest
  @ValueSource(strings = {"partition-by: [region]", "columns: {txet: {exclude: true}}"})
  void aLaterTableThatItsRuleDoesNotFitIsParkedUnread(String rule) {
    pipeline.settings("tables: [{match: db.late, %s}, {match: '*'}]".formatted(rule));
    database.create("late");
    writeToBoth();

    assertThat(pipeline.sync()).containsOnlyKeys("db.late");
    assertGoodIsCheckpointed();
    assertThat(pipeline.hasTable("late")).isFalse();

    pipeline.settings("");
    assertBack(1);
    pipeline.assertEqual("late");
  }

  @Test
  void aLaterTableThatTheCatalogRefusesToCreateIsParked() {
    database.create("late");
    writeToBoth();
    pipeline.beforeCommit =
        table -> {
          if (table.equals("late")) {
            throw new FirnException.BadSettings("The catalog refuses.");
          }
        };
    assertThat(pipeline.sync()).isEqualTo(Map.of("db.late", "The catalog refuses."));
    assertGoodIsCheckpointed();

    pipeline.beforeCommit = table -> {};
    assertBack(1);
    pipeline.assertEqual("late");
  }

  @Test
  void aRefusedChangeThatIsRevertedEndsTheParking() {
    database.tableBytes = 1L << 30;
    database.alter("t", table -> table.withTextAs(Types.LongType.get()));
    writeToBoth();
    assertThat(pipeline.sync().get("db.t")).contains("compatibility: backward");

    database.alter("t", table -> table.withTextAs(Types.StringType.get()));
    assertBack(1);
  }

  @Test
  void aRuleThatIsPutBackEndsTheParkingUnlessItHidAColumn() {
    pipeline.settings("tables: [{match: db.t, deletes: soft}, {match: '*'}]");
    writeToBoth();
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");
    pipeline.settings("");
    assertBack(2);

    pipeline.settings("tables: [{match: db.t, columns: {text: {exclude: true}}}, {match: '*'}]");
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");
    database.put("t", 99, "secret");
    pipeline.settings("");
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");
    assertThat(pipeline.rows("t")).doesNotContainValue("secret");
  }

  @Test
  void aRollbackIsStillSeenAfterTheTableWasUnavailable() {
    long first = pipeline.table("t").currentSnapshot().snapshotId();
    writeToBoth();
    pipeline.sync();
    pipeline.table("t").manageSnapshots().rollbackTo(first).commit();
    database.alter("t", table -> table.unavailable(REASON));
    pipeline.sync();

    database.alter("t", table -> table.unavailable(null));
    assertThat(pipeline.sync().get("db.t")).contains("rolled it back");
  }

  @Test
  void whatIsKnownOfAParkedTableIsNotTakenForAnotherOfTheLake() {
    pipeline.settings("tables: [{match: db.t, to: db.other}, {match: '*'}]");
    writeToBoth();
    pipeline.sync();
    database.alter("t", table -> table.unavailable(REASON));
    assertThat(pipeline.sync()).containsOnlyKeys("db.other");

    pipeline.settings("tables: [{match: db.t, to: db.t}, {match: '*'}]");
    database.alter("t", table -> table.unavailable(null));
    assertBack(2);
  }

  @Test
  void aCopyThatIsAskedOfATableThatCannotBeLoadedIsMadeOnceItCan() {
    writeToBoth();
    failLoadsOfT(new FirnException.BadSettings("The catalog refuses."));
    assertThat(pipeline.engine().recopyAll().parked()).containsOnlyKeys("db.t");

    pipeline.beforeLoad = table -> {};
    assertBack(2);
  }

  @Test
  void valuesThatOnlyTheLakeHasAreNotGivenUpWithoutAPerson() {
    pipeline.settings("tables: [{match: db.t, merge: non-null}, {match: '*'}]");
    database.bytesPerChange = 10L << 20;
    for (boolean pastLimit : new boolean[] {false, true}) {
      database.alter("t", table -> table.unavailable(REASON));
      database.maxLogBytes = pastLimit ? 1 : Long.MAX_VALUE;
      writeToBoth();
      pipeline.sync();
      database.alter("t", table -> table.unavailable(null));

      assertThat(pipeline.sync().values())
          .hasSize(pastLimit ? 1 : 0)
          .allMatch(reason -> reason.contains("merge: non-null"));
      assertThat(pipeline.copies("t")).isEqualTo(1);
    }
  }

  @Test
  void maintenanceLeavesAParkedTableAlone() {
    pipeline.settings("maintenance: {enabled: false}");
    writeToBoth();
    pipeline.sync();
    database.alter("t", table -> table.unavailable(REASON));
    pipeline.sync();
    long snapshot = pipeline.table("t").currentSnapshot().snapshotId();

    assertThat(pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isEqualTo(1);
    assertThat(pipeline.table("t").currentSnapshot().snapshotId()).isEqualTo(snapshot);
  }

  @Test
  void verifyComparesAParkedTableThroughTheLogOrElseAsItStands() {
    database.put("good", 1, "only the checkpoint says that t is past this");
    pipeline.sync();
    failDeliveriesTo("t");
    writeToBoth();
    pipeline.sync();
    database.beforeDelivery = change -> {};
    assertThat(verifyT())
        .returns(1L, VerifyResult::inFlight)
        .returns(0L, VerifyResult::differences);

    pipeline.property("firn.hold.max-ms", 0);
    database.alter("t", table -> table.unavailable(REASON));
    pipeline.sync();
    database.alter("t", table -> table.unavailable(null));
    assertThat(verifyT().differences()).isEqualTo(1);
  }

  @Test
  void theLogThatAnotherTableHoldsDoesNotCountAgainstAParkedOne() {
    pipeline.settings("tables: [{match: db.early, merge: non-null}, {match: '*'}]");
    database.create("early");
    pipeline.sync();
    database.bytesPerChange = 10L << 20;
    database.alter("early", table -> table.unavailable(REASON));
    writeToBoth();
    pipeline.sync();
    database.alter("t", table -> table.unavailable(REASON));
    database.put("t", 99, "less than its limit");
    assertThat(pipeline.sync()).containsOnlyKeys("db.early", "db.t");

    database.alter("early", table -> table.unavailable(null));
    database.alter("t", table -> table.unavailable(null));
    assertBack(1);
  }

  @Test
  void aTableThatMayHoldWithheldValuesStaysParkedThoughItWasUnreadableToo() {
    database.create("late");
    database.alter("late", table -> table.withholding(true).unavailable(REASON));
    assertThat(pipeline.sync()).containsOnlyKeys("db.late");

    database.alter("late", table -> table.withholding(false));
    assertThat(pipeline.sync()).containsOnlyKeys("db.late");
    database.alter("late", table -> table.unavailable(null));
    assertThat(pipeline.sync().get("db.late")).contains("withheld", "firn recopy db.late");
    assertThat(pipeline.rows("late")).isEmpty();
  }

  @Test
  void aHidingRuleThatBecomesShadowedParksItsTableAndRefusesTheNextStart() {
    pipeline.settings(
        """
        commit: {interval: 50ms}
        tables: [{match: 'db.t*'}, {match: '*.t', columns: {secret: {exclude: true}}}, {match: '*'}]
        """);
    IngestEngine service = pipeline.serve();
    writeToBoth();
    pipeline.awaitCheckpointed("t");
    database.alter("t", table -> table.withTextNamed("secret"));
    database.put("t", 7, "hidden");

    pipeline.await("it is parked", () -> pipeline.statusInCheckpoint("t") == Status.PARKED);
    assertThat(pipeline.status("t").reason()).contains("would not hide secret");
    writeToBoth();
    pipeline.awaitCheckpointed("good");
    assertThat(pipeline.rows("t")).doesNotContainValue("hidden");
    assertThat(service.control().activity().health().decision()).isEmpty();
    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("would not hide secret");
  }

  @Test
  void aCopyOnlyCommandTakesBackATableWhoseLogIsReadableAgain() {
    database.tableBytes = 2L << 40;
    failDeliveriesTo("t");
    writeToBoth();
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");

    database.beforeDelivery = change -> {};
    assertThat(pipeline.engine().copyOnly().parked()).isEmpty();
    pipeline.assertEqual("t");
  }

  @Test
  void aLongRefusalCostsALargeTableNoCopyWhereTheSourceKeepsItsLogAnyway() {
    database.keepsLog = true;
    database.tableBytes = 2L << 40;
    pipeline.property("firn.hold.max-ms", 0);
    database.alter("t", table -> table.withTextAs(Types.LongType.get()));
    writeToBoth();
    assertThat(pipeline.sync()).containsOnlyKeys("db.t");

    database.alter("t", table -> table.withTextAs(Types.StringType.get()));
    assertThat(pipeline.sync()).isEmpty();
    pipeline.assertEqual("t");
    assertThat(pipeline.copies("t")).isEqualTo(1);
  }

  @Test
  void aTableThatKeepsFailingItsRetriesIsToldOnce() {
    try (WebhookReceiver receiver = new WebhookReceiver()) {
      pipeline.settings("commit: {interval: 50ms}\nnotify: {url: '%s'}".formatted(receiver.url()));
      AtomicInteger tries = new AtomicInteger();
      database.beforeRead =
          table -> {
            tries.incrementAndGet();
            throw unavailable(table);
          };
      database.create("late");
      pipeline.serve();
      pipeline.await("it is told", () -> !receiver.events().isEmpty());
      int enough = Math.max(7, tries.get() + 1);
      pipeline.await("it is tried again", () -> tries.get() >= enough);
      writeToBoth();
      pipeline.awaitCheckpointed("good");

      assertThat(receiver.events()).containsExactly("parked");
    }
  }

  private VerifyResult verifyT() {
    Map<String, VerifyResult> results = new HashMap<>();
    pipeline.engine().verify(false, result -> results.put(result.table(), result));
    return results.get("db.t");
  }
}

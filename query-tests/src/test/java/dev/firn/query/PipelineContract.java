package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourceState;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.contract.ItemModel;
import dev.firn.writer.maintenance.TableMaintenance;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * What a whole pipeline promises with every source, as Trino reads it. Each source has a subclass.
 */
abstract class PipelineContract {
  private static final AtomicInteger COUNT = new AtomicInteger();

  private final ItemModel model = new ItemModel();
  private PipelineFixture fixture;
  private SourceUnderTest source;

  /** Makes an empty source. Anything that it names should start with the fixture's name. */
  abstract SourceUnderTest open(PipelineFixture fixture) throws Exception;

  @BeforeEach
  void openSource() throws Exception {
    fixture = new PipelineFixture("contract" + COUNT.incrementAndGet());
    source = open(fixture);
    fixture.sourceKeys(source.yaml());
    settings("");
    insert(200);
  }

  @AfterEach
  void closeSource() throws Exception {
    try (SourceUnderTest closing = source) {
      fixture.close();
    }
  }

  /** A connection that only holds the lock answers no more than a frozen command would. */
  @Test
  void aSyncTakesTheServersLockFromACommandThatIsFrozen() throws Exception {
    try (Source frozen = fixture.engine().control().settings().connect(() -> SourceState.EMPTY)) {
      if (!(frozen instanceof SupportsServerLock)) {
        return;
      }
      fixture.sync();
      churn(10);
      frozen.lock();
      System.setProperty("firn.lease.grace-ms", "0");
      System.setProperty("firn.lock.max-poll-ms", "100");

      fixture.sync();
    } finally {
      System.clearProperty("firn.lease.grace-ms");
      System.clearProperty("firn.lock.max-poll-ms");
    }
    assertEqual();
  }

  @Test
  void copiesThenAppliesChangesAndRestsWhileIdle() throws Exception {
    fixture.sync();
    assertEqual();

    churn(300);
    fixture.sync();
    assertEqual();

    List<Snapshot> history = fixture.lake().history(source.table());
    fixture.sync();
    assertThat(fixture.lake().snapshots(source.table(), "changes"))
        .extracting(Snapshot::snapshotId)
        .isSubsetOf(history.stream().map(Snapshot::snapshotId).toList());
    assertThat(fixture.lake().copies(source.table())).isOne();
    assertThat(history)
        .allSatisfy(
            snapshot ->
                assertThat(snapshot.summary())
                    .containsEntry("total-equality-deletes", "0")
                    .containsKey(CommittedPosition.POSITION));
    assertThat(fixture.engine().status().health()).isEqualTo(PipelineStatus.Health.OK);
    assertThat(fixture.engine().check())
        .isNotEmpty()
        .noneMatch(finding -> finding.level() == CheckFinding.Level.FAILURE);
    if (source.hasRows()) {
      List<VerifyResult> verdicts = new ArrayList<>();
      fixture.engine().verify(false, verdicts::add);
      assertThat(verdicts)
          .extracting(VerifyResult::table, VerifyResult::rows, VerifyResult::differences)
          .containsExactly(tuple(source.table(), (long) model.rows().size(), 0L));
    }
  }

  @Test
  void aServiceIsTheOnlyWriterAndRestartsWithAnEmptyDisk() throws Exception {
    fixture.sync();
    try (BackgroundRun service = fixture.run()) {
      churn(100);
      service.await("the changes have arrived", () -> rows().equals(expected()));
      assertThatThrownBy(fixture.engine()::sync)
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("pid " + ProcessHandle.current().pid());
      assertThat(fixture.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isPositive();
    }

    fixture.deleteCache();
    churn(100);
    fixture.sync();

    assertEqual();
    assertThat(fixture.lake().copies(source.table())).isOne();
  }

  /** A table of events shows a repeated change, which an upsert would hide. */
  @Test
  void aKilledRunLosesAndRepeatsNothing() throws Exception {
    settings(", mode: append");
    fixture.sync();
    for (int kill = 0; kill < 2; kill++) {
      int commits = fixture.lake().snapshots(source.table(), "changes").size();
      try (FirnProcess service = fixture.start("run")) {
        while (fixture.lake().snapshots(source.table(), "changes").size() < commits + 2) {
          assertThat(service.isAlive()).as(service::err).isTrue();
          insert(3);
          Thread.sleep(30);
        }
      }
      fixture.deleteCache();
    }

    insert(3);
    fixture.sync();

    assertEqual();
  }

  @Test
  void aNewColumnArrivesInPlaceFromTheMiddleOfABacklog() throws Exception {
    fixture.sync();
    Map<String, Integer> fields = fixture.lake().fieldIds(source.table());

    churn(50);
    source.addNoteColumn();
    model.addNotes();
    churn(50);
    fixture.sync();

    assertEqual();
    assertThat(fixture.lake().fieldIds(source.table())).containsAllEntriesOf(fields);
    assertThat(fixture.lake().copies(source.table())).isOne();
  }

  @Test
  void aGapIsRefusedUntilAPersonDecides() throws Exception {
    fixture.sync();
    List<String> before = expected();
    long lastKept = model.lastId();
    insert(20);
    long lastLost = model.lastId();
    source.loseLog();

    assertThatThrownBy(fixture.engine()::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("recopy --all");
    assertThat(fixture.engine().status().health()).isEqualTo(PipelineStatus.Health.GAP);
    assertThat(rows()).isEqualTo(before);

    assertThat(fixture.engine().recopyAll().parked()).isEmpty();
    if (source.hasRows()) {
      assertThat(fixture.lake().snapshots(source.table(), "copy").get(1).summary())
          .containsEntry("added-records", "20")
          .doesNotContainKey("deleted-records");
    }
    insert(5);
    fixture.sync();
    // Events that are gone cannot be had again, but the rows that the lake had must stay.
    model.rows().keySet().removeIf(id -> !source.hasRows() && id > lastKept && id <= lastLost);
    assertEqual();
  }

  private void settings(String moreOfTheRule) {
    fixture.settings(
        "commit: {interval: 100ms}\ntables: [{" + source.rule() + moreOfTheRule + "}]");
  }

  private void insert(int rows) throws Exception {
    source.apply(model.inserts(rows));
  }

  /** Updates, deletes and inserts, also of keys that were deleted, in transactions of ten. */
  private void churn(int changes) throws Exception {
    for (int done = 0; done < changes; done += 10) {
      source.apply(model.mixedChanges());
    }
  }

  private void assertEqual() {
    assertThat(rows()).containsExactlyElementsOf(expected());
  }

  private List<String> rows() {
    return fixture
        .lake()
        .query(
            "SELECT %1$s, name, qty, %2$s FROM %3$s ORDER BY %1$s"
                .formatted(source.keyColumn(), model.hasNotes() ? "note" : "NULL", source.table()));
  }

  private List<String> expected() {
    return model.rows().values().stream()
        .map(item -> item.id() + "|" + item.name() + "|" + item.qty() + "|" + item.note())
        .toList();
  }
}

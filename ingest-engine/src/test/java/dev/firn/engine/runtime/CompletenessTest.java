package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.admin.CompletenessWait;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.WaitSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.progress.CommitClock;
import dev.firn.engine.internal.progress.CompletenessTracker;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.source.Source;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.Test;

/** Up to when the checkpoints say that tables are complete, and waiting for that. */
class CompletenessTest extends TwoTablesFixture {
  @Test
  void aSyncMovesIdleAndCopiedTablesToItsStartByTheSourcesClock() {
    database.clockSkew = Duration.ofHours(2);
    database.create("unlogged");
    for (int sync = 0; sync < 2; sync++) {
      Instant began = database.clock();
      pipeline.sync();

      assertThat(pipeline.statusInCheckpoint("unlogged")).isEqualTo(Status.COPIED);
      assertThat(pipeline.checkpoint().completeThrough().orElseThrow())
          .isBetween(began, database.clock());
    }
    assertThat(checkpointTable().currentSnapshot().summary())
        .containsEntry(
            "firn.complete-through",
            pipeline.checkpoint().completeThrough().orElseThrow().toString());
  }

  @Test
  void aBacklogThatIsCutShortKeepsTheEarlierTime() {
    Instant before = timeOf("t").orElseThrow();
    writeToBoth();
    writeToBoth();
    IngestEngine engine = pipeline.engine();
    engine.finishWithin(Duration.ofMillis(1));

    assertThat(engine.sync().complete()).isFalse();

    assertThat(pipeline.rows("t")).hasSize(2);
    assertThat(timeOf("t")).contains(before);
    assertThat(timeOf("good")).contains(before);
  }

  @Test
  void aParkedTableKeepsItsTimeAndHoldsBackOnlyThoseWhoWaitForIt() {
    Instant before = timeOf("t").orElseThrow();
    database.alter("t", table -> table.unavailable(REASON));
    writeToBoth();
    Instant written = database.clock();
    pipeline.sync();

    assertThat(timeOf("t")).contains(before);
    assertThat(lookOnce(written, "db.good")).isAfterOrEqualTo(written);
    assertThatThrownBy(() -> lookOnce(written))
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContainingAll("db.t is parked, and complete through " + before, REASON)
        .hasMessageNotContaining("db.good");
    assertThatThrownBy(() -> lookOnce(written, "db.god"))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("Did you mean \"db.good\"?");

    database.drop("t");
    pipeline.sync();
    assertThat(timeOf("t")).isEmpty();
    assertThat(lookOnce(written)).isAfterOrEqualTo(written);
  }

  @Test
  void aHistoryIsWaitedForAlsoBeforeItsTableHasBeenCopied() {
    pipeline.settings("tables: [{match: db.t}, {match: '*', history: true}]");
    database.alter("empty", none -> MemoryTable.named("empty"));
    database.create("late");
    database.alter("late", table -> table.unavailable(REASON));
    Instant began = database.clock();
    pipeline.sync();

    assertThat(lookOnce(began, "db.good_history", "db.empty_history")).isAfterOrEqualTo(began);
    for (String history : List.of("db.late_history", "db.late_history_2")) {
      assertThatThrownBy(() -> lookOnce(began, "db.good", history))
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContainingAll("db.late is parked", REASON);
    }
    assertThatThrownBy(() -> lookOnce(began, "db.t_history"))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("has no table db.t_history");

    database.alter("good", table -> table.unavailable(REASON));
    Instant parked = database.clock();
    pipeline.sync();
    assertThatThrownBy(() -> lookOnce(parked, "db.good_history"))
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContainingAll("db.good is parked", REASON);
  }

  @Test
  void aClockThatIsSetBackTakesTheTimesBack() {
    database.alter("t", table -> table.unavailable(REASON));
    database.clockSkew = Duration.ofMinutes(-10);
    Instant written = database.clock();
    writeToBoth();

    pipeline.sync();

    assertThat(timeOf("t").orElseThrow()).isBefore(written);
    assertThat(timeOf("good").orElseThrow()).isBetween(written, database.clock());
  }

  @Test
  void noCheckpointVouchesForATimeAtWhichTheSourceHadATableThatItLacks() {
    pipeline.settings("commit: {interval: 1ms}");
    writeToBoth();
    AtomicReference<Instant> created = new AtomicReference<>();
    database.beforeDelivery =
        change -> {
          database.alter("later", none -> MemoryTable.named("later"));
          Instant now = database.clock();
          created.compareAndSet(null, now);
          // A commit is then due, and with it a watermark that the stream has reached.
          pipeline.await("time passes", () -> database.clock().isAfter(now.plusMillis(2)));
        };

    pipeline.sync();

    assertThat(pipeline.checkpoint().tableNames()).doesNotContain("db.later");
    assertThat(pipeline.checkpoint().completeThrough().orElseThrow()).isBefore(created.get());
    pipeline.sync();
    assertThat(lookOnce(created.get(), "db.later")).isAfter(created.get());
  }

  @Test
  void nowIsNotReachedByAnEarlierSyncAlthoughTheSourcesClockIsAhead() {
    database.clockSkew = Duration.ofHours(2);
    pipeline.sync();
    writeToBoth();
    AtomicInteger looks = new AtomicInteger();
    Supplier<Lake> brieflyGone =
        () -> {
          if (looks.incrementAndGet() == 1) {
            throw new UncheckedIOException(new IOException("Connection refused"));
          }
          pipeline.sync();
          return pipeline.openLake();
        };

    try (CompletenessWait wait = newWait(pipeline::openLake)) {
      assertThatThrownBy(() -> wait.await(Optional.empty(), Duration.ZERO))
          .hasMessageContaining("db.t is live, and complete through");
    }
    try (CompletenessWait wait = newWait(brieflyGone)) {
      wait.await(Optional.empty(), Duration.ofMinutes(1));
    }
    pipeline.assertEqual("good", "t");
  }

  @Test
  void anIdleServiceWritesOneCheckpointAfterEachWholeMinute() {
    pipeline.settings("commit: {interval: 10s}");
    PipelineSettings settings = pipeline.load();
    Source source = new MemorySource(database);
    Instant minute = Instant.now().truncatedTo(ChronoUnit.MINUTES).plusSeconds(120);
    List<Integer> writtenAt = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator();
        CheckpointTable checkpoints = CheckpointTable.open(settings, pipeline.lake(), allocator)) {
      PipelineContext context =
          new PipelineContext(
              settings,
              pipeline.lake(),
              source,
              () -> source,
              allocator,
              pipeline.engine().control());
      CompletenessTracker tracker =
          new CompletenessTracker(context, checkpoints, new CommitClock(), true);
      for (int second = 0; second < 180; second += 10) {
        database.clockSkew = Duration.between(Instant.now(), minute.plusSeconds(second + 1));
        Checkpoint last = checkpoints.last().orElseThrow();
        tracker.beginCycle(false);
        tracker.confirm();
        checkpoints.write(
            source,
            last.position(),
            tracker.stamp(last.position(), last.tables()),
            Optional.empty());
        if (!checkpoints.last().equals(Optional.of(last))) {
          writtenAt.add(second);
        }
      }
    }

    assertThat(writtenAt).containsExactly(0, 60, 120);
  }

  @Test
  void aTableThatAnotherEngineHasChangedLosesItsTime() {
    pipeline.table("t").newDelete().deleteFromRowFilter(Expressions.alwaysTrue()).commit();

    assertThat(pipeline.sync()).containsOnlyKeys("db.t");

    assertThat(timeOf("t")).isEmpty();
    assertThat(pipeline.checkpoint().completeThrough()).isEmpty();
  }

  @Test
  void aCopiedTableThatAnotherEngineChangesUnderAServiceLosesItsTime() {
    database.create("unlogged");
    pipeline.serve();
    pipeline.await("it is copied", () -> pipeline.statusInCheckpoint("unlogged") == Status.COPIED);
    assertThat(timeOf("unlogged")).isPresent();
    Table table = pipeline.table("unlogged");
    table.newDelete().deleteFromRowFilter(Expressions.alwaysTrue()).commit();

    // A new table brings a new plan, which loads the others again.
    database.create("later");
    pipeline.awaitCheckpointed("later");

    assertThat(pipeline.checkpoint().tables())
        .anyMatch(entry -> entry.snapshotId().orElse(0) == table.currentSnapshot().snapshotId());
    assertThat(timeOf("unlogged")).isEmpty();
  }

  @Test
  void aCheckpointTableWithoutTheColumnGainsIt() {
    Table table = checkpointTable();
    table.updateSchema().deleteColumn("complete_through").commit();
    table.updateProperties().remove("firn.source-clock").commit();
    assertThat(timeOf("t")).isEmpty();
    assertThatThrownBy(() -> lookOnce(Instant.EPOCH)).hasMessageContaining("has no time");
    Instant began = database.clock();

    pipeline.sync();

    assertThat(lookOnce(began)).isAfterOrEqualTo(began);
    assertThat(pipeline.copies("t")).isEqualTo(1);
  }

  private Table checkpointTable() {
    return CheckpointTable.table(pipeline.lake(), "shop").orElseThrow();
  }

  private Optional<Instant> timeOf(String table) {
    return pipeline.checkpoint().tables().stream()
        .filter(entry -> entry.table().equals("db." + table))
        .findAny()
        .orElseThrow()
        .completeThrough();
  }

  private Instant lookOnce(Instant until, String... tables) {
    try (CompletenessWait wait = newWait(pipeline::openLake, tables)) {
      return wait.await(Optional.of(until), Duration.ZERO);
    }
  }

  private CompletenessWait newWait(Supplier<Lake> lakes, String... tables) {
    return new CompletenessWait(
        new WaitSettings("shop", pipeline.load().lake(), "postgres", true), lakes, Set.of(tables));
  }
}

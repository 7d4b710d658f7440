package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.source.SourceState;
import java.nio.file.Files;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OtherWritersTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @ParameterizedTest
  @ValueSource(strings = {"entries", "checkpoint_.*"})
  void aFrozenInstanceThatWakesUpLateCommitsNothing(String frozenAt) {
    TransferWorkload.createAndSync(pipeline).sql(TransferWorkload.TRANSFER);
    CompletableFuture<Void> frozen = new CompletableFuture<>();
    CompletableFuture<Void> wake = new CompletableFuture<>();
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  if (table.matches(frozenAt)) {
                    frozen.complete(null);
                    wake.join();
                  }
                  commit.run();
                });
    CompletableFuture<SessionOutcome> first =
        CompletableFuture.supplyAsync(lake.engine()::sync, task -> new Thread(task).start());
    frozen.join();
    String checkpoint;
    List<Snapshot> history;
    try {
      assertThatThrownBy(pipeline.engine()::sync)
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("pid " + ProcessHandle.current().pid());
      TransferWorkload.disconnect(pipeline);
      pipeline.step(TransferWorkload.TRANSFER);
      checkpoint = TransferWorkload.checkpoint(pipeline);
      history = pipeline.lake().history("entries");
    } finally {
      wake.complete(null);
    }

    assertThatThrownBy(first::join).cause().isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(TransferWorkload.checkpoint(pipeline)).isEqualTo(checkpoint);
    assertThat(pipeline.lake().history("entries")).isEqualTo(history);
    pipeline.step(TransferWorkload.TRANSFER);
  }

  @Test
  void trinosExpirySparesAFileOfDeletionVectorsOfWhichOneWasReplaced() {
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)");
    pipeline.step("INSERT INTO t VALUES (4), (5)");
    pipeline.step("DELETE FROM t WHERE id IN (1, 4)");
    pipeline.step("DELETE FROM t WHERE id = 2");
    pipeline.step("INSERT INTO t VALUES (6)");

    TrinoMaintenance.expire(pipeline, "t");

    assertThat(pipeline.lake().query("SELECT id FROM t")).containsExactlyInAnyOrder("3", "5", "6");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void trinoMaintainsTablesBetweenCommitsAndInsideThem(int formatVersion) {
    TransferWorkload.createAndSync(pipeline.lakeKeys("format-version: " + formatVersion))
        .step(TransferWorkload.TRANSFER);
    TrinoMaintenance.all(pipeline, "accounts");
    TrinoMaintenance.all(pipeline, "entries");
    assertThat(pipeline.lake().history("accounts"))
        .as("only Trino's snapshot is left")
        .singleElement()
        .matches(snapshot -> !snapshot.summary().containsKey("firn.position"));
    pipeline.step(TransferWorkload.TRANSFER);

    // Firn has looked its rows up and written its files; then the rows move.
    pipeline.sql(TransferWorkload.TRANSFER + "DELETE FROM accounts WHERE id = 250");
    Set<String> overtaken = new HashSet<>();
    new FaultyLake(pipeline)
        .onCommit(
            (table, commit) -> {
              synchronized (overtaken) {
                if (!table.startsWith("checkpoint") && overtaken.add(table)) {
                  TrinoMaintenance.all(pipeline, table);
                }
              }
              commit.run();
            })
        .engine()
        .sync();

    assertThat(overtaken).containsExactlyInAnyOrder("accounts", "entries");
    pipeline.assertEqual();
    pipeline.step(TransferWorkload.TRANSFER);
    assertThat(pipeline.log())
        .doesNotContain("Copying public.accounts again", "Another engine changed rows");
  }

  @Test
  void trinoCompactsWhileTheServiceRunsUnderLoad() {
    TransferWorkload.createAndSync(pipeline.settings("commit: {interval: 1s}"));
    try (BackgroundLoad load =
            new BackgroundLoad(
                pipeline,
                TransferWorkload.TRANSFER
                    + "UPDATE accounts SET balance = balance WHERE id = 1 + (pg_backend_pid() +"
                    + " txid_current()) % 500");
        BackgroundRun service = pipeline.run()) {
      for (int round = 0; round < 3; round++) {
        int commits = pipeline.lake().snapshots("entries", "changes").size();
        service.await(
            "two more commits",
            () -> pipeline.lake().snapshots("entries", "changes").size() > commits + 1);
        service.await("Trino gets in", () -> optimizes("accounts"));
        assertThat(
                pipeline
                    .lake()
                    .query("SELECT count(*), count(DISTINCT id), sum(balance) FROM accounts"))
            .isEqualTo(pipeline.lake().query("SELECT 500, 500, 50000"));
      }
    }
    pipeline.step("SELECT");
    assertThat(pipeline.lake().history("accounts"))
        .anyMatch(snapshot -> snapshot.operation().equals("replace"));
    assertThat(pipeline.lake().copies("accounts")).isOne();
  }

  @Test
  void aNewColumnsDefaultIsAlsoStatedForOtherWriters() {
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    pipeline.step("ALTER TABLE t ADD n int DEFAULT 7");

    NestedField added = pipeline.lake().table("t").schema().findField("n");
    assertThat(List.of(added.initialDefault(), added.writeDefault())).containsExactly(7, 7);
  }

  @Test
  void aRollbackParksOnlyThatTable() {
    TransferWorkload.createAndSync(pipeline).step(TransferWorkload.TRANSFER);
    pipeline
        .lake()
        .execute(
            "ALTER TABLE accounts EXECUTE rollback_to_snapshot("
                + pipeline.lake().history("accounts").get(0).snapshotId()
                + ")");
    pipeline.sql(TransferWorkload.TRANSFER);

    assertThat(pipeline.syncExpectingParked("public.accounts"))
        .contains("rolled it back", "firn recopy public.accounts");

    pipeline.assertEqual("entries");
    assertThat(TransferWorkload.confirmedPosition(pipeline))
        .isEqualTo(TransferWorkload.checkpoint(pipeline));
    pipeline.recopy("public.accounts");
    pipeline.step(TransferWorkload.TRANSFER);
  }

  @Test
  void rowsThatAnotherEngineHasChangedParkOnlyThatTable() {
    TransferWorkload.createAndSync(pipeline)
        .lake()
        .execute("UPDATE accounts SET balance = 0 WHERE id = 77");
    pipeline.sql(TransferWorkload.TRANSFER);

    assertThat(pipeline.syncExpectingParked("public.accounts"))
        .contains("Another engine has changed its rows", "firn recopy public.accounts");
    pipeline.assertEqual("entries");
    pipeline.recopy("public.accounts");
    pipeline.step(TransferWorkload.TRANSFER);
  }

  @Test
  void aKeyThatTwoPipelinesHaveParksTheSecondUntilTheKeysDiffer() throws Exception {
    String rule = "tables: [{match: public.t, shared: true}]";
    String table = "CREATE TABLE t (id int PRIMARY KEY, who text); INSERT INTO t VALUES ";
    try (PostgresPipeline other = new PostgresPipeline()) {
      pipeline.settings(rule).sql(table + "(1, 'ours')");
      other.settings(rule).sql(table + "(1, 'theirs'), (2, 'theirs'), (3, 'theirs')");
      pipeline.sync();

      assertThat(inOurLake(other).sync().parked().get("public.t"))
          .contains(pipeline.name(), "keys differ", "firn recopy public.t");
      assertThat(inOurLake(other).recopy(Set.of("public.t")).parked()).hasSize(1);
      other.sql("DELETE FROM t WHERE id = 1");
      assertThat(inOurLake(other).recopy(Set.of("public.t")).parked()).isEmpty();

      other.sql("INSERT INTO t VALUES (1, 'theirs')");
      assertThat(inOurLake(other).sync().parked()).containsOnlyKeys("public.t");
      assertThat(inOurLake(other).recopy(Set.of("public.t")).parked()).hasSize(1);
      other.sql("DELETE FROM t WHERE id IN (1, 3)");
      assertThat(inOurLake(other).recopy(Set.of("public.t")).parked()).isEmpty();

      assertThat(pipeline.lake().query("TABLE t ORDER BY id"))
          .isEqualTo(pipeline.source().query("VALUES (1, 'ours'), (2, 'theirs')"));
    }
  }

  @Test
  void aRecopyTakesEventsPastARepeatedInsertThatMeetsARowOfAnUnknownWriter() throws Exception {
    try (PipelineFixture east = new PipelineFixture("east");
        PipelineFixture west = new PipelineFixture("west")) {
      Files.createSymbolicLink(
          west.folder().resolve("lake"), Files.createDirectory(east.lake().folder()));
      for (PipelineFixture fixture : List.of(east, west)) {
        fixture
            .sourceKeys("{type: files, path: in, format: debezium-json}")
            .settings("tables: [{match: public.t, key: [id], shared: true}]");
        DebeziumEvents.append(
            fixture.folder().resolve("in/1.jsonl"),
            DebeziumEvents.insert("t", "{'id':'%s','n':1}".formatted(fixture.name())));
        fixture.sync();
      }
      east.lake().execute("ALTER TABLE t EXECUTE optimize");
      DebeziumEvents.append(
          east.folder().resolve("in/1.jsonl"), DebeziumEvents.insert("t", "{'id':'east','n':2}"));

      assertThat(east.syncExpectingParked("public.t")).contains("cannot tell whose");
      east.recopy("public.t");

      assertThat(east.lake().query("TABLE t")).containsExactlyInAnyOrder("east|2", "west|1");
    }
  }

  @Test
  void twoPipelinesShareATableByRows() throws Exception {
    String rule = "commit: {max-rows: 1}\ntables: [{match: public.t, shared: %s}]";
    String table =
        "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, 0 FROM"
            + " generate_series(%d, 100, 2) g";
    try (PostgresPipeline other = new PostgresPipeline()) {
      pipeline.settings(rule.formatted(true)).sql(table.formatted(1));
      other.settings(rule.formatted(false)).sql(table.formatted(2));
      pipeline.sync();
      assertThatThrownBy(inOurLake(other)::sync)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContainingAll(pipeline.name(), "shared: true");
      other.settings(rule.formatted(true));

      for (String script :
          List.of(
              "SELECT",
              "UPDATE t SET v = v + id; DELETE FROM t WHERE id = (SELECT min(id) FROM t);"
                  .repeat(6))) {
        syncTogether(other, script, script);
      }

      List<String> both = new ArrayList<>(pipeline.source().query("TABLE t"));
      both.addAll(other.source().query("TABLE t"));
      assertThat(pipeline.lake().query("TABLE t"))
          .hasSize(88)
          .containsExactlyInAnyOrderElementsOf(both);
      pipeline.sql("TRUNCATE t");
      assertThat(pipeline.syncExpectingParked("public.t")).contains("shared");
    }
  }

  @Test
  void twoPipelinesShareATableByColumns() throws Exception {
    String rule =
        "commit: {max-rows: 1}\n"
            + "tables: [{match: public.%s, to: public.people, shared: true, merge: non-null}]";
    try (PostgresPipeline other = new PostgresPipeline()) {
      pipeline.settings(rule.formatted("names"));
      other.settings(rule.formatted("scores"));
      pipeline.lake().open();

      syncTogether(
          other,
          "CREATE TABLE names (id int PRIMARY KEY, name text); INSERT INTO names SELECT g, 'n' || g"
              + " FROM generate_series(1, 20) g",
          "CREATE TABLE scores (id int PRIMARY KEY, score int); INSERT INTO scores SELECT g, g FROM"
              + " generate_series(1, 20) g");
      syncTogether(
          other,
          "UPDATE names SET name = name || '!';".repeat(6),
          "UPDATE scores SET score = score * 2;".repeat(6));

      assertThat(pipeline.lake().query("SELECT id, name, score FROM people ORDER BY id"))
          .isEqualTo(pipeline.source().query("SELECT id, name, id * 64 FROM names ORDER BY id"));
    }
  }

  private void syncTogether(PostgresPipeline other, String ours, String theirs) {
    pipeline.sql(ours);
    other.sql(theirs);
    CompletableFuture<SessionOutcome> second =
        CompletableFuture.supplyAsync(inOurLake(other)::sync, task -> new Thread(task).start());
    pipeline.sync();
    assertThat(second.join().parked()).isEmpty();
  }

  private IngestEngine inOurLake(PostgresPipeline other) {
    PipelineSettings settings = PipelineFile.load(other.file(), Map.of());
    return new IngestEngine(
        settings,
        () -> Lake.embedded(pipeline.lake().folder()),
        () -> settings.connect(() -> SourceState.EMPTY));
  }

  /** Trino gives up if a commit gets in first. */
  private boolean optimizes(String table) {
    try (Statement statement = pipeline.lake().session().createStatement()) {
      statement.execute("ALTER TABLE " + table + " EXECUTE optimize");
      return true;
    } catch (SQLException e) {
      assertThat(e.getMessage()).containsIgnoringCase("commit");
      return false;
    }
  }
}

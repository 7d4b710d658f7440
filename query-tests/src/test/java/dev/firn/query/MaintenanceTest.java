package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.FeedConsumer;
import dev.firn.writer.maintenance.TableMaintenance;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MaintenanceTest {
  private static final String TOTALS =
      "SELECT (SELECT sum(balance) FROM accounts FOR VERSION AS OF '%1$s'), (SELECT 50000 - 100 *"
          + " 490 - sum(balance) FROM accounts FOR VERSION AS OF '%1$s' WHERE id <= 10) * 9 / 10 -"
          + " (SELECT count(*) FROM entries FOR VERSION AS OF '%1$s')";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void theServiceCompactsAndExpiresBesideItsCommitsWhileAConsumerAndTagsKeepUp() {
    TransferWorkload.createAndSync(
        pipeline.settings("commit: {interval: 50ms}\nmaintenance: {retain: 1s, min-files: 3}"));
    FeedConsumer job = ChangeFeed.of(pipeline.lake().table("accounts")).consumer("job");
    Map<Object, Object> balances = new TreeMap<>();
    Runnable consume =
        () ->
            job.poll()
                .ifPresent(
                    changes -> {
                      changes.forEachRow(
                          row -> {
                            if (row.get(2).equals("update_preimage")) {
                              assertThat(balances.remove(row.get(0))).isEqualTo(row.get(1));
                            } else {
                              assertThat(balances.put(row.get(0), row.get(1))).isNull();
                            }
                          });
                      job.acknowledge(changes.snapshotId());
                    });
    consume.run();
    long firstCopy = pipeline.lake().table("entries").currentSnapshot().snapshotId();

    try (BackgroundRun service = pipeline.run();
        BackgroundLoad load = new BackgroundLoad(pipeline, TransferWorkload.TRANSFER)) {
      for (int round = 1; round <= 4; round++) {
        long commits = 20L * round;
        service.await(
            "more commits",
            () -> pipeline.lake().table("entries").currentSnapshot().sequenceNumber() > commits);
        pipeline.engine().tag("cut" + round);
        consume.run();
      }
      service.await("expiry", () -> pipeline.lake().table("entries").snapshot(firstCopy) == null);
    }
    pipeline.step("SELECT");
    consume.run();

    assertThat(pipeline.log()).doesNotContain("Retrying", "Could not");
    assertThat(balances.entrySet().stream().map(row -> row.getKey() + "|" + row.getValue()))
        .isEqualTo(pipeline.source().query("SELECT * FROM accounts ORDER BY id"));
    assertThat(
            Integer.parseInt(
                pipeline
                    .lake()
                    .table("entries")
                    .currentSnapshot()
                    .summary()
                    .get("total-data-files")))
        .isLessThan(8);
    for (int round = 1; round <= 4; round++) {
      // Each transfer takes ten from the first accounts, and leaves nine entries more.
      assertThat(pipeline.lake().value(TOTALS.formatted("cut" + round))).isEqualTo("50000|0");
    }
  }

  @ParameterizedTest(name = "v{0}")
  @ValueSource(ints = {2, 3})
  void scheduledSyncsKeepEveryTableAndTheCheckpointsSmall(int version) throws IOException {
    pipeline
        .lakeKeys("format-version: " + version)
        .settings(
            "maintenance: {retain: 1ms}\n"
                + "tables: [{match: public.accounts, partition-by: [\"bucket(2, id)\"]}, {match:"
                + " public.*}]");
    TransferWorkload.createAndSync(pipeline);
    int syncs = version == 2 ? 10 : 45;
    for (int sync = 0; sync < syncs; sync++) {
      pipeline.sql(
          TransferWorkload.TRANSFER
              + "INSERT INTO accounts VALUES ("
              + (-1000 - sync)
              + ", 0), ("
              + (1000 + sync)
              + ", 0); UPDATE accounts SET id = id + 2000 WHERE id = "
              + (100 + sync));
      pipeline.sync();
    }

    pipeline.assertEqual();
    assertThat(pipeline.log()).doesNotContain("Could not");
    assertThat(pipeline.lake().history("entries")).hasSize(1);
    assertThat(files("public/entries/data")).isLessThan(16);
    assertThat(files("public/accounts/data")).isLessThan(32);
    try (Stream<Path> metadata =
        Files.list(pipeline.lake().folder().resolve("public/entries/metadata"))) {
      assertThat(metadata.filter(file -> file.toString().endsWith(".avro"))).hasSizeLessThan(19);
    }
    assertThat(files("public/entries/metadata")).isLessThan(70);
    assertThat(files("firn_meta/checkpoint_" + pipeline.name() + "/data")).isLessThan(41);
  }

  @Test
  void switchedOffItWaitsForMaintain() {
    TransferWorkload.createAndSync(
            pipeline.settings("maintenance: {enabled: false, retain: 1ms, min-files: 2}"))
        .step(TransferWorkload.TRANSFER);
    assertThat(pipeline.lake().history("entries")).hasSize(2);

    assertThat(pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH)).isEqualTo(2);

    assertThat(pipeline.lake().history("entries"))
        .singleElement()
        .matches(snapshot -> snapshot.summary().get("total-data-files").equals("1"));
    assertThat(pipeline.engine().status().tables())
        .allMatch(
            table -> table.position().orElseThrow().equals(TransferWorkload.checkpoint(pipeline)));
    pipeline.step(TransferWorkload.TRANSFER);
  }

  @Test
  void aFailedCompactionFailsTheSyncAfterItsCheckpoint() {
    TransferWorkload.createAndSync(pipeline.settings("maintenance: {min-files: 2}"))
        .sql(TransferWorkload.TRANSFER);
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onWrite(
                (file, write) -> {
                  if (Thread.currentThread().getName().equals("firn-maintenance")) {
                    throw new UncheckedIOException(new IOException("No space left on device"));
                  }
                });

    assertThatThrownBy(lake.engine()::sync)
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContainingAll("not compacted", "No space left");

    pipeline.assertEqual();
    assertThat(TransferWorkload.confirmedPosition(pipeline))
        .isEqualTo(TransferWorkload.checkpoint(pipeline));
  }

  @Test
  void aServiceOnlyWarnsOfAFailedCompactionAndTriesAgain() {
    TransferWorkload.createAndSync(
            pipeline.settings("commit: {interval: 50ms}\nmaintenance: {retain: 1s, min-files: 2}"))
        .sql(TransferWorkload.TRANSFER);
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onWrite(
                (file, write) -> {
                  if (Thread.currentThread().getName().equals("firn-maintenance")) {
                    throw new UncheckedIOException(new IOException("No space left on device"));
                  }
                });

    try (BackgroundRun service = new BackgroundRun(lake.engine())) {
      service.await("a warning", () -> pipeline.log().contains("Could not compact public.entries"));
      pipeline.sql(TransferWorkload.TRANSFER);
      service.await("a commit", () -> TransferWorkload.hasCaughtUp(pipeline));
      lake.clearFaults();
      service.await(
          "a compaction", () -> !pipeline.lake().snapshots("entries", "compact").isEmpty());
    }
    assertThat(pipeline.log()).doesNotContain("Retrying");
    pipeline.step("SELECT");
  }

  @Test
  void aTableThatIsParkedAfterARollbackKeepsWhatWasUndone() {
    TransferWorkload.createAndSync(pipeline).step(TransferWorkload.TRANSFER);
    Table entries = pipeline.lake().table("entries");
    Snapshot undone = entries.currentSnapshot();
    entries.manageSnapshots().rollbackTo(undone.parentId()).commit();

    pipeline.settings("maintenance: {retain: 1ms}").syncExpectingParked("public.entries");
    pipeline.engine().maintain(TableMaintenance.Effort.THOROUGH);

    assertThat(
            pipeline
                .lake()
                .value("SELECT count(*) FROM entries FOR VERSION AS OF " + undone.snapshotId()))
        .isEqualTo("18");
  }

  @Test
  void copyOnWriteLeavesNoDeleteFiles() {
    TransferWorkload.createAndSync(pipeline).step(TransferWorkload.TRANSFER);
    pipeline.settings("tables: [{match: public.*, write: copy-on-write}]").step("SELECT");
    pipeline.step(TransferWorkload.TRANSFER + "DELETE FROM accounts WHERE id = 250");

    for (String table : List.of("accounts", "entries")) {
      assertThat(pipeline.lake().history(table).stream().skip(2))
          .hasSize(2)
          .allMatch(snapshot -> snapshot.summary().get("total-delete-files").equals("0"));
    }
  }

  @Test
  void aTagIsOfTheCheckpointEvenIfATableIsAheadOfIt() {
    TransferWorkload.createAndSync(pipeline).sql(TransferWorkload.TRANSFER);
    FaultyLake lake =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  if (!table.equals("accounts")) {
                    throw new UncheckedIOException(new IOException("gone"));
                  }
                  commit.run();
                });
    assertThatThrownBy(lake.engine()::sync).isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(pipeline.lake().value(TOTALS.formatted("main"))).isEqualTo("50000|9");
    pipeline
        .settings("maintenance: {retain: 1ms}")
        .engine()
        .maintain(TableMaintenance.Effort.THOROUGH);

    assertThat(pipeline.engine().tag("close").tagged())
        .containsExactly("public.accounts", "public.entries");

    pipeline.step(TransferWorkload.TRANSFER);
    assertThat(pipeline.lake().value(TOTALS.formatted("close"))).isEqualTo("50000|0");
    assertThat(pipeline.lake().value("SELECT count(*) FROM entries FOR VERSION AS OF 'close'"))
        .isEqualTo("9");
    assertThatThrownBy(() -> pipeline.engine().tag("close"))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("firn tag --drop close");
    assertThat(pipeline.engine().dropTag("close")).hasSize(2);
    pipeline.step("SELECT");
    assertThat(pipeline.lake().refs("entries")).containsExactly("main");
    assertThat(pipeline.lake().table("entries").snapshots())
        .hasSameSizeAs(pipeline.lake().table("entries").refs().keySet());
  }

  private long files(String folder) throws IOException {
    try (Stream<Path> files = Files.list(pipeline.lake().folder().resolve(folder))) {
      return files.count();
    }
  }
}

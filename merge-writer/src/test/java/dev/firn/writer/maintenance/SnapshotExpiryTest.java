package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.OtherEngine.EXPIRY_GUARD;
import static dev.firn.writer.fixtures.OtherEngine.commits;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.FeedConsumer;
import dev.firn.writer.ChangeFeedTest;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.BulkLoad;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Expiry and the removal of orphans leave exactly the files that are in use. */
class SnapshotExpiryTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);
  private static final Duration DAY = Duration.ofDays(1);
  private static final Duration NONE = Duration.ofMillis(-1);

  @AutoClose private TableFixture lake;

  @BeforeEach
  void twoFilesWhoseDeletesShareAFile(@TempDir Path folder) {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    lake.commit(SPEC, insert(1L, "a", null), insert(2L, "b", null), insert(3L, "c", null));
    lake.commit(SPEC, insert(4L, "d", null), insert(5L, "e", null));
    lake.commit(SPEC, delete(1L), delete(4L));
  }

  @Test
  void aFileOfDeletionVectorsStaysWhileOneOfThemIsInUse() {
    lake.commit(SPEC, delete(2L));

    expire(new TableMaintenance.Retention(NONE, DAY, DAY), TableMaintenance.Effort.ROUTINE);

    assertThat(commits(lake.metadata())).hasSize(1);
    lake.assertRows(row(3L, "c", null), row(5L, "e", null));
    StoredFiles.assertAllAreUsed(lake);

    compact();
    expire(new TableMaintenance.Retention(NONE, DAY, DAY), TableMaintenance.Effort.ROUTINE);
    assertThat(lake.stored("data")).hasSize(1);
    StoredFiles.assertAllAreUsed(lake);
  }

  @Test
  void aSnapshotStaysForTheRetentionAfterItWasCurrent() {
    Snapshot idle = lake.table().currentSnapshot();
    awaitClockPast(idle.timestampMillis());
    compact();
    TableMetadata table = lake.metadata();
    long now = table.currentSnapshot().timestampMillis() + DAY.toMillis();
    TableMaintenance.Retention day = new TableMaintenance.Retention(DAY, DAY, DAY);

    assertThat(commits(expiry(table, day, Set.of(), now - 1).apply().build()))
        .containsExactly(idle, table.currentSnapshot());
    assertThat(commits(expiry(table, day, Set.of(), now).apply().build()))
        .containsExactly(table.currentSnapshot());
    assertThat(commits(expiry(table, day, Set.of(idle.parentId()), now).apply().build()))
        .hasSize(3);
  }

  @Test
  void tagsAndBranchesKeepTheirRows() {
    long tagged = lake.head();
    lake.table()
        .manageSnapshots()
        .createTag("audit", tagged)
        .createBranch("work", lake.table().currentSnapshot().parentId())
        .commit();
    lake.commit(SPEC, update(2L, "b2", null));
    compact();

    expire(new TableMaintenance.Retention(NONE, DAY, NONE), TableMaintenance.Effort.THOROUGH);

    assertThat(commits(lake.metadata())).hasSize(3);
    assertThat(ChangeFeedTest.events(ChangeFeed.of(lake.table()).net().upTo(tagged)))
        .containsExactlyInAnyOrder("read 2 b null", "read 3 c null", "read 5 e null");
    StoredFiles.assertAllAreUsed(lake);
  }

  @Test
  void theMainBranchsOwnRetentionWinsOverTheTables() {
    TableMaintenance.Retention none = new TableMaintenance.Retention(NONE, DAY, DAY);
    lake.table().updateProperties().set(TableProperties.MAX_SNAPSHOT_AGE_MS, "1").commit();
    lake.table().manageSnapshots().setMinSnapshotsToKeep("main", 2).commit();
    assertThat(commits(afterADay(none))).hasSize(2);

    lake.table().manageSnapshots().setMaxSnapshotAgeMs("main", 2 * DAY.toMillis()).commit();
    assertThat(commits(afterADay(none))).hasSize(3);
  }

  @Test
  void aBranchKeepsAsMuchHistoryAsItAsksFor() {
    TableMaintenance.Retention none = new TableMaintenance.Retention(NONE, DAY, DAY);
    lake.table()
        .manageSnapshots()
        .createBranch("work", lake.head())
        .setMinSnapshotsToKeep("work", 2)
        .commit();
    long parent = lake.table().currentSnapshot().parentId();
    compact();
    expire(none, TableMaintenance.Effort.ROUTINE);

    assertThat(commits(lake.metadata())).hasSize(3);
    assertThat(ChangeFeedTest.events(ChangeFeed.of(lake.table()).net().upTo(parent))).hasSize(5);
    StoredFiles.assertAllAreUsed(lake);

    lake.table().newAppend().toBranch("work").commit();
    lake.table().newAppend().toBranch("work").commit();
    lake.table().newAppend().toBranch("work").commit();
    lake.table().manageSnapshots().setMaxSnapshotAgeMs("work", 2 * DAY.toMillis()).commit();
    assertThat(commits(afterADay(none))).hasSize(6);
    lake.table().manageSnapshots().setMaxSnapshotAgeMs("work", 1).commit();
    assertThat(commits(afterADay(none))).hasSize(3);
  }

  @Test
  void aTagGoesAtItsOwnAgeOrTheTablesButACursorStays() {
    ChangeFeed.of(lake.table()).consumer("job").acknowledge(lake.head());
    long parent = lake.table().currentSnapshot().parentId();
    lake.table()
        .manageSnapshots()
        .createTag("brief", parent)
        .setMaxRefAgeMs("brief", 1)
        .createTag("long", lake.head())
        .setMaxRefAgeMs("long", 2 * DAY.toMillis())
        .createTag("plain", lake.head())
        .commit();
    TableMaintenance.Retention none = new TableMaintenance.Retention(NONE, DAY, DAY);

    assertThat(afterADay(none).refs())
        .containsOnlyKeys("main", EXPIRY_GUARD, "firn-consumer-job", "long", "plain");
    assertThat(afterADay(none).snapshot(parent)).isNull();

    lake.table().updateProperties().set(TableProperties.MAX_REF_AGE_MS, "1").commit();
    assertThat(afterADay(none).refs())
        .containsOnlyKeys("main", EXPIRY_GUARD, "firn-consumer-job", "long");
  }

  @Test
  void aConsumerKeepsItsCommitsUntilItIsTooLate() {
    FeedConsumer job = ChangeFeed.of(lake.table()).consumer("job");
    job.acknowledge(lake.head());
    lake.commit(SPEC, insert(6L, "f", null));
    lake.commit(SPEC, delete(6L));
    compact();

    expire(new TableMaintenance.Retention(NONE, DAY, DAY), TableMaintenance.Effort.ROUTINE);
    assertThat(commits(lake.metadata())).hasSize(4);
    assertThat(ChangeFeedTest.events(job.poll().orElseThrow()))
        .containsExactly("create 6 f null", "delete 6 f null");

    expire(new TableMaintenance.Retention(NONE, NONE, DAY), TableMaintenance.Effort.ROUTINE);
    assertThat(commits(lake.metadata())).hasSize(1);
    assertThatThrownBy(job::poll)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("--consumer job --forget");
    StoredFiles.assertAllAreUsed(lake);
  }

  @Test
  void aConsumerOfAnIdleTableNeverLapses() {
    FeedConsumer job = ChangeFeed.of(lake.table()).consumer("job");
    job.acknowledge(lake.head());
    compact();

    expire(new TableMaintenance.Retention(NONE, NONE, DAY), TableMaintenance.Effort.ROUTINE);

    assertThat(ChangeFeedTest.events(job.poll().orElseThrow())).isEmpty();
  }

  @Test
  void onlyThisTablesOldOrphansOfFirnsGo() throws IOException {
    Path data = lake.stored("data").get(0).getParent();
    String own = UncommittedFiles.prefix(lake.metadata());
    Path version = Path.of(URI.create(lake.metadata().metadataFileLocation()));
    List<Path> doomed =
        List.of(
            Files.createFile(data.resolve(own + "killed.parquet")),
            Files.createFile(version.resolveSibling(own + "killed-m0.avro")),
            Files.copy(version, version.resolveSibling("00009-refused.metadata.json")));
    List<Path> spared =
        List.of(
            Files.createFile(data.resolve("trinos.parquet")),
            Files.createFile(data.resolve("firn-0badcafe-of-a-renamed-table.parquet")),
            Files.writeString(
                version.resolveSibling("00009-other.metadata.json"),
                Files.readString(version)
                    .replace(lake.metadata().uuid(), UUID.randomUUID().toString())));
    lake.table()
        .updateProperties()
        .set(TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED, "true")
        .commit();
    for (Path file : TableFixture.filesUnder(data.getParent())) {
      Files.setLastModifiedTime(file, FileTime.from(Instant.now().minus(DAY.multipliedBy(2))));
    }
    Path young = Files.createFile(data.resolve(own + "another-writers.parquet"));

    expire(new TableMaintenance.Retention(DAY, DAY, DAY), TableMaintenance.Effort.THOROUGH);

    assertThat(doomed).noneMatch(Files::exists);
    assertThat(spared).allMatch(Files::exists);
    assertThat(young).exists();
    assertThat(ChangeFeedTest.events(ChangeFeed.of(lake.table()).upTo(lake.head()))).hasSize(7);
  }

  @Test
  void theFilesOfAnOpenCommitAndOfAStagedLoadAreNoOrphans() {
    try (MergeWriter writer = lake.writer(SPEC);
        BulkLoad load = writer.newLoad();
        BulkLoad.Part part = load.newPart();
        ChangeBatch batch = TestChange.batch(writer, List.of(insert(9L, "staged", null)))) {
      part.write(batch);
      part.finish();
      writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "9", "note"));
    }
    awaitClockPast(System.currentTimeMillis());

    try (MergeWriter writer = lake.writer(SPEC)) {
      awaitClockPast(System.currentTimeMillis() + 20);
      writer.replaceWith(writer.resumeLoad());
      TableFixture.apply(writer, insert(10L, "open", null));
      writer.spill();
      awaitClockPast(System.currentTimeMillis());
      writer
          .maintenance()
          .expire(
              new TableMaintenance.Retention(NONE, NONE, NONE),
              TableMaintenance.Effort.THOROUGH,
              Set.of())
          .orElseThrow()
          .run();
      lake.commit(writer);
    }

    lake.assertRows(row(9L, "staged", null), row(10L, "open", null));
  }

  private TableMetadata afterADay(TableMaintenance.Retention retention) {
    long then = System.currentTimeMillis() + DAY.toMillis();
    return expiry(lake.metadata(), retention, Set.of(), then).apply().build();
  }

  private void compact() {
    try (MergeWriter writer = lake.writer(SPEC)) {
      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isPositive();
    }
  }

  private void expire(TableMaintenance.Retention retention, TableMaintenance.Effort effort) {
    try (MergeWriter writer = lake.writer(SPEC)) {
      writer.maintenance().expire(retention, effort, Set.of()).orElseThrow().run();
    }
  }

  private static SnapshotExpiry expiry(
      TableMetadata table, TableMaintenance.Retention retention, Set<Long> needed, long now) {
    CheckpointPins pins = new CheckpointPins(needed, List.of());
    return new SnapshotExpiry(table, retention, pins, Long.MAX_VALUE, new MetadataSize(), now);
  }

  private static void awaitClockPast(long millis) {
    while (System.currentTimeMillis() <= millis) {
      LockSupport.parkNanos(1_000_000);
    }
  }
}

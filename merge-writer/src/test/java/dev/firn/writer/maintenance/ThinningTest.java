package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.catalog.table.FormerColumns;
import dev.firn.feed.ChangeFeed;
import dev.firn.writer.ChangeFeedTest;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.OutsideChanges;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.exceptions.BadRequestException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What thinning keeps of long histories, which exist as metadata only, and what it costs. */
class ThinningTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);
  private static final long HOUR = Duration.ofHours(1).toMillis();
  private static final long START = Instant.parse("2026-03-01T00:00:00Z").toEpochMilli();
  private static final Retention DEFAULTS =
      new Retention(Duration.ofDays(3), Duration.ofDays(14), Duration.ofDays(3));
  private static final CheckpointPins NO_PINS = new CheckpointPins(Set.of(), List.of());

  /** No cut falls into a test, at whatever time of day it runs. */
  private static final SnapshotLimit TWO_SNAPSHOTS =
      new SnapshotLimit(2, 1 << 20, Duration.ofDays(365_000));

  @TempDir Path folder;

  @Test
  void threeDaysOfCommitsKeepTheNewestAndEachHoursCheckpoint() {
    TableMetadata table = history(25_000, 10_000, 700);
    table = ConsumerCursors.move(table, "slow", 3);
    table = ConsumerCursors.move(table, "publish-shop", 100);
    table =
        TableMetadata.buildFrom(table).setRef("audit", SnapshotRef.tagBuilder(7).build()).build();
    // Each hour's first checkpoint comes 25 s into it, which is after two more commits.
    List<Long> cutTimes = LongStream.range(0, 70).mapToObj(h -> START + h * HOUR + 25_000).toList();

    SnapshotExpiry expiry = expiry(table, DEFAULTS, new CheckpointPins(Set.of(5000L), cutTimes), 0);
    TableMetadata thinned = expiry.apply().build();

    assertThat(thinned.snapshots().size()).isEqualTo(900);
    assertThat(bytes(thinned)).isLessThan(1_500_000);
    assertThat(LongStream.of(3, 7, 100, 101, 150, 5000, 24_300).mapToObj(thinned::snapshot))
        .doesNotContainNull();
    assertThat(thinned.snapshot(151)).isNull();
    assertThat(thinned.ref("firn-cut-2026-03-01T05Z").snapshotId()).isEqualTo(5 * 360 + 2);
    assertThat(thinned.refs().keySet())
        .filteredOn(name -> name.startsWith("firn-cut-"))
        .hasSize(68);
    assertThat(expiry.batches()).allMatch(batch -> batch.removed().size() <= 500);
    assertThat(expiry(thinned, DEFAULTS, NO_PINS, 0).isEmpty()).isTrue();

    // The cuts go with their age, and a consumer lapses although its first change is thinned.
    SnapshotExpiry later = expiry(thinned, DEFAULTS, NO_PINS, Duration.ofDays(2).toMillis());
    assertThat(later.apply().build().refs()).doesNotContainKey("firn-cut-2026-03-01T05Z");
    assertThat(later.lapsedConsumers()).isEmpty();
    long untilLapse = Duration.ofDays(14).toMillis() - 24_996 * 10_000L + 1;
    assertThat(expiry(thinned, DEFAULTS, NO_PINS, untilLapse - 1).lapsedConsumers()).isEmpty();
    assertThat(expiry(thinned, DEFAULTS, NO_PINS, untilLapse).lapsedConsumers())
        .containsExactly("slow");
  }

  @Test
  void twoTablesAreCutAtOneRoundThatStraddlesTheHour() {
    // In each round one table commits 5 ms early, the other 5 ms late, and the checkpoint follows.
    CheckpointPins pins = new CheckpointPins(Set.of(), List.of(START + HOUR + 20));
    List<TableMetadata> tables =
        List.of(history(START - 5, 2000, 10_000, 10), history(START + 5, 2000, 10_000, 10));

    assertThat(tables).map(table -> cutOfHourOne(table, pins)).containsExactly(360L, 360L);
    assertThat(tables).map(table -> cutOfHourOne(table, NO_PINS)).containsExactly(360L, 359L);
  }

  @Test
  void anotherPipelinesLastCommitStaysUntilItIsTooOld() {
    TableMetadata shared =
        TableMetadata.buildFrom(history(2000, 10_000, 10))
            .setProperties(new CommittedPosition("", 500, 500, "").toProperties("nightly"))
            .build();

    TableMetadata thinned = expiry(shared, DEFAULTS, NO_PINS, 0).apply().build();

    assertThat(thinned.snapshot(500)).isNotNull();
    assertThat(thinned.snapshot(501)).isNull();
    assertThat(expiry(thinned, DEFAULTS, NO_PINS, 73 * HOUR).apply().build().snapshots())
        .hasSize(1);
  }

  @Test
  void longPositionsAndOldSchemasCountAgainstTheBytes() {
    List<Types.NestedField> columns = new ArrayList<>(TableFixture.NOTES.columns());
    LongStream.range(10, 210)
        .forEach(
            id ->
                columns.add(
                    Types.NestedField.optional((int) id, "a,b:" + id, Types.LongType.get())));
    TableMetadata.Builder migrated = TableMetadata.buildFrom(history(800, 10_000, 4000));
    for (int id = 210; id < 310; id++) {
      columns.set(3, Types.NestedField.optional(id, "c" + id, Types.LongType.get()));
      migrated.setCurrentSchema(new Schema(columns), id);
    }
    Retention strict = DEFAULTS.withLimit(SnapshotLimit.DEFAULT.withMetadataBytes(900_000));

    TableMetadata thinned = expiry(migrated.build(), strict, NO_PINS, 0).apply().build();

    assertThat(bytes(thinned)).isLessThan(900_000);
    assertThat(thinned.snapshots().size()).isGreaterThan(150);
    assertThat(
            FormerColumns.allSchemas(
                new BaseTable(new StaticTableOperations(thinned, null, null), "t")))
        .anyMatch(schema -> "c250".equals(schema.findColumnName(250)));
  }

  @Test
  void aCutOfAnotherPipelineIsNoRollback() {
    TableMetadata thinned = expiry(history(2000, 10_000, 10), DEFAULTS, NO_PINS, 0).apply().build();
    TableMetadata untagged =
        TableMetadata.buildFrom(thinned).removeRef("firn-cut-2026-03-01T01Z").build();

    assertThat(new CommittedPosition("", 360, 360, "").isRolledBack(untagged)).isFalse();
    assertThat(new CommittedPosition("", 361, 361, "").isRolledBack(untagged)).isFalse();
    TableMetadata rolledBack =
        TableMetadata.buildFrom(thinned).setBranchSnapshot(360, "main").build();
    assertThat(new CommittedPosition("", 2000, 2000, "").isRolledBack(rolledBack)).isTrue();
  }

  @Test
  void manifestsGoBeforeDataOnlyAfterThousandsOfCommits() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, "a", null));
      lake.commit(writer, update(1L, "b", null));
      lake.commit(writer, update(1L, "c", null));
      List<Path> data = lake.stored("data");
      long now = System.currentTimeMillis();
      thin(writer, now);
      int manifests = lake.stored("metadata").stream().filter(ThinningTest::isAvro).toList().size();
      long soon = now + RetiredSnapshots.MIN_MANIFEST_GRACE_PERIOD.toMillis();
      thin(writer, soon);
      assertThat(lake.stored("metadata")).filteredOn(ThinningTest::isAvro).hasSize(manifests);

      String entry = lake.table().properties().get(RetiredSnapshots.PROPERTY);
      String longAgo =
          entry.replaceFirst(":3$", ":" + (3 - RetiredSnapshots.MANIFEST_GRACE_COMMITS));
      lake.table().updateProperties().set(RetiredSnapshots.PROPERTY, longAgo).commit();
      try (MergeWriter restarted = lake.writer(SPEC)) {
        thin(restarted, soon);
        assertThat(lake.stored("metadata"))
            .filteredOn(ThinningTest::isAvro)
            .hasSizeLessThan(manifests);
        assertThat(lake.stored("data")).containsExactlyInAnyOrderElementsOf(data);

        thin(restarted, now + HOUR);
      }
      StoredFiles.assertAllAreUsed(lake);
      lake.assertRows(row(1L, "c", null));
    }
  }

  @Test
  void anotherEnginesExpiryInTheGracePeriodLosesNoRow() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, "a", null));
      lake.commit(writer, insert(2L, "b", null));
      long now = System.currentTimeMillis();
      thin(writer, now);
      lake.commit(writer, insert(3L, "c", null));
      OtherEngine.expire(lake.table());

      thin(writer, now + HOUR);

      StoredFiles.assertAllAreUsed(lake);
      lake.assertRows(row(1L, "a", null), row(2L, "b", null), row(3L, "c", null));
    }
  }

  @Test
  void filesThatCannotBeDeletedDoNotFailTheWriter() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, "a", null));
      lake.commit(writer, update(1L, "b", null));
      long now = System.currentTimeMillis();
      thin(writer, now);
      lake.io().refuseDeletes();
      thin(writer, now + HOUR);
      lake.commit(writer, update(1L, "c", null));

      thin(writer, now + HOUR);

      assertThat(lake.table().snapshots()).hasSize(1);
      lake.io().reset();
      thin(writer, now + 2 * HOUR);
      StoredFiles.assertAllAreUsed(lake);
      lake.assertRows(row(1L, "c", null));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDamagedListDoesNotBlockTheQueue(boolean batchIsGone) throws IOException {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, "a", null));
      lake.commit(writer, update(1L, "b", null));
      long now = System.currentTimeMillis();
      thin(writer, now);
      Path batch =
          lake.stored("metadata").stream()
              .filter(file -> file.toString().endsWith(".snapshots.gz"))
              .findAny()
              .orElseThrow();
      Files.write(Path.of(batch.toString().replace(".snapshots.gz", ".files.gz")), new byte[64]);
      if (batchIsGone) {
        Files.delete(batch);
      }

      thin(writer, now + HOUR);
      thin(writer, now + HOUR);

      assertThat(lake.table().properties()).doesNotContainKey(RetiredSnapshots.PROPERTY);
      lake.assertRows(row(1L, "b", null));
    }
  }

  @Test
  void aPurgeFindsTheFilesOfASnapshotThatHasLostAManifest() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.commit(SPEC, insert(1L, "a", null));
      List<Path> first = lake.stored("data");
      FileIO io = lake.table().io();
      String shared = lake.table().currentSnapshot().allManifests(io).get(0).path();
      lake.commit(SPEC, insert(2L, "secret", null));
      List<Path> secret = lake.stored("data").stream().filter(f -> !first.contains(f)).toList();
      OtherEngine.expire(lake.table());
      lake.copy(SPEC, List.of(row(1L, "a", null), row(2L, null, null)));
      try (MergeWriter writer = lake.writer(SPEC)) {
        thin(writer, System.currentTimeMillis());
      }
      io.deleteFile(shared);

      RetiredSnapshots.deleteAllFiles(lake.metadata(), io);

      assertThat(lake.stored("data")).doesNotContainAnyElementsOf(secret);
      lake.assertRows(row(1L, "a", null), row(2L, null, null));
    }
  }

  @Test
  void aSlowConsumerReadsOnlyTheFilesThatDifferAtTheEnds() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.copy(SPEC, LongStream.range(10, 5000).mapToObj(id -> row(id, "same", null)).toList());
      try (MergeWriter opened = lake.writer(SPEC)) {
        lake.commit(opened, insert(1L, "v0", null));
        long cursor = lake.head();
        ChangeFeed.of(lake.table()).consumer("slow").acknowledge(cursor);
        for (int version = 1; version <= 9; version++) {
          lake.commit(opened, update(1L, "v" + version, null));
          if (version % 3 == 1) {
            lake.table().manageSnapshots().createTag("t" + version, lake.head()).commit();
          }
        }
        lake.commit(opened, update(1L, "last", null));
        thin(opened, System.currentTimeMillis());
        ChangeFeed feed = ChangeFeed.of(lake.counted());
        lake.io().reset();

        assertThat(ChangeFeedTest.events(feed.between(cursor, lake.head())))
            .containsExactly(
                "update_preimage 1 v0 null",
                "update_postimage 1 v1 null",
                "update_preimage 1 v1 null",
                "update_postimage 1 last null");
        assertThat(lake.io().dataFilesOpened()).isLessThanOrEqualTo(4);
        assertThatThrownBy(() -> feed.between(lake.table().refs().get("t4").snapshotId(), cursor))
            .isInstanceOf(FirnException.BadSettings.class);
      }
    }
  }

  @Test
  void aColumnThatIsDroppedAndAddedAgainDoesNotGetTheOldValues() {
    Types.NestedField id = TableFixture.NOTES.findField("id");
    Types.NestedField body = TableFixture.NOTES.findField("body");
    TableSpec without = TableFixture.keyedByFirst(new Schema(id, body));
    TableSpec again =
        TableFixture.keyedByFirst(
            new Schema(id, body, Types.NestedField.optional(4, "title", Types.StringType.get())));
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.commit(SPEC, insert(1L, "dropped", "a"));
      long cursor = lake.head();
      ChangeFeed.of(lake.table()).consumer("slow").acknowledge(cursor);
      lake.commit(without);
      lake.commit(again, update(1L, "b", "new"));
      try (MergeWriter writer = lake.writer(again)) {
        lake.commit(writer, update(1L, "c", "new"));
        thin(writer, System.currentTimeMillis());
      }

      assertThat(ChangeFeedTest.events(ChangeFeed.of(lake.table()).between(cursor, lake.head())))
          .containsExactly("update_preimage 1 a null", "update_postimage 1 c new");
    }
  }

  @Test
  void aGapHasATagOfFirnsOwnForAsLongAsItLasts() {
    Retention few = DEFAULTS.withLimit(SnapshotLimit.of(20));
    CheckpointPins pins = new CheckpointPins(Set.of(5L), List.of());

    TableMetadata thinned = expiry(history(50, 1000, 10), few, pins, 0).apply().build();

    assertThat(thinned.snapshot(6)).isNull();
    assertThat(thinned.refs()).containsOnlyKeys("main", "firn-gap");
    assertThat(expiry(thinned, few, pins, 0).isEmpty()).isTrue();
    TableMetadata untagged = TableMetadata.buildFrom(thinned).removeRef("firn-gap").build();
    assertThat(expiry(untagged, few, pins, 0).isEmpty()).isFalse();
    TableMetadata later = expiry(thinned, few, NO_PINS, 73 * HOUR).apply().build();
    assertThat(later.refs()).containsOnlyKeys("main");
    assertThat(later.snapshots()).hasSize(1);
  }

  @Test
  void aStoppedPipelineStillFindsAnOutsideChange() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.commit(SPEC, insert(1L, "a", null));
      var properties = lake.table().updateProperties();
      CommittedPosition.read(lake.table().properties(), TableFixture.PIPELINE)
          .orElseThrow()
          .toProperties("nightly")
          .forEach(properties::set);
      properties.commit();
      lake.commit(SPEC, insert(2L, "b", null));
      OtherEngine.append(lake.table(), "", List.of(row(9L, "stray", null)));
      lake.copy(SPEC, List.of(row(2L, "b", null)));
      try (MergeWriter writer = lake.writer(SPEC)) {
        lake.commit(writer, update(2L, "c", null));
        long thinned = lake.head();
        lake.commit(writer, update(2L, "d", null));

        thin(writer, System.currentTimeMillis());

        assertThat(lake.table().snapshot(thinned)).isNull();
      }
      assertThat(OutsideChanges.existIn(lake.table(), "nightly")).isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {".snapshots.gz", ".files.gz"})
  void aFileOfTheQueueThatCanNeverBeDeletedDoesNotBlockIt(String kind) {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, "a", null));
      lake.commit(writer, update(1L, "b", null));
      long now = System.currentTimeMillis();
      thin(writer, now);
      Path batch =
          lake.stored("metadata").stream()
              .filter(file -> file.toString().endsWith(".snapshots.gz"))
              .findAny()
              .orElseThrow();
      lake.io().refuseDeletesOf(LocalFileIO.location(batch).replace(".snapshots.gz", kind));
      lake.commit(writer, update(1L, "c", null));
      thin(writer, now);

      lake.io().refuseDeletes();
      thin(writer, now + 2 * HOUR);
      thin(writer, now + 2 * HOUR);
      assertThat(lake.table().properties().get(RetiredSnapshots.PROPERTY))
          .as("while the store takes no deletes at all")
          .contains(",");
      lake.io().reset();
      thin(writer, now + 2 * HOUR);
      thin(writer, now + 2 * HOUR);

      assertThat(lake.table().properties()).doesNotContainKey(RetiredSnapshots.PROPERTY);
      assertThat(lake.stored("data")).hasSize(1);
      assertThat(lake.stored("metadata")).anyMatch(file -> file.toString().endsWith(kind));
      lake.assertRows(row(1L, "c", null));
    }
  }

  @Test
  void oneFileThatCanNeverBeDeletedDoesNotBlockTheQueue() {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, "a", null));
      lake.io().refuseDeletesOf(lake.table().currentSnapshot().manifestListLocation());
      lake.commit(writer, update(1L, "b", null));
      long now = System.currentTimeMillis();
      thin(writer, now);
      lake.commit(writer, update(1L, "c", null));
      thin(writer, now);

      thin(writer, now + 2 * HOUR);
      thin(writer, now + 2 * HOUR);

      assertThat(lake.table().properties()).doesNotContainKey(RetiredSnapshots.PROPERTY);
      assertThat(lake.stored("metadata"))
          .filteredOn(file -> file.getFileName().toString().contains("snap-"))
          .hasSize(2);
      lake.assertRows(row(1L, "c", null));
    }
  }

  @Test
  void aCatalogThatRefusesToRemoveSchemasStillLosesSnapshots() {
    Schema narrow = TableFixture.NOTES.select("id", "body");
    TableSpec spec = TableFixture.keyedByFirst(narrow);
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3)) {
      lake.commit(SPEC, insert(1L, "a", null));
      try (MergeWriter writer = lake.writer(spec)) {
        lake.commit(writer, insert(2L, "b"));
        lake.cue(
            commit -> {
              throw new BadRequestException("Unknown action remove-schemas");
            });

        writer
            .maintenance()
            .expire(
                DEFAULTS.withLimit(TWO_SNAPSHOTS.withMetadataBytes(100)), Effort.ROUTINE, Set.of());
      }
      assertThat(lake.table().snapshots()).hasSize(1);
      assertThat(lake.table().schemas()).hasSize(2);
    }
  }

  private static void thin(MergeWriter writer, long now) {
    writer
        .maintenance()
        .expire(DEFAULTS.withLimit(TWO_SNAPSHOTS), Effort.ROUTINE, NO_PINS, now)
        .ifPresent(Runnable::run);
  }

  private static long cutOfHourOne(TableMetadata table, CheckpointPins pins) {
    TableMetadata thinned = expiry(table, DEFAULTS, pins, 0).apply().build();
    return thinned.ref("firn-cut-2026-03-01T01Z").snapshotId();
  }

  private static boolean isAvro(Path file) {
    return file.toString().endsWith(".avro");
  }

  private static SnapshotExpiry expiry(
      TableMetadata table, Retention retention, CheckpointPins pins, long afterLastCommit) {
    Snapshot last = table.currentSnapshot();
    return new SnapshotExpiry(
        table,
        retention,
        pins,
        last.sequenceNumber(),
        new MetadataSize(),
        last.timestampMillis() + afterLastCommit);
  }

  private static int bytes(TableMetadata table) {
    return TableMetadataParser.toJson(table).getBytes(UTF_8).length;
  }

  private static TableMetadata history(int commits, long interval, int positionLength) {
    return history(START, commits, interval, positionLength);
  }

  /** A table whose snapshot N has the sequence number N, and was made N intervals after a start. */
  private static TableMetadata history(long start, int commits, long interval, int positionLength) {
    TableMetadata empty =
        TableMetadata.newTableMetadata(
            TableFixture.NOTES, PartitionSpec.unpartitioned(), "file:/t", Map.of());
    String position = "p".repeat(positionLength);
    List<String> snapshots = new ArrayList<>();
    List<String> log = new ArrayList<>();
    for (long id = 1; id <= commits; id++) {
      String head = "{\"snapshot-id\":" + id + ",\"timestamp-ms\":" + (start + id * interval);
      log.add(head + "}");
      snapshots.add(
          head
              + ",\"sequence-number\":%1$d,\"parent-snapshot-id\":%2$d,\"schema-id\":0,\"manifest-list\":\"file:/t/%1$d.avro\",\"summary\":{\"operation\":\"overwrite\",\"firn.position\":\"%3$s\"}}"
                  .formatted(id, id - 1, position));
    }
    return TableMetadataParser.fromJson(
        TableMetadataParser.toJson(empty)
            .replace("\"last-sequence-number\":0", "\"last-sequence-number\":" + commits)
            .replace("\"current-snapshot-id\":-1", "\"current-snapshot-id\":" + commits)
            .replace("\"refs\":{},", "")
            .replace("\"snapshots\":[]", "\"snapshots\":[" + String.join(",", snapshots) + "]")
            .replace("\"snapshot-log\":[]", "\"snapshot-log\":[" + String.join(",", log) + "]"));
  }
}

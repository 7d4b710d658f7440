package dev.firn.writer;

import static dev.firn.writer.fixtures.TestChange.before;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static dev.firn.writer.spec.TableSpec.Versioning.BRANCH;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.feed.ChangeFeed;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableSpec;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class VersioningTest {
  private static final Duration DAY = Duration.ofDays(1);
  private static final Schema STOCK = stock(Types.LongType.get());
  private static final TableSpec PLAIN = TableFixture.keyedByFirst(STOCK);
  private static final TableSpec SPEC = TableFixture.versioned(PLAIN, 2, DAY);

  @TempDir Path folder;
  private TableFixture lake;

  @AfterEach
  void nothingIsLeftBehind() {
    try (TableFixture closing = lake) {
      assertThat(closing.orphans()).isEmpty();
    }
  }

  static IntStream seeds() {
    return IntStream.rangeClosed(1, Integer.getInteger("firn.histories", 4));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void aDatabasesChangesInAnyOrderAndNumberEndAsItDid(int seed) {
    Random random = new Random(seed);
    Map<Long, List<Object>> database = new HashMap<>();
    List<List<TestChange>> events = new ArrayList<>();
    for (long version = 0; version < 400; version++) {
      long key = random.nextInt(40);
      long other = random.nextInt(40);
      List<Object> old = database.remove(key);
      if (old != null && random.nextInt(3) == 0) {
        events.add(List.of(delete(old.toArray())));
      } else if (old != null && !database.containsKey(other)) {
        database.put(other, row(other, version, old.get(2)));
        events.add(List.of(before(old.toArray()), update(database.get(other).toArray())));
      } else {
        database.put(key, row(key, version, "note " + version));
        events.add(List.of(update(database.get(key).toArray())));
      }
    }
    events.addAll(events.stream().filter(event -> random.nextBoolean()).toList());
    Collections.shuffle(events, random);
    lake = new TableFixture(folder, STOCK, 2 + seed % 2);
    for (int from = 0; from < events.size(); from += 100) {
      lake.commit(SPEC, flat(events.subList(from, Math.min(events.size(), from + 100))));
      lake.deleteCache();
      OtherEngine.compact(lake.table());
    }
    lake.assertHolds(List.copyOf(database.values()));

    long settled = lake.head();
    lake.commit(SPEC, flat(events));
    List<List<Object>> changes = new ArrayList<>();
    ChangeFeed.of(lake.table()).between(settled, lake.head()).forEachRow(changes::add);
    assertThat(changes).isEmpty();
  }

  static Stream<Arguments> olderAndNewer() {
    OffsetDateTime epoch = OffsetDateTime.parse("1970-01-01T00:00Z");
    return Stream.of(
        Arguments.of(Types.IntegerType.get(), -1, 1),
        Arguments.of(Types.DecimalType.of(30, 2), new BigDecimal("9.99"), new BigDecimal("10.00")),
        Arguments.of(Types.TimestampType.withZone(), epoch.minusNanos(1000), epoch),
        Arguments.of(Types.StringType.get(), "\uFFFD", "\uD83D\uDE00"),
        Arguments.of(Types.LongType.get(), null, Long.MIN_VALUE));
  }

  @ParameterizedTest
  @MethodSource("olderAndNewer")
  void everyTypeOrders(Type type, Object older, Object newer) {
    lake = new TableFixture(folder, stock(type), 3);
    TableSpec spec = TableFixture.versioned(TableFixture.keyedByFirst(stock(type)), 2, DAY);
    lake.commit(spec, insert(1L, newer, "new"), delete(2L, newer), insert(3L, older, "old"));
    lake.commit(spec, insert(1L, older, "old"), insert(2L, older, "old"), insert(3L, newer, "new"));
    lake.assertRows(row(1L, newer, "new"), row(3L, newer, "new"));
    assertThat(lake.table().currentSnapshot().summary()).containsEntry("firn.late-changes", "2");
  }

  @Test
  void ofOneVersionTheLaterUpsertCountsButADeleteBeatsAll() {
    lake = new TableFixture(folder, STOCK, 3);
    lake.commit(SPEC, insert(1L, 5L, "first"), insert(2L, 5L, "a"), delete(2L), delete(3L, 5L));
    lake.commit(SPEC, update(1L, 5L, "second"), insert(2L, 5L, "a"), insert(3L, 5L, "b"));
    lake.assertRows(row(1L, 5L, "second"));
  }

  @Test
  void aDeleteIsForgottenWithItsFilesAfterTheWindow() {
    lake = new TableFixture(folder, STOCK, 3);
    lake.commit(SPEC, delete(1L, 5L));
    long written = System.currentTimeMillis();
    while (System.currentTimeMillis() < written + 2) {
      Thread.onSpinWait();
    }
    lake.commit(TableFixture.versioned(PLAIN, 2, Duration.ofMillis(1)), insert(1L, 1L, "again"));
    lake.assertRows(row(1L, 1L, "again"));
    assertThat(lake.table().refs()).containsOnlyKeys("main");
  }

  @Test
  void aWriterWithoutVersionsKeepsTheDeletesUntilTheirColumnGoes() {
    lake = new TableFixture(folder, STOCK, 3);
    lake.commit(SPEC, delete(1L, 5L));
    lake.commit(PLAIN, insert(2L, 1L, "kept"));
    lake.commit(SPEC, insert(1L, 1L, "late"));
    lake.assertRows(row(2L, 1L, "kept"));

    // A key that becomes masked is a new column.
    Schema masked =
        new Schema(
            optional(4, "id", Types.StringType.get()), STOCK.findField(2), STOCK.findField(3));
    lake.commit(new TableSpec(masked, List.of(), List.of(), Set.of(), Map.of()));
    assertThat(lake.table().refs()).containsOnlyKeys("main");
    assertThat(lake.stored("data")).noneMatch(file -> file.toString().contains("-deleted-"));
  }

  /** A REST catalog gets that snapshot before the rest of its commit. */
  @Test
  void theSnapshotOfDeletedKeysNamesNothingThatItsCommitAdds() {
    lake = new TableFixture(folder, STOCK, 3);
    lake.commit(SPEC, insert(1L, 1L, "first"));
    Table before = lake.table();
    int schemaId = before.schema().schemaId();
    int specId = before.spec().specId();
    List<Types.NestedField> columns = new ArrayList<>(STOCK.columns());
    columns.add(optional(4, "shop", Types.StringType.get()));
    TableSpec wider =
        new TableSpec(
            new Schema(columns),
            List.of(1),
            List.of(new TableSpec.Partitioning(4, Transforms.identity())),
            Set.of(),
            Map.of());
    TableSpec spec = TableFixture.versioned(wider, 2, DAY);

    lake.commit(spec, delete(2L, 5L));

    Table table = lake.table();
    assertThat(table.spec().specId()).isNotEqualTo(specId);
    assertThat(table.snapshot(BRANCH).schemaId()).isEqualTo(schemaId);
    assertThat(table.snapshot(BRANCH).allManifests(table.io()))
        .allMatch(manifest -> manifest.partitionSpecId() == specId);
    lake.commit(spec, insert(2L, 1L, "late", "a"));
    lake.assertRows(row(1L, 1L, "first", null));
  }

  @Test
  void aCommitThatIsRefusedOrLostRemembersAllOrNothing() {
    lake = new TableFixture(folder, STOCK, 3);
    lake.commit(SPEC, insert(1L, 1L, "a"), insert(2L, 1L, "b"), delete(9L, 1L));
    lake.cue(
        commit -> {
          OtherEngine.compact(lake.table());
          commit.run();
        });
    lake.cue(
        commit -> {
          commit.run();
          throw new IllegalStateException("The reply was lost");
        });
    lake.commit(SPEC, delete(1L, 2L));
    try (MergeWriter abandoned = lake.writer(SPEC)) {
      TableFixture.apply(abandoned, delete(3L, 9L));
      abandoned.prepare();
    }
    lake.commit(SPEC, insert(1L, 2L, "late"), insert(9L, 1L, "late"), insert(3L, 1L, "c"));
    lake.assertRows(row(2L, 1L, "b"), row(3L, 1L, "c"));
  }

  @Test
  @Tag("slow")
  void manyDeletesStayInFewFilesAndNewKeysSoonReadLittleOfThem() {
    lake = new TableFixture(folder, STOCK, 3);
    Random random = new Random(1);
    long[] keys = random.longs(60_000).toArray();
    try (MergeWriter writer = lake.writer(SPEC)) {
      for (int from = 0; from < keys.length; from += 3000) {
        lake.commit(
            writer,
            Arrays.stream(keys, from, from + 3000)
                .mapToObj(key -> delete(key, 1L))
                .toArray(TestChange[]::new));
      }
      List<DataFile> files =
          TableFiles.onBranch(lake.metadata(), TableSpec.Versioning.BRANCH, lake.io());
      // Twice the logarithm, since the window may have entered its next eighth.
      assertThat(files).hasSizeLessThan(9);
      assertThat(files.stream().mapToLong(DataFile::recordCount).sum()).isEqualTo(keys.length);
      assertThat(lake.table().snapshots()).hasSize(20 + 1);
      assertThat(lake.table().snapshot(BRANCH).parentId()).isNull();

      for (int round = 0; round < 3; round++) {
        lake.io().reset();
        lake.commit(
            writer,
            random.longs(500).mapToObj(key -> insert(key, 0L, "")).toArray(TestChange[]::new));
      }
      assertThat(lake.io().dataBytesRead())
          .isLessThan(files.stream().mapToLong(DataFile::fileSizeInBytes).sum() / 4);
      lake.commit(
          writer,
          Arrays.stream(keys).mapToObj(key -> insert(key, 1L, "late")).toArray(TestChange[]::new));
    }
    assertThat(lake.rows(Expressions.alwaysTrue()))
        .hasSize(1500)
        .allMatch(row -> row.get(2).equals(""));
  }

  private static TestChange[] flat(List<List<TestChange>> events) {
    return events.stream().flatMap(List::stream).toArray(TestChange[]::new);
  }

  private static Schema stock(Type version) {
    return new Schema(
        required(1, "id", Types.LongType.get()),
        optional(2, "version", version),
        optional(3, "note", Types.StringType.get()));
  }

  @Test
  void aCleanUpThatLaterCommitsOvertakeSparesTheDeletesAndStillWorks() {
    lake = new TableFixture(folder, STOCK, 3);
    try (MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, insert(1L, 1L, "a"), delete(8L, 1L));
      Path expired =
          lake.stored("data").stream()
              .filter(file -> !file.toString().contains("-deleted-"))
              .findAny()
              .orElseThrow();
      lake.commit(writer, delete(1L, 1L));
      Runnable cleanUp =
          writer
              .maintenance()
              .expire(
                  new TableMaintenance.Retention(Duration.ZERO, DAY, Duration.ZERO),
                  TableMaintenance.Effort.THOROUGH,
                  Set.of())
              .orElseThrow();
      lake.commit(writer, delete(9L, 1L));
      cleanUp.run();
      assertThat(expired).doesNotExist();
    }
    lake.commit(SPEC, insert(1L, 1L, "late"), insert(8L, 1L, "late"), insert(9L, 1L, "late"));
    lake.assertRows();
  }
}

package dev.firn.writer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RandomChanges;
import dev.firn.writer.fixtures.RandomChanges.Key;
import dev.firn.writer.fixtures.RandomChanges.Spread;
import dev.firn.writer.fixtures.RecordIndexes;
import dev.firn.writer.fixtures.RecordIndexes.Damage;
import dev.firn.writer.fixtures.SplitFeed;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TableModel;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.MergeRule;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Seeded histories against {@link TableModel}. For more of them, set {@code -Dfirn.histories}. */
class RandomHistoryTest {
  private static final int COMMITS = 5;
  private static final String MIN_INDEXED_FILES = "firn.record-index.min-files";
  private static final List<Set<MergeRule>> RULES =
      List.of(
          Set.of(),
          Set.of(MergeRule.SOFT_DELETES),
          Set.of(),
          Set.of(MergeRule.NULL_KEEPS_VALUE),
          Set.of(MergeRule.SOFT_DELETES, MergeRule.NULL_KEEPS_VALUE));

  /** What happens to the key index between commits. */
  enum Index {
    KEPT,
    REOPENED,
    STALE,
    DELETED
  }

  @TempDir Path folder;
  private Random random;
  private TableFixture lake;
  private TableSpec spec;
  private TableModel model;
  private RandomChanges changes;
  private MergeWriter writer;
  private Compaction compaction;

  static Stream<Arguments> histories() {
    return IntStream.range(0, Integer.getInteger("firn.histories", 36))
        .mapToObj(
            seed -> {
              Key key = Key.values()[seed % 6];
              return Arguments.of(
                  seed,
                  2 + seed / 6 % 2,
                  key,
                  Spread.values()[(seed + seed / 12) % 4],
                  key == Key.NONE ? Set.of() : RULES.get(seed % 5),
                  Index.values()[(seed + seed / 4) % 4]);
            });
  }

  /**
   * Half of the keyed ones again, with patches and missing rows, and most of them with versions.
   */
  static Stream<Arguments> historiesOfEvents() {
    return histories()
        .map(Arguments::get)
        .filter(values -> values[2] != Key.NONE && (int) values[0] % 2 == (int) values[0] / 6 % 2)
        .map(
            values -> {
              Set<MergeRule> rules = EnumSet.of(MergeRule.MISSING_ROWS);
              rules.addAll(RULES.get((int) values[0] % 5));
              values[4] = rules;
              return Arguments.of(values);
            });
  }

  /** These tables have three partitions, which are to be enough for a record index. */
  @BeforeAll
  static void indexSmallTables() {
    System.setProperty(MIN_INDEXED_FILES, "2");
  }

  @AfterAll
  static void restoreLimit() {
    System.clearProperty(MIN_INDEXED_FILES);
  }

  @ParameterizedTest(name = "seed {0}: v{1}, key {2}, {3}, {4}, index {5}")
  @MethodSource({"histories", "historiesOfEvents"})
  void tableEqualsTheModelAfterEveryCommit(
      int seed, int version, Key key, Spread spread, Set<MergeRule> rules, Index index) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    spec = RandomChanges.shape(key, spread, rules, random.nextBoolean() ? 400 : 1 << 20);
    if (seed % 7 == 3) {
      spec = TableFixture.with(spec, TableSpec.COPY_ON_WRITE, "true");
    }
    boolean events = rules.contains(MergeRule.MISSING_ROWS);
    if (events && seed % 8 != 7) {
      spec = TableFixture.versioned(spec, RandomChanges.VERSION_ID, Duration.ofDays(1));
    }
    model = new TableModel(spec);
    changes = new RandomChanges(random, key, events);
    lake = new TableFixture(folder, new Schema(spec.schema().columns().get(0)), version);
    long bufferBytes = List.of(1L, 15_000L, TableFixture.ROOMY).get(random.nextInt(3));
    writer = lake.writer(spec, bufferBytes);
    for (int commit = 0; commit < COMMITS; commit++) {
      Snapshot start = lake.table().currentSnapshot();
      List<List<Object>> before = model.liveRows();
      if (random.nextInt(6) == 0) {
        abandonSomeWork();
        writer = lake.writer(spec, bufferBytes);
      }
      if (random.nextBoolean()) {
        startCompaction();
      }
      work();
      if (random.nextInt(4) == 0) {
        writer.prepare();
        sometimesCompact(2);
      }
      commitAndCheck(Integer.toString(commit));
      finishCompaction();
      checkFeed(start, before);
      sometimesCompact(6);
      if (spread == Spread.IDENTITY || spread == Spread.DAY) {
        indexAndSometimesLoseIt();
      }
      if (index != Index.KEPT) {
        writer.close();
        if (index == Index.DELETED) {
          lake.deleteCache();
        } else if (index == Index.STALE) {
          lake.switchMachine();
        }
        writer = lake.writer(spec, bufferBytes);
      }
    }
  }

  @AfterEach
  void nothingIsLeftBehind() {
    try (TableFixture closing = lake) {
      writer.close();
      assertThat(closing.orphans()).isEmpty();
    }
  }

  private void commitAndCheck(String position) {
    writer.commit(new CommitInfo(CommitInfo.Kind.CHANGES, position, ""));
    assertThat(lake.table().currentSnapshot().summary())
        .containsEntry(CommittedPosition.PIPELINE, TableFixture.PIPELINE)
        .containsEntry(CommittedPosition.POSITION, position)
        .containsEntry(CommittedPosition.KIND, "changes");
    lake.assertHolds(model.rows());
  }

  private void indexAndSometimesLoseIt() {
    RecordIndexes.maintain(writer);
    sometimesCompact(8);
    for (Path file : RecordIndexes.storedFiles(lake)) {
      if (random.nextInt(3) == 0) {
        Damage.values()[random.nextInt(Damage.values().length)].applyTo(file);
      }
    }
  }

  private void startCompaction() {
    compaction =
        writer.maintenance().nextCompaction(TableFixture.THOROUGH, Long.MAX_VALUE).orElse(null);
    if (compaction != null) {
      compaction.run();
    }
  }

  private void finishCompaction() {
    try (Compaction finished = compaction) {
      compaction = null;
      if (finished != null) {
        writer.maintenance().commit(finished);
        lake.assertHolds(model.rows());
      }
    }
  }

  /** Unless the other engine has expired the start. */
  private void checkFeed(Snapshot start, List<List<Object>> before) {
    Table table = lake.table();
    if (start != null && table.snapshot(start.snapshotId()) != null) {
      Changes feed =
          ChangeFeed.of(table).between(start.snapshotId(), table.currentSnapshot().snapshotId());
      TableFixture.assertSameRows("the feed", TableFixture.replay(before, feed), model.liveRows());
      SplitFeed.assertSameAsWhole(ChangeFeed.of(table), feed, new Random(before.size()));
    }
  }

  private void abandonSomeWork() {
    Runnable undo = model.undo();
    work();
    if (random.nextBoolean()) {
      writer.prepare();
    }
    writer.close();
    undo.run();
  }

  private void work() {
    for (int steps = 1 + random.nextInt(4); steps > 0; steps--) {
      switch (random.nextInt(24)) {
        case 0 -> {
          writer.truncate();
          model.truncate();
        }
        case 1, 2 -> load();
        case 3, 4 -> deleteRowsWithoutAmount();
        default -> applyBatch();
      }
      sometimesCompact(12);
    }
  }

  private void applyBatch() {
    List<TestChange> batch = new ArrayList<>();
    for (int count = 1 + random.nextInt(40); count > 0; count--) {
      List<TestChange> next = changes.next(model.liveRows());
      model.apply(next);
      batch.addAll(next);
    }
    writer.apply(TestChange.batch(writer, batch));
  }

  private void load() {
    List<List<Object>> rows = changes.wholeTable();
    TableFixture.load(writer, rows, 1 + random.nextInt(20));
    model.reset(List.of());
    rows.forEach(values -> model.apply(new TestChange(Operation.INSERT, values)));
  }

  private void deleteRowsWithoutAmount() {
    int amount = spec.schema().columns().indexOf(spec.schema().findField("amount"));
    writer.deleteWhere(List.of(RandomChanges.AMOUNT_ID), vectors -> vectors.get(0)::isNull);
    model.deleteWhere(
        values ->
            (values.get(amount) instanceof TestChange.Rescued rescued
                    ? rescued.standIn()
                    : values.get(amount))
                == null);
  }

  private void sometimesCompact(int oneIn) {
    if (random.nextInt(oneIn) == 0) {
      OtherEngine.compact(lake.table());
    }
  }
}

package dev.firn.writer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.feed.ChangeFeed;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RandomChanges;
import dev.firn.writer.fixtures.RandomChanges.Key;
import dev.firn.writer.fixtures.RandomChanges.Spread;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TableModel;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.MergeRule;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.PropertyUtil;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded histories in which a source changes unseen and is copied again, against {@link
 * TableModel}. For more of them, set {@code -Dfirn.histories}.
 */
class RecopyHistoryTest {
  private static final int COPIES = 3;

  @TempDir Path folder;
  private Random random;
  private TableFixture lake;
  private TableSpec spec;
  private TableModel source;
  private TableModel model;
  private RandomChanges changes;
  private MergeWriter writer;
  private boolean soft;
  private int position;

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("firn.histories", 12));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void aNewCopyAddsOnlyTheRowsThatDiffer(int seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    Key key = seed % 3 == 0 ? Key.NONE : Key.values()[seed % 5];
    Spread spread = Spread.values()[seed / 2 % 4];
    soft = key != Key.NONE && seed % 4 == 1;
    boolean versions = key != Key.NONE && seed % 7 == 2;
    boolean copyOnWrite = seed % 7 == 3;
    spec = spec(key, spread, versions, soft);
    spec = copyOnWrite ? TableFixture.with(spec, TableSpec.COPY_ON_WRITE, "true") : spec;
    source = new TableModel(spec(key, spread, versions, false));
    model = new TableModel(spec);
    changes = new RandomChanges(random, key, versions);
    lake = new TableFixture(folder, new Schema(spec.schema().columns().get(0)), 2 + seed % 2);
    long bufferBytes = random.nextBoolean() ? 1 : TableFixture.ROOMY;
    writer = lake.writer(spec, bufferBytes);
    source.reset(changes.wholeTable());
    copy();
    commit(CommitInfo.Kind.COPY);

    for (int round = 0; round < COPIES; round++) {
      // These changes also find out whether the key index knows where the kept rows are.
      stream(1 + random.nextInt(12));
      commit(CommitInfo.Kind.CHANGES);
      if (random.nextBoolean()) {
        writer.close();
        writer = lake.writer(spec, bufferBytes);
      }
      List<List<Object>> before = model.rows();
      List<List<Object>> liveBefore = model.liveRows();
      long start = lake.head();
      for (int lost = random.nextInt(8); lost > 0; lost--) {
        source.apply(changes.next(source.liveRows()));
      }

      writer.keepUnchangedRows(() -> {});
      copy();
      stream(random.nextInt(2) * random.nextInt(6));
      if (random.nextInt(3) == 0) {
        writer.prepare();
        OtherEngine.compact(lake.table());
        start = lake.head();
      }
      commit(CommitInfo.Kind.COPY);

      Table table = lake.table();
      TableFixture.assertSameRows(
          "the feed",
          TableFixture.replay(liveBefore, ChangeFeed.of(table).between(start, lake.head())),
          model.liveRows());
      List<List<Object>> differing = new ArrayList<>(model.rows());
      before.forEach(differing::remove);
      if (!copyOnWrite && 2 * differing.size() < model.liveRows().size()) {
        assertThat(
                PropertyUtil.propertyAsInt(
                    table.currentSnapshot().summary(), SnapshotSummary.ADDED_RECORDS_PROP, 0))
            .as("rows written for %s", differing)
            .isEqualTo(differing.size());
      }
    }
    stream(20);
    commit(CommitInfo.Kind.CHANGES);
  }

  @AfterEach
  void nothingIsLeftBehind() {
    try (TableFixture closing = lake) {
      writer.close();
      assertThat(closing.orphans()).isEmpty();
    }
  }

  private static TableSpec spec(Key key, Spread spread, boolean versions, boolean soft) {
    Set<MergeRule> rules = EnumSet.noneOf(MergeRule.class);
    if (versions) {
      rules.add(MergeRule.MISSING_ROWS);
    }
    if (soft) {
      rules.add(MergeRule.SOFT_DELETES);
    }
    TableSpec spec = RandomChanges.shape(key, spread, rules, 400);
    return versions
        ? TableFixture.versioned(spec, RandomChanges.VERSION_ID, Duration.ofDays(1))
        : spec;
  }

  /** In one of the engine's three ways: a load, a replay, or a merge over softly deleted rows. */
  private void copy() {
    List<List<Object>> rows = new ArrayList<>(source.rows());
    Collections.shuffle(rows, random);
    List<TestChange> inserts =
        rows.stream().map(row -> new TestChange(Operation.INSERT, row)).toList();
    if (soft || random.nextInt(3) == 0) {
      writer.truncate();
      writer.apply(TestChange.batch(writer, inserts));
    } else {
      TableFixture.load(writer, rows, rows.size());
    }
    model.truncate();
    inserts.forEach(model::apply);
    source.reset(rows);
  }

  private void stream(int count) {
    List<TestChange> batch = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      List<TestChange> next = changes.next(source.liveRows());
      source.apply(next);
      model.apply(next);
      batch.addAll(next);
    }
    writer.apply(TestChange.batch(writer, batch));
  }

  private void commit(CommitInfo.Kind kind) {
    writer.commit(new CommitInfo(kind, Integer.toString(++position), ""));
    lake.assertHolds(model.rows());
  }
}

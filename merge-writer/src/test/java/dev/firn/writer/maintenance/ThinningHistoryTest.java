package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.OtherEngine.commits;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import dev.firn.feed.TableRows;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded histories with thinning, against a model of every snapshot's rows: consumers, tags, time
 * travel and running queries all get what the model says, and in the end no file is left over. For
 * more histories, set {@code -Dfirn.histories}.
 */
class ThinningHistoryTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);
  private static final int COMMITS = 36;
  private static final int MAX_SNAPSHOTS = 12;
  private static final long GRACE = RetiredSnapshots.GRACE_PERIOD.toMillis();
  private static final Duration LONG = Duration.ofDays(100);

  /** A reader that has loaded the table, and may go on until a time on the expiry's clock. */
  private record Query(Table table, long snapshotId, long deadline) {}

  @TempDir Path folder;

  @AutoClose private TableFixture lake;
  private Random random;
  private MergeWriter writer;
  private Retention retention;
  private boolean removesOrphans;

  /** How far the expiry's clock is ahead of the real one. */
  private long skew;

  private final Map<Long, List<Object>> rows = new TreeMap<>();
  private final Map<Long, List<List<Object>>> rowsAt = new HashMap<>();
  private final NavigableMap<Long, Set<Long>> madeCurrentAt = new TreeMap<>();
  private final Map<String, Long> tags = new HashMap<>();
  private final Map<String, List<List<Object>>> consumed = new HashMap<>();
  private final Map<String, Long> unacknowledged = new HashMap<>();
  private final List<Query> queries = new ArrayList<>();

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("firn.histories", 3));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void everyReaderGetsWhatTheModelHas(int seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    lake = new TableFixture(folder, TableFixture.NOTES, 3 - seed / 2 % 2);
    removesOrphans = seed % 2 == 1;
    retention =
        new Retention(LONG, LONG, removesOrphans ? Duration.ZERO : LONG.multipliedBy(100))
            .withLimit(new SnapshotLimit(MAX_SNAPSHOTS, 1 << 20, Duration.ofMillis(400)));
    writer = lake.writer(SPEC);
    try {
      commit();
      consume("never");
      consume("never");
      for (int commit = 0; commit < COMMITS; commit++) {
        commit();
        act();
        if (writer.maintenance().isAtLimit(retention.limit()) || random.nextInt(8) == 0) {
          expire(random.nextInt(4) > 0);
          check();
        }
      }
      assertThat(commits(lake.metadata())).hasSizeLessThan(2 * MAX_SNAPSHOTS);
      List.copyOf(consumed.keySet()).forEach(this::catchUp);
      skew += GRACE;
      expire(true);
      skew += GRACE;
      expire(true);
      expire(true);
      check();
      assertNoFileIsLeftOver();

      skew += LONG.toMillis();
      expire(true);
      check();
      // The last commit of the writer stays, also behind a rewrite by another engine.
      assertThat(commits(lake.metadata())).hasSizeLessThanOrEqualTo(tags.size() + 2);
      assertNoFileIsLeftOver();
    } finally {
      writer.close();
    }
  }

  private void commit() {
    List<TestChange> changes = new ArrayList<>();
    for (int left = 1 + random.nextInt(4); left > 0; left--) {
      long key = random.nextInt(12);
      if (random.nextInt(3) == 0 && rows.remove(key) != null) {
        changes.add(delete(key));
      } else {
        List<Object> values = row(key, "v" + random.nextInt(3), null);
        boolean known = rows.put(key, values) != null;
        changes.add(
            new TestChange(
                known ? ChangeBatch.Operation.UPDATE : ChangeBatch.Operation.INSERT, values));
      }
    }
    lake.commit(writer, changes.toArray(TestChange[]::new));
    note();
  }

  private void act() {
    switch (random.nextInt(16)) {
      case 0, 1, 2 -> lake.compact(writer, TableFixture.THOROUGH);
      case 3 -> {
        if (!rows.isEmpty()) {
          OtherEngine.rewrite(lake.table());
        }
      }
      case 4, 5, 6 -> consume("job" + random.nextInt(2));
      case 7, 8 -> toggleTag("tag" + random.nextInt(2));
      case 9, 10 -> {
        writer.close();
        lake.deleteCache();
        writer = lake.writer(SPEC);
      }
      case 11, 12 -> skew += GRACE * 2 / 3;
      default -> {}
    }
    note();
    Table table = lake.table();
    List<Snapshot> kept = ThinnedHistory.of(table).ancestors(table.currentSnapshot());
    queries.add(
        new Query(table, kept.get(random.nextInt(kept.size())).snapshotId(), now() + GRACE));
  }

  /** Records the snapshots since the last call, which all have the model's present rows. */
  private void note() {
    for (Snapshot snapshot : commits(lake.metadata())) {
      if (rowsAt.putIfAbsent(snapshot.snapshotId(), List.copyOf(rows.values())) == null) {
        madeCurrentAt
            .computeIfAbsent(snapshot.timestampMillis(), unused -> new HashSet<>())
            .add(snapshot.snapshotId());
      }
    }
  }

  private void toggleTag(String name) {
    if (tags.remove(name) != null) {
      lake.table().manageSnapshots().removeTag(name).commit();
    } else {
      tags.put(name, lake.head());
      lake.table().manageSnapshots().createTag(name, lake.head()).commit();
    }
  }

  /** One turn reads the changes, and the next acknowledges them, however much later that is. */
  private void consume(String name) {
    ChangeFeed feed = ChangeFeed.of(lake.table());
    FeedConsumer consumer = (random.nextBoolean() ? feed : feed.net()).consumer(name);
    Long read = unacknowledged.remove(name);
    if (read != null) {
      consumer.acknowledge(read);
      return;
    }
    Changes changes = consumer.poll().orElse(null);
    if (changes != null) {
      consumed.put(name, TableFixture.replay(consumed.getOrDefault(name, List.of()), changes));
      TableFixture.assertSameRows(name, consumed.get(name), rowsAt.get(changes.snapshotId()));
      unacknowledged.put(name, changes.snapshotId());
    }
  }

  private void catchUp(String name) {
    for (int turn = 0; turn < 3; turn++) {
      consume(name);
    }
    TableFixture.assertSameRows(name, consumed.get(name), List.copyOf(rows.values()));
  }

  /** A process that is killed after the commit deletes nothing. */
  private void expire(boolean deletesFiles) {
    AtomicBoolean refuses = new AtomicBoolean(random.nextInt(4) == 0);
    lake.cue(
        commit -> {
          if (refuses.get()) {
            throw new CommitFailedException("refused");
          }
          commit.run();
        });
    Effort effort = removesOrphans ? Effort.THOROUGH : Effort.ROUTINE;
    writer
        .maintenance()
        .expire(retention, effort, new CheckpointPins(Set.of(), List.of()), now())
        .filter(deletion -> deletesFiles)
        .ifPresent(Runnable::run);
    refuses.set(false);
  }

  private void check() {
    Table table = lake.table();
    tags.forEach((name, id) -> assertThat(table.refs().get(name).snapshotId()).isEqualTo(id));
    List<Snapshot> kept = ThinnedHistory.of(table).ancestors(table.currentSnapshot());
    assertThat(kept).containsExactlyInAnyOrderElementsOf(commits(lake.metadata()));
    assertRows(table, kept.get(random.nextInt(kept.size())).snapshotId());
    assertRows(table, kept.get(kept.size() - 1).snapshotId());

    queries.removeIf(query -> query.deadline <= now() + 60_000);
    for (int i = 0; i < Math.min(2, queries.size()); i++) {
      Query query = queries.get(random.nextInt(queries.size()));
      assertRows(query.table, query.snapshotId);
    }

    for (long made : madeCurrentAt.keySet()) {
      for (long time = made - 1; time <= made + 1; time++) {
        Map.Entry<Long, Set<Long>> then = madeCurrentAt.floorEntry(time);
        Set<Long> current = then == null ? Set.of() : then.getValue();
        Long found = ThinnedHistory.snapshotIdAsOf(table, time);
        if (found != null) {
          assertThat(current).as("the snapshot as of %d", time).contains(found);
        } else if (current.size() == 1) {
          assertThat(table.snapshot(current.iterator().next())).as("refused %d", time).isNull();
        }
      }
    }
  }

  private void assertRows(Table table, long snapshotId) {
    List<List<Object>> read = new ArrayList<>();
    TableRows.at(table, snapshotId).forEachRow(values -> read.add(new ArrayList<>(values)));
    TableFixture.assertSameRows("snapshot " + snapshotId, read, rowsAt.get(snapshotId));
  }

  private void assertNoFileIsLeftOver() {
    assertThat(lake.table().properties()).doesNotContainKey(RetiredSnapshots.PROPERTY);
    StoredFiles.assertAllAreUsed(lake);
  }

  private long now() {
    return System.currentTimeMillis() + skew;
  }
}

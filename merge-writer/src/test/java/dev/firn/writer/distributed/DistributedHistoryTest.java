package dev.firn.writer.distributed;

import static dev.firn.writer.fixtures.OtherEngine.commits;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RandomChanges;
import dev.firn.writer.fixtures.RandomChanges.Key;
import dev.firn.writer.fixtures.RandomChanges.Spread;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TableModel;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.internal.files.MergeStats;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.MergeRule;
import dev.firn.writer.spec.TableSpec.Partitioning;
import dev.firn.writer.spec.WriterSettings;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded histories of several writers and one committer against {@link TableModel}: commits lag,
 * checkpoints fail, the writers are replaced by more or fewer, and another engine compacts. For
 * more of them, set {@code -Dfirn.histories}.
 */
@Tag("slow")
class DistributedHistoryTest {
  private static final int CHECKPOINTS = 9;
  private static final String LANDED = "landed";
  private static final Optional<BucketWriter.CompactionSettings> AT_ONCE =
      Optional.of(new BucketWriter.CompactionSettings(TableFixture.THOROUGH, Runnable::run));

  /** What a checkpoint holds, and what the table must have after it. */
  private record Cut(long checkpoint, List<String> prepared, List<List<Object>> rows) {}

  @TempDir Path folder;
  private final List<BucketWriter> writers = new ArrayList<>();
  private final Deque<Cut> committables = new ArrayDeque<>();
  private final List<String> gathered = new ArrayList<>();
  private Random random;
  private TableFixture lake;
  private TableSpec spec;
  private TableModel model;
  private RandomChanges changes;
  private WriteResultCommitter committer;
  private long checkpoint = 1;

  private final BucketAssignment.Job job =
      new BucketAssignment.Job() {
        @Override
        public String id() {
          return "job";
        }

        @Override
        public long lastCommittedCheckpoint(TableMetadata table) {
          return table.propertyAsLong(LANDED, 0);
        }

        @Override
        public long currentCheckpoint() {
          return checkpoint;
        }

        @Override
        public long rowSequenceNumber() {
          return checkpoint;
        }
      };

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("firn.histories", 18));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void tableEqualsTheModelAfterEveryCommit(int seed) throws IOException {
    start(seed);
    while (checkpoint <= CHECKPOINTS) {
      for (int steps = random.nextInt(3); steps > 0; steps--) {
        work();
        sometimesCompact(14);
      }
      boolean completes = random.nextInt(6) > 0;
      prepare(completes);
      sometimesCompact(8);
      while (!committables.isEmpty() && random.nextInt(3) > 0) {
        commit();
      }
      if (completes && random.nextInt(8) == 0) {
        restart();
      }
    }
    prepare(true);
    restart();
    lake.assertHolds(model.rows());
  }

  @Test
  void writersThatRunAheadOfTheCommitterNeedNothingResolvedAgain() throws IOException {
    start(0);
    // A compaction is dropped if a later batch empties one of its files, so some rounds commit
    // none.
    for (int i = 0; i < 6 || (i < 60 && !hasCompacted()); i++) {
      applyBatch();
      prepare(true);
      if (committables.size() > 2) {
        commit();
      }
    }
    restart();
    assertThat(commits(lake.metadata()))
        .noneMatch(snapshot -> snapshot.summary().containsKey(MergeStats.RESOLVED_AGAIN))
        .anyMatch(snapshot -> snapshot.operation().equals(DataOperations.REPLACE));
  }

  @Test
  void writersCatchUpWithAnotherEngineThoughCommitsAlwaysLag() throws IOException {
    start(0);
    for (int i = 0; i < 9; i++) {
      applyBatch();
      prepare(true);
      if (i == 3) {
        OtherEngine.compact(lake.table());
      }
      if (committables.size() > 1) {
        commit();
      }
    }
    assertThat(commits(lake.metadata()))
        .anyMatch(snapshot -> snapshot.summary().containsKey(MergeStats.RESOLVED_AGAIN));
    assertThat(lake.table().currentSnapshot().summary())
        .doesNotContainKey(MergeStats.RESOLVED_AGAIN);
  }

  @Test
  void aWriterGoesOnAfterAnotherHasMergedDeletedKeysThatItHadRead() throws IOException {
    start(57); // a key of one column, with versions
    for (int i = 0; i < 12; i++) {
      applyBatch();
      prepare(true);
      commit();
      // Which deletes at once the files that the table has lost.
      committer.close();
      committer = newCommitter();
      if (i % 3 == 0) {
        BucketWriter writer = writers.get(i / 3 % writers.size());
        writer.closeForNewSpec();
        writer.reopen(lake.counted(), spec);
      }
    }
    assertThat(writers).hasSizeGreaterThan(1);
    lake.assertHolds(model.rows());
  }

  @Test
  void partitionsWithDamagedFilesKeepNoOtherFromBeingCompacted() throws IOException {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    spec =
        TableFixture.keyedByFirst(TableFixture.NOTES, new Partitioning(2, Transforms.identity()));
    lake.commit(spec, rowInEach(0, 6, 0));
    List<FileScanTask> oldest = OtherEngine.files(lake.table());
    lake.commit(spec, rowInEach(6, 8, 0));
    lake.commit(spec, rowInEach(0, 8, 10));
    for (FileScanTask task : oldest) {
      Files.write(LocalFileIO.localPath(task.file().location()).orElseThrow(), new byte[100]);
    }
    committer = newCommitter();
    BucketWriter writer =
        new BucketWriter(
            lake.counted(),
            spec,
            new BucketAssignment.Subtask(0, 1),
            job,
            settings("writer", TableFixture.ROOMY),
            lake.allocator());
    writers.add(writer);
    BucketWriter.CompactionSettings pairs =
        new BucketWriter.CompactionSettings(
            new CompactionPolicy(Effort.ROUTINE, 2, 20), Runnable::run);

    for (; checkpoint <= 4; checkpoint++) {
      int fresh = 100 + (int) checkpoint;
      for (byte[] rows : split(List.of(rowInEach(fresh, fresh + 1, 0))).values()) {
        writer.apply(new ByteArrayInputStream(rows));
      }
      commit(checkpoint, writer.prepare(Optional.of(pairs)));
    }

    assertThat(OtherEngine.files(lake.table())).hasSize(2 * 6 + 2 + 4);
  }

  private static TestChange[] rowInEach(int fromPartition, int toPartition, long firstId) {
    return IntStream.range(fromPartition, toPartition)
        .mapToObj(partition -> TestChange.insert(firstId + partition, "p" + partition, ""))
        .toArray(TestChange[]::new);
  }

  @AfterEach
  void noMemoryIsHeld() {
    try (TableFixture unused = lake) {
      stop();
    }
  }

  private boolean hasCompacted() {
    return commits(lake.metadata()).stream()
        .anyMatch(snapshot -> snapshot.operation().equals(DataOperations.REPLACE));
  }

  private void start(int seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    Key key = Key.values()[seed % 6];
    Set<MergeRule> rules = EnumSet.noneOf(MergeRule.class);
    if (key != Key.NONE) {
      rules.add(MergeRule.MISSING_ROWS);
      rules.addAll(
          List.of(
                  Set.<MergeRule>of(),
                  Set.of(MergeRule.SOFT_DELETES),
                  Set.<MergeRule>of(),
                  Set.of(MergeRule.NULL_KEEPS_VALUE),
                  Set.<MergeRule>of())
              .get(seed % 5));
    }
    spec = RandomChanges.shape(key, seed % 7 == 6 ? Spread.DAY : Spread.BUCKET, rules, 1 << 20);
    if (key != Key.NONE && seed % 7 == 3) {
      spec = TableFixture.with(spec, TableSpec.COPY_ON_WRITE, "true");
    }
    if (key != Key.NONE && seed % 4 == 1) {
      spec = TableFixture.versioned(spec, RandomChanges.VERSION_ID, Duration.ofDays(1));
    }
    model = new TableModel(spec);
    changes = new RandomChanges(random, key, key != Key.NONE);
    lake = new TableFixture(folder, new Schema(spec.schema().columns().get(0)), 3 - seed / 6 % 2);
    try (MergeWriter first = lake.writer(spec)) {
      first.expectRescued(Set.of(RandomChanges.AMOUNT_ID));
      first.commit(new CommitInfo(CommitInfo.Kind.COPY, "0", ""));
    }
    restart();
  }

  /**
   * As after a restore: what the checkpoints hold is committed, and new writers start from the
   * lake.
   */
  private void restart() {
    stop();
    committer = newCommitter();
    while (!committables.isEmpty()) {
      commit();
    }
    int count = 1 + random.nextInt(4);
    for (int writer = 0; writer < count; writer++) {
      writers.add(
          new BucketWriter(
              lake.counted(),
              spec,
              new BucketAssignment.Subtask(writer, count),
              job,
              settings("writer" + writer, random.nextBoolean() ? 1 : TableFixture.ROOMY),
              lake.allocator()));
    }
  }

  private WriteResultCommitter newCommitter() {
    return new WriteResultCommitter(
        lake.counted(), spec, settings("committer", TableFixture.ROOMY), lake.allocator());
  }

  private void stop() {
    writers.forEach(BucketWriter::close);
    writers.clear();
    if (committer != null) {
      committer.close();
    }
  }

  private void work() throws IOException {
    int choice = random.nextInt(16);
    if (choice == 0) {
      Arrays.stream(shuffle().slots())
          .map(slot -> slot % writers.size())
          .distinct()
          .forEach(writer -> writers.get(writer).truncate(new ChangeOrigin(0, null, null, null)));
      model.truncate();
    } else if (choice == 1) {
      BucketWriter writer = writers.get(random.nextInt(writers.size()));
      writer.closeForNewSpec();
      writer.reopen(lake.counted(), spec);
    } else {
      applyBatch();
    }
  }

  private void applyBatch() throws IOException {
    List<TestChange> batch = new ArrayList<>();
    for (int count = 1 + random.nextInt(40); count > 0; count--) {
      List<TestChange> next = changes.next(model.liveRows());
      if (next.size() == 2 && split(next).size() == 2) {
        model.apply(List.of(asDelete(next.get(0), next.get(1))));
        model.apply(next.subList(1, 2));
      } else {
        model.apply(next);
      }
      batch.addAll(next);
    }
    for (Map.Entry<Integer, byte[]> rows : split(batch).entrySet()) {
      writers.get(rows.getKey() % writers.size()).apply(new ByteArrayInputStream(rows.getValue()));
    }
  }

  /** The old key of a row that leaves its bucket, with the update's version if it has none. */
  private TestChange asDelete(TestChange before, TestChange update) {
    List<Object> values = new ArrayList<>(before.values());
    int version =
        spec.schema().columns().indexOf(spec.schema().findField(RandomChanges.VERSION_ID));
    values.addAll(Collections.nCopies(update.values().size() - values.size(), null));
    if (!(values.get(version) instanceof Long)) {
      values.set(version, update.values().get(version));
    }
    return new TestChange(Operation.DELETE, values);
  }

  private Map<Integer, byte[]> split(List<TestChange> rows) {
    BatchShuffler shuffle = shuffle();
    Map<Integer, byte[]> bySlot = new TreeMap<>();
    try (ChangeBatch batch = shuffle.newBatch()) {
      rows.forEach(change -> change.addTo(batch));
      shuffle.split(batch, (bytes, slot) -> bySlot.put(slot, bytes));
    }
    return bySlot;
  }

  private BatchShuffler shuffle() {
    return new BatchShuffler(lake.table(), spec, lake.allocator());
  }

  /**
   * A checkpoint that fails reaches only some writers, and what they prepare goes with the next.
   */
  private void prepare(boolean completes) {
    writers.stream()
        .filter(writer -> completes || random.nextBoolean())
        .forEach(writer -> gathered.addAll(writer.prepare(AT_ONCE)));
    if (completes) {
      committables.add(new Cut(checkpoint, List.copyOf(gathered), model.rows()));
      gathered.clear();
    }
    checkpoint++;
  }

  private void commit() {
    Cut committable = committables.remove();
    commit(committable.checkpoint, committable.prepared);
    lake.assertHolds(committable.rows);
  }

  private void commit(long number, List<String> prepared) {
    String id = Long.toString(number);
    committer.commit(
        job.id(),
        prepared,
        new CommitInfo(CommitInfo.Kind.CHANGES, id, "", Map.of(), Map.of(LANDED, id)));
  }

  private void sometimesCompact(int oneIn) {
    if (random.nextInt(oneIn) == 0) {
      OtherEngine.compact(lake.table());
    }
  }

  private WriterSettings settings(String cache, long bufferBytes) {
    return new WriterSettings(TableFixture.PIPELINE, lake.cache().resolve(cache), bufferBytes);
  }
}

package dev.firn.writer;

import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.ChangeSplit;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.stream.LongStream;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The events that the feed gives for a writer's commits, and its consumers. */
public class ChangeFeedTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(TableFixture.NOTES);

  @AutoClose private TableFixture lake;
  private long first;

  @BeforeEach
  void copyThreeRows(@TempDir Path folder) {
    lake = new TableFixture(folder, TableFixture.NOTES, 3);
    lake.copy(SPEC, List.of(row(1L, "a", "x"), row(2L, "b", "x"), row(3L, "c", "x")));
    first = lake.head();
  }

  @Test
  void eachCommitGivesItsImagesWithItsSnapshotAndSourceTime() {
    Instant time = Instant.parse("2026-01-02T03:04:05.000006Z");
    try (MergeWriter writer = lake.writer(SPEC)) {
      ChangeBatch batch = writer.newBatch();
      batch.setOrigin(new ChangeOrigin(DateTimeUtil.microsFromInstant(time), null, null, null));
      List.of(
              insert(4L, "d", null),
              delete(2L),
              update(1L, "a2", TestChange.ABSENT),
              update(3L, "c", "x"))
          .forEach(change -> change.addTo(batch));
      writer.apply(batch);
      lake.commit(writer);
    }

    List<List<Object>> events = new ArrayList<>();
    feed().between(first, lake.head()).forEachRow(events::add);

    OffsetDateTime at = time.atOffset(ZoneOffset.UTC);
    assertThat(events)
        .containsExactly(
            row(1L, "a", "x", "update_preimage", at, lake.head()),
            row(1L, "a2", "x", "update_postimage", at, lake.head()),
            row(2L, "b", "x", "delete", at, lake.head()),
            row(4L, "d", null, "create", at, lake.head()));
  }

  @Test
  void compactionGivesNothingAndReadsNoDataWhileACopyGivesDifferences() {
    lake.commit(SPEC, update(1L, "a2", "x"));
    long changed = lake.head();
    try (MergeWriter writer = lake.writer(SPEC)) {
      assertThat(lake.compact(writer, TableFixture.THOROUGH)).isEqualTo(3);
    }
    OtherEngine.rewrite(lake.table());
    lake.io().reset();
    assertThat(events(feed().between(changed, lake.head()))).isEmpty();
    assertThat(lake.io().dataFilesOpened()).isZero();

    lake.copy(SPEC, List.of(row(1L, "a2", "x"), row(3L, "c3", "x"), row(5L, "e", "x")));

    assertThat(events(feed().between(changed, lake.head())))
        .containsExactly(
            "delete 2 b x", "update_preimage 3 c x", "update_postimage 3 c3 x", "create 5 e x");
  }

  @Test
  void netChangesAndSelectedColumnsLeaveOutWhatCancels() {
    lake.commit(SPEC, update(1L, "a2", "x"), insert(4L, "d", "x"), update(2L, "b", "y"));
    lake.commit(
        SPEC, update(1L, "a", "x"), delete(4L), update(2L, "b", "z"), update(3L, "c2", "x"));

    assertThat(events(feed().net().between(first, lake.head())))
        .containsExactly(
            "update_preimage 2 b x",
            "update_postimage 2 b z",
            "update_preimage 3 c x",
            "update_postimage 3 c2 x");
    assertThat(events(feed().select(List.of("body")).net().between(first, lake.head())))
        .containsExactly("update_preimage x", "update_postimage z");
    assertThatThrownBy(() -> feed().select(List.of("bodi")).upTo(first))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("id, title, body");
  }

  @Test
  void aProjectionKeepsTheUpdatesOfOtherColumnsAndAddsNone() {
    lake.commit(SPEC, update(1L, "a2", "x"), update(2L, "b", "y"), update(3L, "c", "x"));

    assertThat(events(feed().between(first, lake.head()).project(List.of("title"))))
        .containsExactly(
            "update_preimage a", "update_postimage a2", "update_preimage b", "update_postimage b");
    assertThat(events(feed().between(first, lake.head()).project(List.of()))).hasSize(4);
  }

  @Test
  void splitsShareOneLargeCommitAndReadNoColumnThatTheyDoNotNeed() {
    List<List<Object>> rows =
        LongStream.range(0, 8000).mapToObj(id -> row(id, "old", noise(id))).toList();
    lake.copy(SPEC, rows);
    long copied = lake.head();
    lake.commit(
        SPEC,
        LongStream.range(0, rows.size())
            .mapToObj(id -> update(id, "new", noise(id)))
            .toArray(TestChange[]::new));

    for (Changes whole :
        List.of(feed().between(copied, lake.head()), feed().net().upTo(lake.head()))) {
      int events = events(whole).size();
      List<ChangeSplit> splits = whole.splits(4, 1);
      assertThat(splits).hasSize(4);
      for (ChangeSplit split : splits) {
        Changes part = feed().read(split);
        assertThat(events(part).size()).isBetween(events / 5, events / 3);
        assertThat(part.bytesRead()).isLessThan(whole.bytesRead() * 2 / 3);
      }
      Changes titles = whole.project(List.of("title"));
      assertThat(events(titles)).hasSize(events);
      assertThat(titles.bytesRead()).isBetween(1L, whole.bytesRead() / 5);
    }
  }

  @Test
  void anInterruptEndsTheReadingAndFreesItsMemory() {
    lake.copy(SPEC, LongStream.range(0, 20_000).mapToObj(id -> row(id, "new", "x")).toList());
    Changes rows = feed().net().upTo(lake.head());
    Changes pairs = feed().between(first, lake.head());

    for (Changes changes : List.of(rows, pairs, rows.project(List.of()))) {
      try (RootAllocator allocator = new RootAllocator()) {
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> changes.forEachBatch(allocator, batch -> {}))
            .isInstanceOf(CancellationException.class);
        assertThat(Thread.interrupted()).isTrue();
        assertThatThrownBy(
                () ->
                    changes.forEachBatch(
                        allocator,
                        batch -> {
                          throw new CancellationException();
                        }))
            .isInstanceOf(CancellationException.class);
        assertThat(allocator.getAllocatedMemory()).isZero();
      } finally {
        Thread.interrupted();
      }
    }
  }

  @Test
  void aSplitKeepsItsColumnsWhenTheTableHasChangedSince() {
    lake.commit(SPEC, update(1L, "a2", "x"));
    ChangeSplit split = feed().between(first, lake.head()).splits(1, 1).get(0);
    lake.commit(SPEC, delete(1L));
    lake.table().updateSchema().deleteColumn("title").commit();

    assertThat(events(feed().read(split)))
        .containsExactly("update_preimage 1 a x", "update_postimage 1 a2 x");
  }

  @Test
  void withoutAStartTheOldestRowsAreRead() {
    lake.commit(SPEC, delete(2L));

    assertThat(events(feed().upTo(lake.head())))
        .containsExactly("read 1 a x", "read 2 b x", "read 3 c x", "delete 2 b x");
    assertThat(events(feed().net().upTo(lake.head()))).containsExactly("read 1 a x", "read 3 c x");
    assertThatThrownBy(() -> feed().between(lake.head(), first))
        .isInstanceOf(FirnException.BadSettings.class);
  }

  @Test
  void aConsumerGetsTheSameUntilItAcknowledges() {
    lake.commit(SPEC, delete(2L));
    FeedConsumer job = feed().consumer("job");
    assertThat(events(job.poll().orElseThrow())).containsExactly("read 1 a x", "read 3 c x");
    Changes again = feed().consumer("job").poll().orElseThrow();
    assertThat(events(again)).hasSize(2);

    try (MergeWriter writer = lake.writer(SPEC)) {
      TableFixture.apply(writer, insert(4L, "d", "x"));
      writer.prepare();
      job.acknowledge(again.snapshotId());
      assertThat(job.poll()).isEmpty();
      lake.commit(writer);
    }

    assertThat(events(feed().consumer("job").poll().orElseThrow())).containsExactly("create 4 d x");
    assertThat(events(feed().consumer("other").poll().orElseThrow())).hasSize(3);
    job.forget();
    assertThat(events(job.poll().orElseThrow())).hasSize(3);
    assertThat(lake.table().refs()).containsOnlyKeys("main", OtherEngine.EXPIRY_GUARD);
  }

  @Test
  void aConsumerOutlivesAnotherEnginesExpiryWithTheNetOfWhatExpired() {
    FeedConsumer job = feed().consumer("job");
    job.acknowledge(first);
    lake.commit(SPEC, update(1L, "a2", "x"));
    lake.commit(SPEC, update(1L, "a3", "x"));
    long expired = lake.head();
    OtherEngine.compact(lake.table());

    assertThat(events(job.poll().orElseThrow()))
        .containsExactly("update_preimage 1 a x", "update_postimage 1 a3 x");
    assertThatThrownBy(() -> feed().between(expired, lake.head()))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("expired");
  }

  @Test
  void aSnapshotThatOutlivedOthersByACursorIsNoSignOfARollback() {
    FeedConsumer job = feed().consumer("job");
    job.acknowledge(first);
    OtherEngine.compact(lake.table());
    job.acknowledge(lake.head());

    TableMetadata table = lake.metadata();
    assertThat(table.snapshots()).hasSize(2);
    assertThat(
            CommittedPosition.read(table.properties(), TableFixture.PIPELINE)
                .orElseThrow()
                .isRolledBack(table))
        .isFalse();
  }

  @Test
  void aConsumerIsToldWhatARollbackUndid() {
    lake.commit(SPEC, update(1L, "a2", "x"));
    FeedConsumer job = feed().consumer("job");
    job.acknowledge(lake.head());
    lake.table().manageSnapshots().rollbackTo(first).commit();

    assertThat(events(job.poll().orElseThrow()))
        .containsExactly("update_preimage 1 a2 x", "update_postimage 1 a x");
  }

  @Test
  void anOldValueThatTheNewTypeCannotHoldIsRefusedUnlessLeftOut() {
    Schema retyped =
        new Schema(
            TableFixture.NOTES.findField(1),
            NestedField.optional(4, "title", Types.IntegerType.get()),
            TableFixture.NOTES.findField(3));
    lake.copy(TableFixture.keyedByFirst(retyped), List.of(row(1L, 1, "x"), row(2L, 2, "x")));

    assertThatThrownBy(() -> events(feed().between(first, lake.head())))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("title has changed from string to int");
    assertThat(events(feed().select(List.of("id", "body")).between(first, lake.head())))
        .containsExactly("delete 3 x");
  }

  private static String noise(long id) {
    return UUID.nameUUIDFromBytes(new byte[] {(byte) id, (byte) (id >> 8)}).toString();
  }

  private ChangeFeed feed() {
    return ChangeFeed.of(lake.counted());
  }

  /** Each as its kind and its values. */
  public static List<String> events(Changes changes) {
    List<String> events = new ArrayList<>();
    changes.forEachRow(
        row ->
            events.add(
                row.get(row.size() - 3)
                    + row.subList(0, row.size() - 3).stream()
                        .map(value -> " " + value)
                        .collect(joining())));
    return events;
  }
}

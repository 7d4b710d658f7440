package dev.firn.events.history;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.MissingNode;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventContext;
import dev.firn.events.format.EventContext.SnapshotMarker;
import dev.firn.events.format.EventTime;
import dev.firn.events.format.Fields;
import dev.firn.events.log.TopicOffsets;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** Seeded histories of a connector, spread over partitions that are read in any order. */
class TableHistoryTest {
  private static final TopicOffsets.Topic TOPIC = new TopicOffsets.Topic("t", "id");

  @Test
  void theTableEqualsItsSourceWheneverTheLogHasBeenRead() {
    for (int seed = 0; seed < 4000; seed++) {
      Trial trial = new Trial(new Random(seed), seed % 2 == 0, 1 + seed % 3);
      for (int sync = 0; sync < 4; sync++) {
        trial.produce();
        trial.consume();
        assertThat(trial.lake).as("seed %d: %s", seed, trial.story).isEqualTo(trial.source);
      }
    }
  }

  @Test
  void anOldStatementDoesNotSimplyEmptyATableThatHasNoHistory() {
    TableHistory history = new TableHistory(MissingNode.getInstance(), false, false, () -> "");
    TopicOffsets.Entry record = new TopicOffsets.Entry(null, TOPIC, 0, 1);
    assertThat(
            history.admitsTruncation(
                new PartitionTime(LogPartition.of(record), new EventTime(5, 0)), record, true))
        .isFalse();
    assertThat(history.start().rewinds()).isTrue();
  }

  /** Tables are counts by id, so that a row that is there twice shows. */
  private static final class Trial {
    private final Random random;
    private final boolean keyless;
    private final List<List<ChangeEvent>> partitions = new ArrayList<>();
    private final Map<Integer, Integer> source = new TreeMap<>();
    private final Map<Integer, Integer> lake = new TreeMap<>();
    private final List<String> story = new ArrayList<>();
    private final TopicOffsets cursor = TopicOffsets.parse("");
    private TableHistory history;
    private PartitionTime snapshotEnd;
    private long clock;
    private boolean endless;

    Trial(Random random, boolean keyless, int count) {
      this.random = random;
      this.keyless = keyless;
      for (int i = 0; i < count; i++) {
        partitions.add(new ArrayList<>());
      }
      history = new TableHistory(JsonTrees.object(), keyless, false, cursor::toString);
    }

    void produce() {
      for (int step = random.nextInt(6); step > 0; step--) {
        int dice = random.nextInt(10);
        if (dice == 0) {
          source.clear();
          send(ChangeEvent.Kind.TRUNCATE, 0, SnapshotMarker.NONE);
        } else if (dice < 3) {
          snapshot();
        } else {
          int id = random.nextInt(8);
          boolean had = source.remove(id) != null;
          if (!had) {
            source.put(id, 1);
          }
          send(had ? ChangeEvent.Kind.DELETE : ChangeEvent.Kind.INSERT, id, SnapshotMarker.NONE);
        }
      }
    }

    /** The connector has missed some changes, and its first try may break off. */
    private void snapshot() {
      boolean firstTable = random.nextBoolean();
      SnapshotMarker first = firstTable ? SnapshotMarker.FIRST : SnapshotMarker.FIRST_OF_TABLE;
      boolean retried = random.nextInt(4) == 0;
      if (retried) {
        send(ChangeEvent.Kind.READ, random.nextInt(8), first);
        send(ChangeEvent.Kind.READ, 8, SnapshotMarker.WITHIN);
      }
      source.keySet().removeIf(id -> random.nextBoolean());
      source.put(random.nextInt(8), 1);
      // After a first row with no last, a lone last row would read as the same snapshot's.
      if (retried || (endless && source.size() == 1)) {
        source.put(8, 1);
      }
      endless = firstTable && source.size() == 1;
      int left = source.size();
      for (int id : source.keySet()) {
        boolean starts = left-- == source.size();
        SnapshotMarker marker = left == 0 ? SnapshotMarker.LAST_OF_TABLE : SnapshotMarker.WITHIN;
        send(ChangeEvent.Kind.READ, id, starts && (left > 0 || firstTable) ? first : marker);
      }
      snapshotEnd = new PartitionTime(new LogPartition("other", 0), new EventTime(++clock, 0));
    }

    private void send(ChangeEvent.Kind kind, int id, SnapshotMarker marker) {
      Fields row = new Fields().add("id", id);
      EventContext context = new EventContext("", new EventTime(++clock, 0), marker, List.of());
      partitions
          .get(id % partitions.size())
          .add(
              new ChangeEvent(
                  new TableName("s", "t"),
                  kind,
                  row,
                  row,
                  List.of(),
                  new ChangeOrigin(0, null, null, null),
                  context));
    }

    void consume() {
      List<Integer> unread = new ArrayList<>();
      for (int partition = 0; partition < partitions.size(); partition++) {
        for (long i = cursor.get(TOPIC, partition); i < partitions.get(partition).size(); i++) {
          unread.add(
              random.nextBoolean() ? unread.size() : random.nextInt(unread.size() + 1), partition);
        }
      }
      for (int partition : unread) {
        int offset = (int) cursor.get(TOPIC, partition);
        TopicOffsets.Entry record = new TopicOffsets.Entry(null, TOPIC, partition, offset + 1);
        take(partitions.get(partition).get(offset), record);
        cursor.advancePast(record);
        history =
            new TableHistory(
                JsonTrees.parse(history.toJson().toString()), keyless, false, cursor::toString);
      }
      if (snapshotEnd != null) {
        history.snapshotHadEnded(snapshotEnd);
      }
      assertThat(history.needsResolving()).isEqualTo(history.isRebuildDue());
      if (history.isRebuildDue()) {
        rebuild();
      }
      story.add("sync");
    }

    private void take(ChangeEvent event, TopicOffsets.Entry record) {
      EventContext context = event.context();
      story.add(
          "%d@p%d %s %s %s"
              .formatted(
                  context.time().millis(),
                  record.partition(),
                  event.kind(),
                  event.row().get("id"),
                  context.snapshot()));
      if (event.kind() != ChangeEvent.Kind.TRUNCATE) {
        if (history.admits(event, record)) {
          apply(event);
        }
      } else if (history.admitsTruncation(
          new PartitionTime(LogPartition.of(record), context.time()), record, false)) {
        lake.clear();
      }
    }

    private void rebuild() {
      lake.clear();
      TopicOffsets started = TopicOffsets.parse(history.start().position());
      for (int partition = 0; partition < partitions.size(); partition++) {
        long from = history.start().rewinds() ? 0 : started.get(TOPIC, partition);
        for (long offset = from; offset < cursor.get(TOPIC, partition); offset++) {
          TopicOffsets.Entry record = new TopicOffsets.Entry(null, TOPIC, partition, offset + 1);
          ChangeEvent event = partitions.get(partition).get((int) offset);
          if (event.kind() != ChangeEvent.Kind.TRUNCATE
              && history.isSinceStart(event, LogPartition.of(record), started.has(record))) {
            apply(event);
          }
        }
      }
      history.rowsReplaced();
    }

    private void apply(ChangeEvent event) {
      Integer id = (Integer) event.row().get("id");
      int count = (keyless ? lake.getOrDefault(id, 0) : 0) + (event.isDelete() ? -1 : 1);
      if (count == 0 || (count < 0 && !keyless)) {
        lake.remove(id);
      } else {
        lake.put(id, count);
      }
    }
  }
}

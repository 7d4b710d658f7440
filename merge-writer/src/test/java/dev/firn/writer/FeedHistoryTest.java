package dev.firn.writer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.SplitFeed;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.SnapshotLimit;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * For any two snapshots of a seeded history, the first plus the feed is the second. The model keeps
 * each column under a label that outlives its name, its type and its field id, and each value as
 * text. For more histories, set {@code -Dfirn.histories}.
 */
@Tag("slow")
class FeedHistoryTest {
  private static final int STEPS = 9;
  private static final int KEYS = 25;
  private static final int KEY = 0;

  /** The model at a snapshot. */
  private record State(
      long snapshotId, Map<Integer, NestedField> columns, List<Map<Integer, String>> rows) {}

  @TempDir Path folder;
  @AutoClose private TableFixture lake;
  private Random random;
  private boolean keyed;
  private boolean copiesOnWrite;
  private final Map<Integer, NestedField> columns = new LinkedHashMap<>();
  private final Map<Integer, String> defaults = new HashMap<>();
  private final List<Map<Integer, String>> rows = new ArrayList<>();
  private final List<State> states = new ArrayList<>();
  private int lastId;

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("firn.histories", 12));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void theFirstPlusTheFeedIsTheSecond(int seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    keyed = seed % 4 != 3;
    copiesOnWrite = seed % 5 == 4;
    columns.put(KEY, NestedField.required(++lastId, "id", Types.IntegerType.get()));
    addColumn(false);
    addColumn(false);
    lake = new TableFixture(folder, shape().schema(), seed % 3 == 0 ? 2 : 3);
    copy();
    for (int step = 0; step < STEPS; step++) {
      switch (random.nextInt(8)) {
        case 0 -> retypeByCopy();
        case 1 -> copy();
        case 2, 3, 4 -> alter();
        default -> {}
      }
      change();
    }

    for (int second = 0; second < states.size(); second++) {
      for (int first = 0; first <= second; first++) {
        check(states.get(first), states.get(second));
      }
    }
    checkThinned();
  }

  /** A consumer that stands at an early snapshot still gets every later one's rows. */
  private void checkThinned() {
    State cursor = states.get(random.nextInt(3));
    ChangeFeed.of(lake.table()).consumer("slow").acknowledge(cursor.snapshotId);
    Duration day = Duration.ofDays(1);
    try (MergeWriter writer = lake.writer(shape())) {
      writer
          .maintenance()
          .expire(
              new TableMaintenance.Retention(day, day, day).withLimit(SnapshotLimit.of(2)),
              TableMaintenance.Effort.ROUTINE,
              Set.of());
    }
    for (State later : states.subList(states.indexOf(cursor), states.size())) {
      if (lake.table().snapshot(later.snapshotId) != null) {
        check(cursor, later);
      }
    }
  }

  private void check(State first, State second) {
    List<Integer> labels = new ArrayList<>(second.columns.keySet());
    ChangeFeed feed = ChangeFeed.of(lake.table());
    if (random.nextInt(3) == 0) {
      Collections.shuffle(labels, random);
      labels = labels.subList(0, 1 + random.nextInt(labels.size()));
      feed = feed.select(labels.stream().map(label -> second.columns.get(label).name()).toList());
    }
    for (ChangeFeed variant : List.of(feed, feed.net())) {
      Changes changes = variant.between(first.snapshotId, second.snapshotId);
      List<List<Object>> replayed = new ArrayList<>(project(first, labels));
      List<List<Object>> events = new ArrayList<>();
      changes.forEachRow(events::add);
      int width = labels.size();
      for (List<Object> event : events) {
        List<Object> row =
            event.subList(0, width).stream()
                .<Object>map(value -> Objects.toString(value, null))
                .toList();
        if (List.of("delete", "update_preimage").contains(event.get(width))) {
          assertThat(replayed.remove(row)).as("a row for %s", event).isTrue();
        } else {
          replayed.add(row);
        }
      }
      TableFixture.assertSameRows("the feed", replayed, project(second, labels));
      if (second.snapshotId == lake.head() && random.nextInt(3) == 0) {
        SplitFeed.assertSameAsWhole(variant, changes, random);
      }
      if (variant != feed && width == second.columns.size()) {
        assertThat(events)
            .as("net changes")
            .hasSize(distance(project(first, labels), project(second, labels)));
      }
    }
  }

  private static int distance(List<List<Object>> first, List<List<Object>> second) {
    List<List<Object>> added = new ArrayList<>(second);
    return (int) first.stream().filter(row -> !added.remove(row)).count() + added.size();
  }

  private List<List<Object>> project(State state, List<Integer> labels) {
    return state.rows.stream()
        .map(
            row ->
                labels.stream()
                    .<Object>map(
                        label -> row.containsKey(label) ? row.get(label) : defaults.get(label))
                    .toList())
        .toList();
  }

  /** A commit of changes, with a compaction that may have begun before it. */
  private void change() {
    try (MergeWriter writer = lake.writer(shape());
        Compaction compaction =
            random.nextBoolean()
                ? null
                : writer
                    .maintenance()
                    .nextCompaction(TableFixture.THOROUGH, Long.MAX_VALUE)
                    .orElse(null)) {
      if (compaction != null) {
        compaction.run();
      }
      lake.commit(writer, mutate().toArray(TestChange[]::new));
      note();
      if (compaction != null && writer.maintenance().commit(compaction)) {
        note();
      }
    }
    if (random.nextInt(6) == 0 && !rows.isEmpty()) {
      OtherEngine.rewrite(lake.table());
      note();
    }
  }

  private void copy() {
    mutate();
    lake.copy(shape(), rows.stream().map(this::values).toList());
    note();
  }

  private List<TestChange> mutate() {
    List<TestChange> changes = new ArrayList<>();
    for (int left = random.nextInt(20); left > 0; left--) {
      Map<Integer, String> row = new HashMap<>();
      columns
          .keySet()
          .forEach(
              label ->
                  row.put(
                      label, random.nextInt(4) == 0 ? null : Integer.toString(random.nextInt(2))));
      row.put(KEY, Integer.toString(random.nextInt(keyed ? KEYS : 3)));
      Map<Integer, String> old =
          rows.stream().filter(other -> other.get(KEY).equals(row.get(KEY))).findAny().orElse(null);
      if (old != null && (keyed || random.nextBoolean())) {
        rows.remove(old);
        changes.add(new TestChange(ChangeBatch.Operation.DELETE, values(old)));
      }
      if (random.nextInt(4) != 0) {
        rows.add(row);
        changes.add(new TestChange(ChangeBatch.Operation.INSERT, values(row)));
      }
    }
    return changes;
  }

  private void alter() {
    int label = anyLabel();
    NestedField field = columns.get(label);
    int choice = random.nextInt(4);
    if (choice == 0) {
      columns.put(label, NestedField.from(field).withName(field.name() + "x").build());
    } else if (choice == 1 && field.type().equals(Types.IntegerType.get())) {
      columns.put(label, NestedField.from(field).ofType(Types.LongType.get()).build());
    } else if (choice == 2 && label != KEY) {
      columns.remove(label);
    } else {
      addColumn(lake.metadata().formatVersion() == 3 && random.nextBoolean());
    }
  }

  private void retypeByCopy() {
    int label = anyLabel();
    NestedField field = columns.get(label);
    Type type =
        field.type().equals(Types.StringType.get())
            ? Types.DecimalType.of(9, 0)
            : Types.StringType.get();
    columns.put(
        label,
        NestedField.builder()
            .withId(++lastId)
            .withName(field.name())
            .ofType(type)
            .isOptional(field.isOptional())
            .build());
    copy();
  }

  private void addColumn(boolean withDefault) {
    int label = ++lastId;
    NestedField.Builder field =
        NestedField.optional("c" + label).withId(label).ofType(Types.IntegerType.get());
    columns.put(label, (withDefault ? field.withInitialDefault(Literal.of(7)) : field).build());
    defaults.put(label, withDefault ? "7" : null);
    rows.replaceAll(
        row -> {
          Map<Integer, String> wider = new HashMap<>(row);
          wider.put(label, defaults.get(label));
          return wider;
        });
  }

  private int anyLabel() {
    return List.copyOf(columns.keySet()).get(random.nextInt(columns.size()));
  }

  private List<Object> values(Map<Integer, String> row) {
    return columns.entrySet().stream()
        .map(
            column ->
                Conversions.fromPartitionString(column.getValue().type(), row.get(column.getKey())))
        .toList();
  }

  private TableSpec shape() {
    int keyId = columns.get(KEY).fieldId();
    return new TableSpec(
        new Schema(List.copyOf(columns.values()), keyed ? Set.of(keyId) : Set.of()),
        keyed ? List.of(keyId) : List.of(),
        List.of(),
        Set.of(),
        Map.of(TableSpec.COPY_ON_WRITE, Boolean.toString(copiesOnWrite)));
  }

  private void note() {
    states.add(new State(lake.head(), new LinkedHashMap<>(columns), List.copyOf(rows)));
  }
}

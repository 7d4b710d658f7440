package dev.firn.writer.history;

import static dev.firn.writer.history.HistoryFixture.START;
import static java.util.stream.Collectors.joining;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.history.HistoryFixture.Kill;
import dev.firn.writer.history.HistoryFixture.Transaction;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Over seeded changes, migrations, copies, kills and compactions, the history gives the model's
 * rows at every commit time, and the rows before them until then.
 */
class RandomVersionsTest {
  private static final int ROUNDS = 8;
  private static final int KEYS = 8;

  /** The rows from a time on, each by the numbers of the columns that there were. */
  private record State(long micros, List<Map<Integer, Long>> rows, Set<Integer> columns) {}

  @TempDir Path folder;

  /** By a number that stays the same through renames and rewrites. The key's is 0. */
  private final Map<Integer, NestedField> columns = new LinkedHashMap<>();

  private final Map<Integer, String> names = new HashMap<>();
  private final List<Map<Integer, Long>> rows = new ArrayList<>();
  private final List<State> states = new ArrayList<>();
  private Random random;
  private boolean keyed;
  private int lastId;
  private long transactionId;
  private long sourceMicros;
  private long lastMicros;

  static IntStream seeds() {
    return IntStream.range(0, Integer.getInteger("firn.histories", 4));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void theHistoryHasTheModelsStateAtEveryCommitTime(int seed) {
    random = new Random(seed * 7919L + 1);
    keyed = seed % 4 != 3;
    put(0, required(++lastId, "id", Types.LongType.get()));
    put(1, optional(++lastId, "a", Types.IntegerType.get()));
    put(2, optional(++lastId, "b", Types.StringType.get()));
    try (HistoryFixture lake = new HistoryFixture(folder, spec().schema(), seed % 3 == 2 ? 2 : 3)) {
      copy(lake);
      lake.catchUp();
      for (int round = 0; round < ROUNDS; round++) {
        migrate(lake);
        List<Transaction> transactions =
            Stream.generate(this::transaction).limit(1 + random.nextInt(5)).toList();
        lake.bufferBytes = random.nextInt(4) == 0 ? 1 : TableFixture.ROOMY;
        if (random.nextInt(3) == 0) {
          Kill kill = random.nextInt(4) == 0 ? Kill.BEFORE_COMMITS : Kill.BETWEEN_COMMITS;
          lake.stream(
              spec(), kill, transactions.subList(0, 1 + random.nextInt(transactions.size())));
          if (random.nextBoolean()) {
            lake.maintain();
          }
        }
        lake.stream(spec(), Kill.NEVER, transactions);
        if (random.nextInt(4) == 0) {
          lake.maintain();
        }
        if (random.nextInt(4) == 0) {
          lake.table.switchMachine();
        }
        check(lake.versions());
      }
    }
  }

  private void check(List<Record> versions) {
    assertThat(versions)
        .allMatch(
            version ->
                HistoryFixture.micros(version, "_valid_from")
                    < HistoryFixture.micros(version, "_valid_to"));
    for (int i = 0; i < states.size(); i++) {
      State state = states.get(i);
      long end = i + 1 < states.size() ? states.get(i + 1).micros : state.micros + 1_000_000;
      for (long micros : List.of(START + state.micros, START + end - 1)) {
        assertThat(
                versions.stream()
                    .filter(version -> HistoryFixture.micros(version, "_valid_from") <= micros)
                    .filter(version -> micros < HistoryFixture.micros(version, "_valid_to"))
                    .map(version -> text(state, column -> version.getField(names.get(column)))))
            .as("the rows at %d", micros - START)
            .containsExactlyInAnyOrderElementsOf(
                state.rows.stream().map(row -> text(state, row::get)).toList());
      }
    }
  }

  private static String text(State state, Function<Integer, Object> value) {
    return state.columns.stream().map(value).map(String::valueOf).collect(joining("|"));
  }

  private void migrate(HistoryFixture lake) {
    List<Integer> others = columns.keySet().stream().filter(column -> column > 0).toList();
    int column = others.get(random.nextInt(others.size()));
    NestedField field = columns.get(column);
    switch (random.nextInt(9)) {
      case 0 -> put(++lastId + 100, optional(lastId, "c" + lastId, Types.IntegerType.get()));
      case 1 -> put(column, optional(field.fieldId(), field.name() + "x", field.type()));
      case 2 -> {
        if (others.size() > 1) {
          columns.remove(column);
          rows.forEach(row -> row.remove(column));
        }
      }
      case 3, 4 -> {
        if (field.type().typeId() == Type.TypeID.INTEGER) {
          put(column, optional(field.fieldId(), field.name(), Types.LongType.get()));
        } else if (field.type().typeId() == Type.TypeID.LONG) {
          put(column, optional(++lastId, field.name(), Types.StringType.get()));
          copy(lake);
        }
      }
      case 5 -> copy(lake);
      default -> {}
    }
  }

  /** A copy after changes that the log has lost. */
  private void copy(HistoryFixture lake) {
    IntStream.range(0, random.nextInt(4)).forEach(unused -> change(new ArrayList<>()));
    lastMicros = Math.max(sourceMicros, lastMicros) + 10;
    sourceMicros = lastMicros + 10;
    remember();
    lake.copy(
        spec(),
        START + lastMicros,
        rows.stream().map(row -> values(row, columns.keySet())).toList());
  }

  /** Some have the time of the one before, or an earlier one. */
  private Transaction transaction() {
    List<TestChange> changes = new ArrayList<>();
    for (int left = 1 + random.nextInt(4); left > 0; left--) {
      if (!changes.isEmpty() && random.nextInt(25) == 0) {
        rows.clear();
        changes.add(null);
      } else {
        change(changes);
      }
    }
    sourceMicros += 10L * random.nextInt(3);
    long micros = sourceMicros - random.nextInt(2) * 5L;
    lastMicros = Math.max(micros, lastMicros + 1);
    remember();
    return new Transaction(++transactionId, micros, changes);
  }

  private void change(List<TestChange> changes) {
    Map<Integer, Long> before =
        random.nextInt(KEYS - 2) < rows.size() ? rows.remove(random.nextInt(rows.size())) : null;
    if (before != null && random.nextInt(4) == 0) {
      changes.add(new TestChange(Operation.DELETE, oldValues(before)));
      return;
    }
    Map<Integer, Long> after = new HashMap<>(before == null ? Map.of() : before);
    Set<Integer> told = new HashSet<>(Set.of(0));
    if (before == null || random.nextInt(4) == 0) {
      do {
        after.put(0, (long) random.nextInt(keyed ? KEYS : 2));
      } while (keyed && rows.stream().anyMatch(row -> row.get(0).equals(after.get(0))));
    }
    for (int column : columns.keySet()) {
      if (column > 0 && (before == null || random.nextBoolean())) {
        long value = random.nextInt(keyed ? 100 : 2);
        after.put(column, value % 10 == 0 ? null : value);
        told.add(column);
      }
    }
    rows.add(after);
    if (before != null && (!keyed || !before.get(0).equals(after.get(0)))) {
      changes.add(new TestChange(Operation.BEFORE, oldValues(before)));
    }
    changes.add(
        new TestChange(
            before == null ? Operation.INSERT : Operation.UPDATE,
            values(after, keyed ? told : columns.keySet())));
  }

  private List<Object> oldValues(Map<Integer, Long> row) {
    return values(keyed ? Map.of(0, row.get(0)) : row, columns.keySet());
  }

  private List<Object> values(Map<Integer, Long> row, Set<Integer> told) {
    List<Object> values = new ArrayList<>();
    columns.forEach(
        (column, field) -> {
          Long value = row.get(column);
          if (!told.contains(column)) {
            values.add(TestChange.ABSENT);
          } else {
            values.add(
                value != null && field.type().equals(Types.StringType.get())
                    ? value.toString()
                    : value);
          }
        });
    return values;
  }

  private void remember() {
    List<Map<Integer, Long>> copies = new ArrayList<>();
    rows.forEach(row -> copies.add(new HashMap<>(row)));
    states.add(new State(lastMicros, copies, new TreeSet<>(columns.keySet())));
  }

  private void put(int column, NestedField field) {
    columns.put(column, field);
    names.put(column, field.name());
  }

  private TableSpec spec() {
    return new TableSpec(
        new Schema(List.copyOf(columns.values())),
        keyed ? List.of(1) : List.of(),
        List.of(),
        Set.of(),
        Map.of());
  }
}

package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.TableRows;
import dev.firn.writer.fixtures.ColdStore;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.nio.file.Path;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The bytes and requests that reading data files from an object store takes, with cold caches. */
@Tag("slow")
class ObjectStoreCostTest {
  private static final int ROWS = 180_000;

  /** One row in 30,000, as 100 are of three million. */
  private static final int CHANGED = 6;

  /** A table whose rows have the key, a text, some numbers, and last a version. */
  private record Shape(String keyTypes, int numbers, IntFunction<List<Object>> key) {
    Schema schema() {
      List<NestedField> fields = new ArrayList<>();
      for (String type : keyTypes.split(" ")) {
        int id = fields.size() + 1;
        fields.add(required(id, "key" + id, Types.fromPrimitiveString(type)));
      }
      fields.add(optional(fields.size() + 1, "text", Types.StringType.get()));
      for (int i = 0; i <= numbers; i++) {
        fields.add(optional(fields.size() + 1, "n" + i, Types.IntegerType.get()));
      }
      return new Schema(fields);
    }

    int keyColumns() {
      return key.apply(0).size();
    }

    List<Object> row(int number, int version) {
      SplittableRandom random = new SplittableRandom(number);
      List<Object> values = new ArrayList<>(key.apply(number));
      values.add(hex(random.nextLong()) + hex(random.nextLong()));
      for (int i = 0; i < numbers; i++) {
        values.add(random.nextInt());
      }
      values.add(version);
      return values;
    }

    @Override
    public String toString() {
      return keyTypes + " and " + numbers + " numbers";
    }
  }

  @TempDir Path folder;

  static Stream<Shape> shapes() {
    return Stream.of(
        new Shape("uuid", 1, n -> List.of(new UUID(spread(n), new Random(n).nextLong()))),
        new Shape("string", 1, n -> List.of("user-" + hex(spread(n)))),
        new Shape("int long", 1, n -> List.of(n / 50_000, n % 50_000L)),
        new Shape("long", 30, n -> List.of((long) n)));
  }

  @ParameterizedTest
  @MethodSource("shapes")
  void aFewChangesReadLittleAndAScanTakesFewRequests(Shape shape) {
    Schema schema = shape.schema();
    int columns = schema.columns().size();
    List<Integer> key = IntStream.rangeClosed(1, shape.keyColumns()).boxed().toList();
    TableSpec spec = new TableSpec(schema, key, List.of(), Set.of(), Map.of());
    try (TableFixture lake = new TableFixture(folder, schema, 3)) {
      lake.copy(spec, rows(shape));
      long start = lake.head();
      long size = Long.parseLong(lake.table().currentSnapshot().summary().get("total-files-size"));
      int[] changed = new Random(1).ints(0, ROWS).distinct().limit(CHANGED).sorted().toArray();

      try (ColdStore store = new ColdStore();
          MergeWriter writer = writer(lake, store, spec, folder.resolve("empty"))) {
        lake.commit(
            writer,
            IntStream.of(changed)
                .mapToObj(
                    number -> {
                      List<Object> values = shape.row(number, 1);
                      values.set(key.size(), ABSENT);
                      return new TestChange(Operation.UPDATE, values);
                    })
                .toArray(TestChange[]::new));
        assertThat(store.dataBytes()).as("look-ups and absent texts").isLessThan(size * 6 / 100);
        assertThat(store.dataRequests()).isBetween(2L, 4L + CHANGED * (key.size() + 1));
      }

      try (ColdStore store = new ColdStore()) {
        List<List<Object>> events = new ArrayList<>();
        ChangeFeed.of(store.open(lake.table()))
            .between(start, lake.head())
            .forEachRow(event -> events.add(event.subList(0, columns)));
        assertThat(events)
            .isEqualTo(
                IntStream.of(changed)
                    .boxed()
                    .flatMap(number -> Stream.of(shape.row(number, 0), shape.row(number, 1)))
                    .toList());
        assertThat(store.dataBytes()).as("the feed").isLessThan(size * 6 / 100);
        assertThat(store.dataRequests()).isBetween(2L, 4L + CHANGED * columns);
      }

      try (ColdStore store = new ColdStore()) {
        AtomicInteger rows = new AtomicInteger();
        TableRows.current(store.open(lake.table()))
            .forEachBatch(lake.allocator(), batch -> rows.addAndGet(batch.getRowCount()));
        assertThat(rows).hasValue(ROWS);
        assertThat(store.dataBytes()).as("a scan").isLessThan(size * 101 / 100);
        assertThat(store.dataRequests()).isLessThanOrEqualTo(4 + size / (2 << 20));
      }
    }
  }

  @Test
  void absentValuesTheFeedAndAScanAskForManyFilesAtOnce() {
    int files = 8;
    TableSpec spec = TableFixture.keyedByFirst(NOTES);
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      try (MergeWriter writer = lake.writer(spec)) {
        for (long id = 0; id < files; id++) {
          lake.commit(writer, insert(id, "old", "body " + id), insert(id + 100, "other", null));
        }
      }
      long start = lake.head();
      List<List<Object>> before = new ArrayList<>();
      try (ColdStore store = new ColdStore(files)) {
        TableRows.current(store.open(lake.table())).forEachRow(before::add);
        assertThat(store.dataRequests()).isEqualTo(files);
      }
      try (ColdStore store = new ColdStore(files);
          MergeWriter writer = writer(lake, store, spec, lake.cache())) {
        lake.commit(
            writer,
            LongStream.range(0, files)
                .mapToObj(id -> update(id, "new", ABSENT))
                .toArray(TestChange[]::new));
        assertThat(store.dataRequests()).isEqualTo(files);
      }
      try (ColdStore store = new ColdStore(files)) {
        ChangeFeed feed = ChangeFeed.of(store.open(lake.table()));
        assertThat(TableFixture.replay(before, feed.between(start, lake.head())))
            .hasSize(2 * files)
            .containsAll(
                LongStream.range(0, files).mapToObj(id -> row(id, "new", "body " + id)).toList());
      }
    }
  }

  private static MergeWriter writer(
      TableFixture lake, ColdStore store, TableSpec spec, Path cache) {
    WriterSettings settings = new WriterSettings(TableFixture.PIPELINE, cache, 1 << 20);
    return MergeWriter.open(store.open(lake.table()), spec, settings, lake.allocator());
  }

  private static List<List<Object>> rows(Shape shape) {
    return new AbstractList<>() {
      @Override
      public List<Object> get(int number) {
        return shape.row(number, 0);
      }

      @Override
      public int size() {
        return ROWS;
      }
    };
  }

  /** Rises with the number through all unsigned values, as random keys do in a copy. */
  private static long spread(int number) {
    long step = Long.divideUnsigned(-1, ROWS);
    return number * step + new SplittableRandom(-number).nextLong(step);
  }

  private static String hex(long value) {
    return HexFormat.of().toHexDigits(value);
  }
}

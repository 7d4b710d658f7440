package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RandomValues;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.Partitioning;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Comparators;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The Parquet files and their metrics, as Iceberg's own reader sees them. */
class DataFilesTest {
  private static final Schema PRIMITIVES = everyType(List.of());
  private static final Schema EVERYTHING = everyType(RandomValues.PRIMITIVES);
  private static final Map<String, String> SMALL_FILES =
      Map.of(
          TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, "60000",
          TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES, "20000");

  @TempDir Path folder;
  private TableFixture lake;

  @BeforeEach
  void createTable() {
    lake = new TableFixture(folder, new Schema(NOTES.columns().get(0)), 3);
  }

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @ParameterizedTest
  @ValueSource(strings = {"zstd", "snappy", "gzip", "uncompressed"})
  void everyTypeSurvivesACopyAndAnUpdateThatKeepsIt(String codec) {
    Map<String, String> properties =
        Map.of(
            TableProperties.PARQUET_COMPRESSION,
            codec,
            TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES,
            "100000");
    TableSpec spec = keyedByFirst(EVERYTHING, properties);
    List<List<Object>> rows = randomRows(EVERYTHING, 900);
    lake.copy(spec, rows);
    assertThat(OtherEngine.files(lake.table()).get(0).file().splitOffsets()).hasSizeGreaterThan(1);

    List<TestChange> updates = new ArrayList<>();
    for (long id = 0; id < rows.size(); id += id < 400 ? 3 : 111) {
      List<Object> values = new ArrayList<>(Collections.nCopies(rows.get(0).size(), ABSENT));
      values.set(0, id);
      updates.add(new TestChange(Operation.UPDATE, values));
    }
    lake.commit(spec, updates.toArray(TestChange[]::new));
    lake.assertHolds(rows);
  }

  @Test
  void everyTypeIdentifiesARowOfAKeylessTable() {
    TableSpec spec = new TableSpec(EVERYTHING, List.of(), List.of(), Set.of(), SMALL_FILES);
    List<List<Object>> rows = randomRows(EVERYTHING, 300);
    lake.copy(spec, rows);
    lake.commit(
        spec,
        rows.stream()
            .skip(100)
            .map(r -> new TestChange(Operation.DELETE, r))
            .toArray(TestChange[]::new));
    lake.assertHolds(rows.subList(0, 100));
  }

  static List<Type> primitives() {
    return RandomValues.PRIMITIVES;
  }

  @ParameterizedTest
  @MethodSource("primitives")
  void aColdLookupFindsAKeyOfEveryTypeByItsBounds(Type type) {
    Schema schema = new Schema(required(2, "key", type), optional(3, "n", Types.LongType.get()));
    TableSpec spec =
        keyedByFirst(
            schema,
            Map.of(
                TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, "1500",
                TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES, "500"));
    RandomValues values = new RandomValues(1);
    List<Object> keys = Stream.generate(() -> values.next(type)).limit(200).distinct().toList();
    lake.copy(spec, keys.stream().map(key -> row(key, 1L)).toList());

    int deleted = Math.min(keys.size() / 2, 12);
    lake.commit(
        spec, keys.stream().limit(deleted).map(TestChange::delete).toArray(TestChange[]::new));
    lake.assertHolds(keys.stream().skip(deleted).map(key -> row(key, 1L)).toList());
  }

  @Test
  void valuesOfEveryTypeCanPartitionATable() {
    Partitioning[] identities =
        PRIMITIVES.columns().stream()
            .map(field -> new Partitioning(field.fieldId(), Transforms.identity()))
            .toArray(Partitioning[]::new);
    TableSpec spec = keyedByFirst(PRIMITIVES, identities);
    List<List<Object>> rows = randomRows(PRIMITIVES, 8);
    lake.copy(spec, rows);
    lake.commit(spec, delete(0L), delete(1L));
    lake.assertHolds(rows.subList(2, 8));
  }

  @Test
  void manifestMetricsEncloseAndCountEachFilesValues() {
    List<List<Object>> rows = randomRows(PRIMITIVES, 1200);
    lake.copy(keyedByFirst(PRIMITIVES, SMALL_FILES), rows);
    List<FileScanTask> tasks = OtherEngine.files(lake.table());
    assertThat(tasks).hasSizeGreaterThan(1);
    for (FileScanTask task : tasks) {
      DataFile file = task.file();
      long first = Conversions.fromByteBuffer(Types.LongType.get(), file.lowerBounds().get(1));
      List<List<Object>> held = rows.subList((int) first, (int) (first + file.recordCount()));
      for (NestedField field : PRIMITIVES.columns()) {
        int column = PRIMITIVES.columns().indexOf(field);
        assertMetrics(
            file, field, held.stream().map(r -> TestChange.internal(r.get(column))).toList());
      }
    }
  }

  @Test
  void filteredScansLoseNoRow() {
    List<List<Object>> rows = randomRows(PRIMITIVES, 500);
    // The first row groups have only nulls, or only NaN, in every column.
    for (List<Object> values : rows.subList(0, 200)) {
      for (int column = 1; column < values.size(); column++) {
        values.set(column, null);
      }
      values.set(4, Float.NaN);
    }
    lake.copy(keyedByFirst(PRIMITIVES, SMALL_FILES), rows);
    for (NestedField field : PRIMITIVES.columns()) {
      int column = PRIMITIVES.columns().indexOf(field);
      Object wanted =
          rows.stream()
              .skip(300)
              .map(values -> values.get(column))
              .filter(value -> value != null && !isNan(value))
              .findFirst()
              .orElseThrow();
      assertFinds(
          Expressions.equal(field.name(), TestChange.internal(wanted)), rows, column, wanted);
      assertFinds(Expressions.isNull(field.name()), rows, column, null);
    }
    assertFinds(Expressions.isNaN("c3"), rows, 4, Float.NaN);
    assertFinds(Expressions.isNaN("c4"), rows, 5, Double.NaN);
  }

  @ParameterizedTest
  @CsvSource({"5, 9", "-9, -5", "-5, 5", "0, 5", "-5, -1"})
  void manifestBoundsHoldUuidsInSignedAndUnsignedOrder(long low, long high) {
    List<UUID> ids =
        List.of(new UUID(low, 1), new UUID(low, -1), new UUID(high, 1), new UUID(high, -1));
    TableSpec spec = keyedByFirst(new Schema(required(2, "id", Types.UUIDType.get())));
    lake.copy(spec, ids.stream().map(TestChange::row).toList());
    for (UUID id : ids) {
      assertThat(
              OtherEngine.all(
                  lake.table().newScan().filter(Expressions.equal("id", id)).planFiles()))
          .hasSize(1);
    }
    lake.commit(spec, delete(ids.get(0)), delete(ids.get(3)));
    lake.assertRows(row(ids.get(1)), row(ids.get(2)));
  }

  @Test
  @Tag("slow")
  void stringsMayBeHugeAndMayOutgrowTheirDictionary() {
    List<List<Object>> rows = new ArrayList<>();
    for (long id = 0; id < 60_000; id++) {
      String title = id < 17_000 ? null : id < 40_000 ? "kind " + id % 7 : "unique " + id;
      rows.add(row(id, title, id % 20_000 == 5 ? "\uffff😀".repeat(600_000) + id : ""));
    }
    TableSpec spec = keyedByFirst(NOTES);
    lake.copy(spec, rows);
    lake.commit(
        spec,
        LongStream.of(5, 20_005, 39_999, 59_999)
            .mapToObj(id -> update(id, ABSENT, ABSENT))
            .toArray(TestChange[]::new));
    lake.assertHolds(rows);
    assertFinds(Expressions.equal("title", "unique 50000"), rows, 1, "unique 50000");
    assertFinds(Expressions.equal("body", rows.get(5).get(2)), rows, 2, rows.get(5).get(2));
  }

  @Test
  void awkwardColumnNamesStayApart() {
    List<String> names = List.of("a.b", "x y", "x_x20y", "größe 😀", "Case", "case", "1st", "\"");
    List<NestedField> fields = new ArrayList<>();
    names.forEach(name -> fields.add(optional(fields.size() + 2, name, Types.StringType.get())));
    TableSpec spec = keyedByFirst(new Schema(fields));
    lake.copy(spec, List.of(new ArrayList<>(names), row("z", "z", "z", "z", "z", "z", "z", "z")));
    lake.commit(
        spec, delete("z"), update("a.b", ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, "new"));
    lake.assertRows(row("a.b", "x y", "x_x20y", "größe 😀", "Case", "case", "1st", "new"));
  }

  @Test
  void filesAreInKeyOrderAndNearTheTargetSize() {
    List<TestChange> inserts = new ArrayList<>();
    Random random = new Random(3);
    for (long id = -10_000; id < 10_000; id++) {
      inserts.add(insert(id, Long.toString(random.nextLong()), null));
    }
    Collections.shuffle(inserts, random);
    lake.commit(keyedByFirst(NOTES, SMALL_FILES), inserts.toArray(TestChange[]::new));

    List<Long> sizes =
        OtherEngine.files(lake.table()).stream()
            .map(task -> task.file().fileSizeInBytes())
            .toList();
    assertThat(sizes).hasSizeGreaterThan(2).allMatch(size -> size < 75_000);
    assertThat(sizes).filteredOn(size -> size < 55_000).hasSizeLessThan(2);
    assertThat(lake.rows(Expressions.alwaysTrue()).stream().map(r -> (Long) r.get(0)).toList())
        .hasSize(inserts.size())
        .isSorted();
  }

  private void assertFinds(Expression filter, List<List<Object>> rows, int column, Object value) {
    TableFixture.assertSameRows(
        "the filter on column " + column,
        lake.rows(filter),
        rows.stream().filter(values -> Objects.equals(values.get(column), value)).toList());
  }

  private static void assertMetrics(DataFile file, NestedField field, List<Object> values) {
    int id = field.fieldId();
    Type type = field.type();
    assertThat(file.valueCounts()).containsEntry(id, (long) values.size());
    assertThat(file.nullValueCounts())
        .containsEntry(id, (long) Collections.frequency(values, null));
    assertThat(file.nanValueCounts().getOrDefault(id, 0L))
        .isEqualTo(values.stream().filter(DataFilesTest::isNan).count());
    if (type.typeId() == Type.TypeID.UUID && !file.lowerBounds().containsKey(id)) {
      return;
    }
    Comparator<Object> order = Comparators.forType(type.asPrimitiveType());
    List<Object> sorted =
        values.stream().filter(v -> v != null && !isNan(v)).sorted(order).toList();
    boolean committable = Set.of("string", "binary", "uuid").contains(type.toString());
    Object lower = Conversions.fromByteBuffer(type, file.lowerBounds().get(id));
    Object upper = Conversions.fromByteBuffer(type, file.upperBounds().get(id));
    assertThat(order.compare(lower, sorted.get(0)))
        .as("lower bound of %s", field)
        .isBetween(committable ? Integer.MIN_VALUE : 0, 0);
    assertThat(order.compare(upper, sorted.get(sorted.size() - 1)))
        .as("upper bound of %s", field)
        .isBetween(0, committable ? Integer.MAX_VALUE : 0);
  }

  private static boolean isNan(Object value) {
    return value instanceof Number number && Double.isNaN(number.doubleValue());
  }

  private static List<List<Object>> randomRows(Schema schema, int count) {
    RandomValues random = new RandomValues(count);
    List<List<Object>> rows = new ArrayList<>();
    for (long id = 0; id < count; id++) {
      List<Object> values = new ArrayList<>(List.of(id));
      schema.columns().stream().skip(1).forEach(field -> values.add(random.orNull(field.type())));
      rows.add(values);
    }
    return rows;
  }

  private static Schema everyType(List<Type> listElements) {
    List<NestedField> fields = new ArrayList<>(List.of(NOTES.columns().get(0)));
    for (int i = 0; i < RandomValues.PRIMITIVES.size(); i++) {
      fields.add(optional(10 + i, "c" + i, RandomValues.PRIMITIVES.get(i)));
    }
    for (int i = 0; i < listElements.size(); i++) {
      fields.add(
          optional(100 + i, "list" + i, Types.ListType.ofOptional(200 + i, listElements.get(i))));
    }
    return new Schema(fields);
  }
}

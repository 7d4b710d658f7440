package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.before;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.Partitioning;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.MetadataTableType;
import org.apache.iceberg.MetadataTableUtils;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A new spec changes the table with its first commit, and old rows are still found. */
class TableSpecChangeTest {
  private static final Type TEXT = Types.StringType.get();
  private static final NestedField ID = NOTES.findField(1);
  private static final NestedField TITLE = NOTES.findField(2);
  private static final NestedField BODY = NOTES.findField(3);
  private static final List<List<Object>> ROWS =
      List.of(row(1L, "a", "one"), row(2L, "b", "two"), row(3L, "b", "three"));

  @TempDir Path folder;
  private TableFixture lake;

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @Test
  void anAddedColumnHasItsInitialDefaultInOldRowsAndInUpdatesThatKeepIt() {
    start(3);
    NestedField price =
        NestedField.optional("price")
            .withId(4)
            .ofType(Types.DecimalType.of(9, 2))
            .withInitialDefault(Literal.of(new BigDecimal("1.50")))
            .build();
    lake.commit(
        shape(ID, TITLE, BODY, price),
        update(1L, "A", ABSENT, ABSENT),
        update(2L, "B", null, null));
    lake.assertRows(
        row(1L, "A", "one", new BigDecimal("1.50")),
        row(2L, "B", null, null),
        row(3L, "b", "three", new BigDecimal("1.50")));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void columnsAreRenamedSwappedDroppedAndAddedAgain(int version) {
    start(version);
    NestedField key = required(1, "key", ID.type());
    lake.commit(
        shape(key, optional(3, "title", TEXT), optional(2, "body", TEXT)), update(1L, ABSENT, "A"));
    lake.assertRows(row(1L, "one", "A"), row(2L, "two", "b"), row(3L, "three", "b"));

    lake.commit(
        shape(key, optional(3, "title", TEXT), optional(4, "body", TEXT)),
        update(2L, ABSENT, ABSENT),
        update(1L, "uno", "new"));
    lake.assertRows(row(1L, "uno", "new"), row(2L, "two", null), row(3L, "three", null));
  }

  @Test
  void aColumnAddedAfterTheRescuedOneLeavesItLast() {
    start(3);
    lake.commit(keyedByFirst(NOTES), update(1L, new TestChange.Rescued(null, "x"), ABSENT));
    NestedField added = optional(lake.metadata().lastColumnId() + 1, "added", TEXT);
    lake.commit(shape(ID, TITLE, added), update(1L, ABSENT, "n"), delete(2L));
    assertThat(lake.table().schema().columns())
        .extracting(NestedField::name)
        .containsExactly("id", "title", "added", TableSpec.RESCUED);
    lake.assertRows(row(1L, new TestChange.Rescued(null, "x"), "n"), row(3L, "b", null));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void widenedKeysValuesAndPartitionsStillMatchOldFiles(int version) {
    Schema narrow = numbers("int", "decimal(9,2)", "float");
    lake = new TableFixture(folder, narrow, version);
    List<Partitioning> spec =
        List.of(
            new Partitioning(1, Transforms.identity()), new Partitioning(2, Transforms.bucket(1)));
    BigDecimal low = new BigDecimal("-300.25");
    BigDecimal high = new BigDecimal("70000.00");
    lake.commit(
        new TableSpec(narrow, List.of(1, 2), spec, Set.of(), Map.of()),
        insert(-1, low, 0.1f),
        insert(-1, high, Float.NaN),
        insert(-1, new BigDecimal("0.00"), 0f),
        insert(7, low, 3f));

    Schema wide = numbers("long", "decimal(25,2)", "double");
    try (MergeWriter writer =
        lake.writer(new TableSpec(wide, List.of(1, 2), spec, Set.of(), Map.of()))) {
      lake.commit(writer, before(-1L, low), update(1L << 40, low, ABSENT), delete(7L, low));
      lake.commit(writer, update(-1L, high, ABSENT));
    }
    lake.assertRows(
        row(1L << 40, low, (double) 0.1f),
        row(-1L, high, Double.NaN),
        row(-1L, new BigDecimal("0.00"), 0d));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void rowsAreFoundUnderEveryFormerPartitionSpec(int version) {
    start(version);
    Partitioning byTitle = new Partitioning(2, Transforms.identity());
    Partitioning byId = new Partitioning(1, Transforms.bucket(2));
    lake.commit(keyedByFirst(NOTES, byTitle), update(1L, ABSENT, "1"), insert(4L, "a", "4"));
    lake.commit(keyedByFirst(NOTES, byId, byTitle), update(4L, ABSENT, "x"), delete(2L));
    lake.commit(keyedByFirst(NOTES, byTitle), update(3L, "c", ABSENT));
    assertThat(lake.table().spec().specId()).isEqualTo(1);
    lake.commit(keyedByFirst(NOTES), update(4L, "d", ABSENT));
    lake.assertRows(row(1L, "a", "1"), row(3L, "c", "three"), row(4L, "d", "x"));
    assertThat(lake.table().specs()).hasSize(3);
  }

  @ParameterizedTest
  @ValueSource(strings = {"identity", "bucket[2]", "truncate[1]"})
  void aLoadMayReplaceAPartitionsSourceColumn(String transform) {
    start(3, new Partitioning(2, Transforms.fromString(transform)));
    lake.commit(TableSpec.of(lake.table(), List.of(1)), delete(2L));
    TableSpec retyped =
        keyedByFirst(
            new Schema(ID, optional(4, "title", Types.IntegerType.get()), BODY),
            new Partitioning(4, Transforms.fromString(transform)));
    lake.copy(retyped, List.of(row(1L, 10, "one"), row(2L, 10, "two")));
    lake.commit(retyped, update(2L, 20, ABSENT));
    lake.assertRows(row(1L, 10, "one"), row(2L, 20, "two"));
    assertThat(lake.rows(Expressions.equal("title", 20))).containsExactly(row(2L, 20, "two"));
    for (MetadataTableType view : List.of(MetadataTableType.FILES, MetadataTableType.PARTITIONS)) {
      Table metadata = MetadataTableUtils.createMetadataTableInstance(lake.table(), view);
      assertThat(OtherEngine.files(metadata)).isNotEmpty();
    }
  }

  @ParameterizedTest
  @CsvSource({"2, identity", "3, identity", "2, bucket[2]", "3, truncate[1]"})
  void droppingAPartitionsSourceColumnTakesALoad(int version, String transform) {
    start(version, new Partitioning(2, Transforms.fromString(transform)));
    lake.commit(TableSpec.of(lake.table(), List.of(1)), insert(4L, "b", "4"), insert(5L, "b", "5"));
    lake.commit(TableSpec.of(lake.table(), List.of(1)), delete(5L));
    assertThatThrownBy(() -> lake.commit(shape(ID, BODY), update(2L, ABSENT)))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("firn recopy public.items");
    lake.assertRows(ROWS.get(0), ROWS.get(1), ROWS.get(2), row(4L, "b", "4"));

    lake.copy(shape(ID, BODY), List.of(row(1L, "one"), row(2L, "two")));
    lake.commit(shape(ID, BODY), delete(1L));
    lake.assertRows(row(2L, "two"));
  }

  @Test
  void anUpgradeToFormatThreeTurnsPositionDeletesIntoVectors() {
    start(2);
    lake.commit(keyedByFirst(NOTES), delete(1L));
    lake.table().updateProperties().set(TableProperties.FORMAT_VERSION, "3").commit();
    lake.commit(keyedByFirst(NOTES), update(2L, "B", ABSENT));
    lake.assertRows(row(2L, "B", "two"), ROWS.get(2));
  }

  @Test
  void aPartitionsSourceColumnMayBeRenamed() {
    Partitioning byTitle = new Partitioning(2, Transforms.identity());
    start(3, byTitle);
    lake.commit(
        keyedByFirst(new Schema(ID, optional(2, "name", TEXT), BODY), byTitle),
        update(2L, "c", ABSENT));
    lake.assertRows(row(1L, "a", "one"), row(2L, "c", "two"), row(3L, "b", "three"));
  }

  @Test
  void aColumnCannotTakeTheNameOfAnotherColumnsPartitionField() {
    Partitioning byTitle = new Partitioning(2, Transforms.identity());
    start(3, byTitle);
    Schema swapped = new Schema(ID, optional(2, "body", TEXT), optional(3, "title", TEXT));
    assertThatThrownBy(() -> lake.writer(keyedByFirst(swapped, byTitle)))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("title");
    lake.assertHolds(ROWS);
  }

  @Test
  void aNewKeyMakesTheOldIndexVoid() {
    start(3);
    lake.commit(keyedByFirst(NOTES), update(1L, "A", ABSENT));
    TableSpec byBody = new TableSpec(NOTES, List.of(3), List.of(), Set.of(), Map.of());
    lake.commit(byBody, update(9L, ABSENT, "one"));
    lake.commit(keyedByFirst(NOTES), update(9L, ABSENT, "nine"), insert(1L, "z", "z"));
    lake.assertRows(row(9L, "A", "nine"), ROWS.get(1), ROWS.get(2), row(1L, "z", "z"));
  }

  private void start(int version, Partitioning... partitioning) {
    lake = new TableFixture(folder, NOTES, version);
    lake.copy(keyedByFirst(NOTES, partitioning), ROWS);
  }

  private static TableSpec shape(NestedField... fields) {
    return keyedByFirst(new Schema(fields));
  }

  private static Schema numbers(String whole, String exact, String real) {
    return new Schema(
        required(1, "whole", Types.fromPrimitiveString(whole)),
        required(2, "exact", Types.fromPrimitiveString(exact)),
        optional(3, "real", Types.fromPrimitiveString(real)));
  }
}

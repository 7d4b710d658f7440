package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.RandomValues;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SortField;
import org.apache.iceberg.SortOrder;
import org.apache.iceberg.SortOrderComparators;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SortOrderTest {
  private static final TableSpec KEYED = keyedByFirst(NOTES);
  private static final CompactionPolicy ALL_FILES = new CompactionPolicy(Effort.EVERYTHING, 8, 20);

  @TempDir Path folder;
  @AutoClose private TableFixture lake;

  @Test
  void aFileWithTheIdIsInOrderByIcebergsComparison() {
    List<String> types = List.of("boolean", "string", "binary", "decimal(19,0)", "date", "long");
    Schema schema =
        new Schema(
            IntStream.range(0, types.size())
                .mapToObj(i -> optional(i + 1, "c" + i, Types.fromPrimitiveString(types.get(i))))
                .toList());
    lake = new TableFixture(folder, schema, 3);
    RandomValues random = new RandomValues(3);
    List<Integer> key = List.of(1, 3, 2, 4, 6, 5);

    lake.commit(
        keyedBy(schema, key),
        Stream.generate(() -> schema.columns().stream().map(c -> random.orNull(c.type())).toArray())
            .limit(3000)
            .map(TestChange::insert)
            .toArray(TestChange[]::new));

    SortOrder order = lake.table().sortOrder();
    assertThat(declared()).isEqualTo(key);
    assertThat(fileOrders()).containsExactly(order.orderId());
    Comparator<StructLike> iceberg = SortOrderComparators.forSchema(schema, order);
    assertThat(
            OtherEngine.all(IcebergGenerics.read(lake.table()).build()).stream()
                .<StructLike>map(row -> new InternalRecordWrapper(schema.asStruct()).wrap(row))
                .toList())
        .isSortedAccordingTo(iceberg);
  }

  @Test
  void aCopyInAnotherCollationHasNoIdUntilItIsRewritten() {
    Schema schema = new Schema(required(1, "name", Types.StringType.get()));
    lake = new TableFixture(folder, schema, 3);
    try (MergeWriter writer = lake.writer(keyedByFirst(schema))) {
      TableFixture.load(writer, List.of(row("a"), row("B"), row("c"), row("D")), 2);
      lake.commit(writer);
    }
    assertThat(declared()).containsExactly(1);
    assertThat(fileOrders()).containsExactly(0);

    rewriteAll(keyedByFirst(schema));
    assertThat(fileOrders()).containsExactly(1);
  }

  @Test
  void theOrderEndsBeforeAUuid() {
    Schema schema =
        new Schema(
            required(1, "tenant", Types.LongType.get()), required(2, "id", Types.UUIDType.get()));
    lake = new TableFixture(folder, schema, 3);
    List<List<Object>> rows = List.of(row(1L, new UUID(1, 1)), row(1L, new UUID(-1, 1)));

    lake.copy(keyedBy(schema, List.of(1, 2)), rows);
    assertThat(declared()).containsExactly(1);
    assertThat(fileOrders()).containsExactly(1);

    lake.copy(keyedBy(schema, List.of(2, 1)), rows);
    assertThat(declared()).isEmpty();
    assertThat(fileOrders()).containsExactly(0);
  }

  @Test
  void theOrderFollowsTheKeyAlsoWhenItsColumnGoes() {
    lake = new TableFixture(folder, NOTES, 3);
    lake.commit(KEYED, insert(1L, "b", "x"));
    // A commit that only parks a table names no key.
    lake.commit(TableSpec.of(lake.table(), List.of()));
    assertThat(declared()).containsExactly(1);

    Schema without = new Schema(NOTES.columns().subList(1, 3));
    lake.copy(keyedBy(without, List.of(2)), List.of(row("b", "x"), row("a", "y")));
    assertThat(declared()).containsExactly(2);
    assertThat(fileOrders()).containsExactly(2);

    lake.copy(
        TableFixture.with(keyedBy(without, List.of()), FirnColumns.KEY_PROPERTY, ""),
        List.of(row("a", "x"), row("b", "y")));
    assertThat(declared()).isEmpty();
    assertThat(fileOrders()).containsExactly(0);
    lake.assertRows(row("a", "x"), row("b", "y"));
  }

  @Test
  void aUsersOrderStaysAndNoFileClaimsIt() {
    lake = new TableFixture(folder, NOTES, 3);
    try (MergeWriter writer = lake.writer(KEYED)) {
      // It takes the id that the open writer expects for the key.
      lake.table().replaceSortOrder().desc("title").commit();
      lake.commit(writer, insert(1L, "a", "x"), insert(2L, "b", "y"));
    }

    assertThat(declared()).containsExactly(2);
    assertThat(fileOrders()).containsExactly(2);
    assertThat(lake.table().sortOrders().get(2).fields())
        .extracting(SortField::sourceId)
        .containsExactly(1);
  }

  @Test
  void maintenanceDeclaresTheOrderOfAnIdleTable() {
    lake = new TableFixture(folder, NOTES, 3);
    lake.commit(KEYED, insert(1L, "a", "x"));
    lake.table().replaceSortOrder().commit();
    long head = lake.head();

    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.maintenance().nextJob(TableFixture.ROUTINE, 0);
    }

    assertThat(declared()).containsExactly(1);
    assertThat(lake.head()).isEqualTo(head);
  }

  private void rewriteAll(TableSpec spec) {
    try (MergeWriter writer = lake.writer(spec)) {
      lake.compact(writer, ALL_FILES);
    }
  }

  private static TableSpec keyedBy(Schema schema, List<Integer> key) {
    return new TableSpec(schema, key, List.of(), Set.of(), Map.of());
  }

  private List<Integer> declared() {
    return lake.table().sortOrder().fields().stream().map(SortField::sourceId).toList();
  }

  private List<Integer> fileOrders() {
    return OtherEngine.files(lake.table()).stream().map(task -> task.file().sortOrderId()).toList();
  }
}

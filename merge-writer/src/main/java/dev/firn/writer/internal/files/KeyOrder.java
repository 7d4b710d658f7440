package dev.firn.writer.internal.files;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeyList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.arrow.vector.BaseIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.NullOrder;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SortDirection;
import org.apache.iceberg.SortField;
import org.apache.iceberg.SortOrder;
import org.apache.iceberg.SortOrderParser;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.JsonUtil;

/**
 * A table's key as an Iceberg sort order: ascending, with nulls first. It ends before the first
 * column that engines do not all order alike, and so may be unsorted.
 *
 * <p>Firn sorts each batch, but a source may send its batches in any order, as under a collation.
 * So a file gets the order's id only if a {@link Check} has seen all of its rows in that order.
 */
public final class KeyOrder {
  private final Schema schema;
  private final List<NestedField> fields;

  /** With the id that it has in the table, or will get there. */
  private final SortOrder order;

  KeyOrder(TableMetadata table, Schema schema, List<NestedField> key) {
    this.schema = schema;
    this.fields = sortable(key);
    int nextId = table.sortOrders().stream().mapToInt(SortOrder::orderId).max().orElse(0) + 1;
    this.order = fields.isEmpty() ? SortOrder.unsorted() : build(idIn(table).orElse(nextId));
  }

  public boolean isDeclaredIn(TableMetadata table) {
    return mayReplaceDefault(table)
        ? matches(table.sortOrder(), fields)
        : fields.isEmpty() || idIn(table).isPresent();
  }

  /**
   * Makes it the table's sort order. One that a user has chosen stays the default, and this one is
   * listed beside it.
   *
   * @param next is built from the table, and has this order's schema
   */
  public TableMetadata.Builder declare(TableMetadata table, TableMetadata.Builder next) {
    if (isDeclaredIn(table)) {
      return next;
    }
    return mayReplaceDefault(table) ? next.setDefaultSortOrder(order) : next.addSortOrder(order);
  }

  /**
   * A new file as it is to be committed to a table. Another order may have taken the id that it was
   * written with.
   */
  public DataFile withIdIn(TableMetadata table, DataFile file) {
    int written = Objects.requireNonNullElse(file.sortOrderId(), 0);
    int id = written == 0 ? 0 : idIn(table).orElse(0);
    if (id == written) {
      return file;
    }
    return DataFiles.builder(table.spec(file.specId()))
        .copy(file)
        .withSortOrder(id == 0 ? SortOrder.unsorted() : build(id))
        .build();
  }

  /** Whether the file's sort order leaves it possible that its rows are in key order. */
  boolean allows(DataFile file) {
    return fields.isEmpty() || Objects.equals(file.sortOrderId(), order.orderId());
  }

  /** Starts the check of one file, whose columns begin with the schema's. */
  Check newCheck() {
    return new Check();
  }

  /** Java's Iceberg takes UUIDs as signed, and engines differ about NaN and negative zero. */
  private static List<NestedField> sortable(List<NestedField> key) {
    return key.stream()
        .takeWhile(
            field ->
                switch (field.type().typeId()) {
                  case UUID, FLOAT, DOUBLE -> false;
                  default -> field.type().isPrimitiveType();
                })
        .toList();
  }

  /** True unless a user has chosen the table's order, and its columns stay. */
  private boolean mayReplaceDefault(TableMetadata table) {
    SortOrder present = table.sortOrder();
    return present.isUnsorted()
        || matches(present, sortable(FirnColumns.keyFields(table.schema(), table.properties())))
        || present.fields().stream().anyMatch(field -> schema.findField(field.sourceId()) == null);
  }

  private Optional<Integer> idIn(TableMetadata table) {
    return table.sortOrders().stream()
        .filter(stored -> matches(stored, fields))
        .map(SortOrder::orderId)
        .findFirst();
  }

  private static boolean matches(SortOrder stored, List<NestedField> columns) {
    List<SortField> terms = stored.fields();
    boolean same = terms.size() == columns.size();
    for (int i = 0; same && i < terms.size(); i++) {
      SortField term = terms.get(i);
      same =
          term.sourceId() == columns.get(i).fieldId()
              && term.transform().isIdentity()
              && term.direction() == SortDirection.ASC
              && term.nullOrder() == NullOrder.NULLS_FIRST;
    }
    return same;
  }

  /** Through JSON, because Iceberg's builder takes only names, which may be ambiguous. */
  private SortOrder build(int id) {
    ObjectNode json = JsonUtil.mapper().createObjectNode().put("order-id", id);
    ArrayNode terms = json.putArray("fields");
    for (NestedField field : fields) {
      terms
          .addObject()
          .put("transform", "identity")
          .put("source-id", field.fieldId())
          .put("direction", "asc")
          .put("null-order", "nulls-first");
    }
    return SortOrderParser.fromJson(schema, json);
  }

  /** Whether these are signed integers in ascending order. */
  private static boolean ascends(FieldVector vector, int from, int to) {
    if (!(vector instanceof BaseIntVector numbers) || vector.getNullCount() > 0) {
      return false;
    }
    int row = from + 1;
    while (row < to && numbers.getValueAsLong(row - 1) <= numbers.getValueAsLong(row)) {
      row++;
    }
    return row == to;
  }

  /** Watches the rows of one file. Keys compare as bytes just as Iceberg compares the values. */
  final class Check {
    private final KeyEncoder encoder = new KeyEncoder(fields);
    private final int[] columns = fields.stream().mapToInt(schema.columns()::indexOf).toArray();
    private final KeyList last = new KeyList();
    private boolean sorted = !fields.isEmpty();

    /** Takes the file's next rows, and a list to work in. */
    void add(List<FieldVector> vectors, int from, int to, KeyList keys) {
      if (!sorted || from == to) {
        return;
      }
      List<FieldVector> key = Arrays.stream(columns).mapToObj(vectors::get).toList();
      // A single integer, the commonest key, need not be encoded to be compared within the batch.
      boolean ascends = key.size() == 1 && ascends(key.get(0), from, to);
      keys.clear();
      for (int row = from; row < (ascends ? from + 1 : to); row++) {
        encoder.encode(key, null, row, keys.bytes());
        keys.endKey();
      }
      sorted = keys.isSorted() && (last.size() == 0 || last.compare(0, keys, 0) <= 0);
      last.clear();
      encoder.encode(key, null, to - 1, last.bytes());
      last.endKey();
    }

    SortOrder result() {
      return sorted ? order : SortOrder.unsorted();
    }
  }
}

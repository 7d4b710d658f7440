package dev.firn.writer;

import dev.firn.writer.internal.KeyEncoder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * A shape fitted to a table: the schema, partition spec and properties that files are written with.
 */
final class Layout {
  private final TableShape shape;
  private final List<NestedField> fields;
  private final PartitionSpec spec;
  private final Map<String, String> properties;
  private final int[] keyColumns;
  private final KeyEncoder keys;
  private final Schema schema;

  Layout(TableMetadata table, TableShape shape) {
    this(table, shape, table.schema().asStruct().field(TableShape.RESCUED) != null);
  }

  Layout(TableMetadata table, TableShape shape, boolean storesRescued) {
    List<NestedField> columns = shape.schema().columns();
    this.shape = shape;
    this.fields = Stream.concat(columns.stream(), Stream.of(rescuedField(table, shape))).toList();
    this.schema = new Schema(storesRescued ? fields : columns, shape.schema().identifierFieldIds());
    this.spec = PartitionSpecs.fit(table, schema, shape.partitioning());
    this.properties = new HashMap<>(table.properties());
    properties.putAll(shape.properties());
    this.keyColumns =
        shape.key().isEmpty()
            ? IntStream.range(0, columns.size()).toArray()
            : shape.key().stream().mapToInt(this::column).toArray();
    this.keys = new KeyEncoder(Arrays.stream(keyColumns).mapToObj(fields::get).toList());
  }

  TableShape shape() {
    return shape;
  }

  Schema schema() {
    return schema;
  }

  PartitionSpec spec() {
    return spec;
  }

  Map<String, String> properties() {
    return properties;
  }

  /** The fields of a batch: the shape's, then the rescued values, whether stored yet or not. */
  List<NestedField> fields() {
    return fields;
  }

  int rescuedColumn() {
    return fields.size() - 1;
  }

  boolean storesRescued() {
    return schema.columns().size() == fields.size();
  }

  int column(int fieldId) {
    return fields.indexOf(shape.schema().findField(fieldId));
  }

  /** The column that marks deleted rows, or -1 where they are removed. */
  int deletedColumn() {
    return shape.rules().contains(TableShape.Rule.SOFT_DELETES)
        ? column(shape.schema().asStruct().field(TableShape.DELETED).fieldId())
        : -1;
  }

  boolean isKeyless() {
    return shape.key().isEmpty();
  }

  /** The columns that identify a row: the key's, or without one all of them. */
  int[] keyColumns() {
    return keyColumns.clone();
  }

  int[] keyColumnsAnd(List<Integer> fieldIds) {
    return IntStream.concat(Arrays.stream(keyColumns), fieldIds.stream().mapToInt(this::column))
        .distinct()
        .toArray();
  }

  KeyEncoder keys() {
    return keys;
  }

  List<FieldVector> keyVectors(List<FieldVector> vectors) {
    return Arrays.stream(keyColumns).mapToObj(vectors::get).toList();
  }

  /** Makes this the table's current layout. */
  TableMetadata applyTo(TableMetadata table) {
    TableMetadata.Builder builder = TableMetadata.buildFrom(table);
    if (!schema.sameSchema(table.schema())) {
      builder.setCurrentSchema(schema, Math.max(table.lastColumnId(), schema.highestFieldId()));
    }
    if (spec.specId() != table.defaultSpecId()) {
      builder.setDefaultPartitionSpec(spec);
    }
    return builder.setProperties(shape.properties()).build();
  }

  private static NestedField rescuedField(TableMetadata table, TableShape shape) {
    NestedField stored = table.schema().asStruct().field(TableShape.RESCUED);
    if (stored != null) {
      return stored;
    }
    int last = Math.max(table.lastColumnId(), shape.schema().highestFieldId());
    Type text = Types.StringType.get();
    return NestedField.optional(
        last + 1, TableShape.RESCUED, Types.MapType.ofOptional(last + 2, last + 3, text, text));
  }
}

package dev.firn.writer.internal;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.feed.internal.FirnColumns;
import dev.firn.feed.internal.KeyEncoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.PropertyUtil;

/**
 * A shape fitted to a table: the schema, partition spec and properties that files are written with.
 */
final class Layout {
  private static final long DEFAULT_FILE_BYTES = 256L << 20;

  /**
   * Commits are many and small, so manifests are merged and old versions dropped sooner than
   * Iceberg would.
   */
  private static final Map<String, String> DEFAULTS =
      Map.of(
          TableProperties.MANIFEST_MIN_MERGE_COUNT,
          "8",
          TableProperties.METADATA_PREVIOUS_VERSIONS_MAX,
          "10");

  private final TableMetadata base;
  private final TableShape shape;
  private final List<NestedField> fields;
  private final PartitionSpec spec;
  private final Map<String, String> properties;
  private final Set<Integer> stampIds;
  private final int[] keyColumns;
  private final KeyEncoder keys;
  private final Schema schema;
  private final boolean keepsLineage;

  Layout(TableMetadata table, TableShape shape) {
    this(table, shape, table.schema().asStruct().field(TableShape.RESCUED) != null);
  }

  Layout(TableMetadata table, TableShape shape, boolean storesRescued) {
    this(table, shape, rescuedField(table, shape), storesRescued, RowLineage.isKeptIn(table));
  }

  private Layout(
      TableMetadata table,
      TableShape shape,
      NestedField rescued,
      boolean storesRescued,
      boolean keepsLineage) {
    List<NestedField> columns = shape.schema().columns();
    this.base = table;
    this.keepsLineage = keepsLineage;
    this.shape = shape;
    this.fields = Stream.concat(columns.stream(), Stream.of(rescued)).toList();
    this.schema = new Schema(storesRescued ? fields : columns, shape.schema().identifierFieldIds());
    this.spec = PartitionSpecs.fit(table, schema, shape.partitioning());
    this.properties = new HashMap<>(table.properties());
    properties.putAll(shape.properties());
    this.stampIds = FirnColumns.stamps(schema);
    this.keyColumns = identifyingIds().stream().mapToInt(this::column).toArray();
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

  boolean nullKeepsValue() {
    return shape.rules().contains(TableShape.Rule.NULL_KEEPS_VALUE);
  }

  int versionColumn() {
    return column(requireNonNull(shape.versioning()).fieldId());
  }

  /** The layout of files that have only the key's columns, and after them the version. */
  Layout keyAndVersion() {
    return keyAnd(List.of(fields.get(versionColumn())));
  }

  Layout keyAnd(List<NestedField> more) {
    List<NestedField> columns = new ArrayList<>(keys.fields());
    columns.addAll(more);
    TableShape narrow =
        new TableShape(
            new Schema(columns),
            shape.key(),
            List.of(),
            Set.of(),
            Map.of(TableProperties.DEFAULT_WRITE_METRICS_MODE, "truncate(64)"));
    return new Layout(base, narrow, fields.get(rescuedColumn()), storesRescued(), false);
  }

  /** Whether its files hold rows of a table that has {@link RowLineage}. */
  boolean keepsLineage() {
    return keepsLineage;
  }

  boolean isKeyless() {
    return shape.key().isEmpty();
  }

  boolean isEventLog() {
    return FirnColumns.isEventLog(schema);
  }

  /** Whether files are to be in the order of {@link #keys}. */
  boolean hasOrder() {
    return !isKeyless() || isEventLog();
  }

  /** Whether the column is one that {@link Stamps} fills. */
  boolean isStamp(int column) {
    return stampIds.contains(fields.get(column).fieldId());
  }

  long fileBytes() {
    return PropertyUtil.propertyAsLong(
        properties, TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, DEFAULT_FILE_BYTES);
  }

  boolean copiesOnWrite() {
    return PropertyUtil.propertyAsBoolean(properties, TableShape.COPY_ON_WRITE, false);
  }

  /** The columns that identify a row: the key's, an event's number, or else all of its values. */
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
    Map<String, String> changed = new HashMap<>(DEFAULTS);
    changed.keySet().removeAll(table.properties().keySet());
    if (!isKeyless()) {
      changed.put(
          FirnColumns.KEY_PROPERTY,
          shape.key().stream().map(String::valueOf).collect(joining(",")));
    }
    changed.putAll(shape.properties());
    return builder.setProperties(changed).build();
  }

  boolean isStoredIn(TableMetadata table) {
    return schema.sameSchema(table.schema()) && spec.specId() == table.defaultSpecId();
  }

  private List<Integer> identifyingIds() {
    if (isEventLog()) {
      return List.of(schema.asStruct().field(FirnColumns.EVENT_NUMBER).fieldId());
    }
    return !isKeyless()
        ? shape.key()
        : shape.schema().columns().stream()
            .map(NestedField::fieldId)
            .filter(id -> !stampIds.contains(id))
            .toList();
  }

  private static NestedField rescuedField(TableMetadata table, TableShape shape) {
    NestedField stored = table.schema().asStruct().field(TableShape.RESCUED);
    if (stored != null) {
      return stored;
    }
    return FirnColumns.rescuedFieldAfter(
        Math.max(table.lastColumnId(), shape.schema().highestFieldId()));
  }
}

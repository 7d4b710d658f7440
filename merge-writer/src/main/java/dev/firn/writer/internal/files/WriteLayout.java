package dev.firn.writer.internal.files;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.MergeRule;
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
 * A {@link TableSpec} applied to a table: the schema, partition spec and properties that files are
 * written with.
 */
public final class WriteLayout {
  private static final long DEFAULT_FILE_BYTES = 256L << 20;

  /**
   * Commits are many and small, so manifests are merged and old versions dropped sooner than
   * Iceberg would. A version must still outlast a slow reader that has just asked the catalog.
   */
  private static final Map<String, String> DEFAULTS =
      Map.of(
          TableProperties.MANIFEST_MIN_MERGE_COUNT,
          "8",
          TableProperties.METADATA_PREVIOUS_VERSIONS_MAX,
          "50");

  private final TableMetadata base;
  private final TableSpec tableSpec;
  private final List<NestedField> fields;
  private final PartitionSpec partitionSpec;
  private final Map<String, String> properties;
  private final Set<Integer> metadataColumnIds;
  private final int[] keyColumns;
  private final KeyEncoder keyEncoder;
  private final KeyOrder keyOrder;
  private final Schema schema;
  private final boolean keepsLineage;

  public WriteLayout(TableMetadata table, TableSpec tableSpec) {
    this(table, tableSpec, table.schema().asStruct().field(TableSpec.RESCUED) != null);
  }

  WriteLayout(TableMetadata table, TableSpec spec, boolean storesRescued) {
    this(table, spec, rescuedField(table, spec), storesRescued, RowLineage.isKeptIn(table));
  }

  private WriteLayout(
      TableMetadata table,
      TableSpec tableSpec,
      NestedField rescued,
      boolean storesRescued,
      boolean keepsLineage) {
    List<NestedField> columns = tableSpec.schema().columns();
    this.base = table;
    this.keepsLineage = keepsLineage;
    this.tableSpec = tableSpec;
    this.fields = Stream.concat(columns.stream(), Stream.of(rescued)).toList();
    this.schema =
        new Schema(storesRescued ? fields : columns, tableSpec.schema().identifierFieldIds());
    this.partitionSpec = PartitionSpecs.findOrCreate(table, schema, tableSpec.partitioning());
    this.properties = new HashMap<>(table.properties());
    properties.putAll(tableSpec.properties());
    this.metadataColumnIds = FirnColumns.metadataFieldIds(schema);
    this.keyColumns = identifyingIds().stream().mapToInt(this::column).toArray();
    this.keyEncoder = new KeyEncoder(Arrays.stream(keyColumns).mapToObj(fields::get).toList());
    // A commit that only changes a table's state names no key, and leaves the stored one.
    List<NestedField> key =
        hasOrder() ? keyEncoder.fields() : FirnColumns.keyFields(schema, properties);
    this.keyOrder = new KeyOrder(table, schema, key);
  }

  public TableSpec tableSpec() {
    return tableSpec;
  }

  public Schema schema() {
    return schema;
  }

  public PartitionSpec partitionSpec() {
    return partitionSpec;
  }

  Map<String, String> properties() {
    return properties;
  }

  /** The fields of a batch: the spec's, then the rescued values, whether stored yet or not. */
  public List<NestedField> fields() {
    return fields;
  }

  public int rescuedColumn() {
    return fields.size() - 1;
  }

  public boolean storesRescued() {
    return schema.columns().size() == fields.size();
  }

  public int column(int fieldId) {
    return fields.indexOf(tableSpec.schema().findField(fieldId));
  }

  /** The column that marks deleted rows, or -1 where they are removed. */
  public int deletedColumn() {
    return has(MergeRule.SOFT_DELETES)
        ? column(tableSpec.schema().asStruct().field(TableSpec.DELETED).fieldId())
        : -1;
  }

  public boolean has(MergeRule rule) {
    return tableSpec.rules().contains(rule);
  }

  public boolean nullKeepsValue() {
    return has(MergeRule.NULL_KEEPS_VALUE);
  }

  public int versionColumn() {
    return column(requireNonNull(tableSpec.versioning()).fieldId());
  }

  /** The layout of files that have only the key's columns, and after them the version. */
  public WriteLayout keyAndVersionLayout() {
    return keyLayoutWith(List.of(fields.get(versionColumn())));
  }

  public WriteLayout keyLayoutWith(List<NestedField> more) {
    List<NestedField> columns = new ArrayList<>(keyEncoder.fields());
    columns.addAll(more);
    TableSpec narrow =
        new TableSpec(
            new Schema(columns),
            tableSpec.key(),
            List.of(),
            Set.of(),
            Map.of(TableProperties.DEFAULT_WRITE_METRICS_MODE, "truncate(64)"));
    return new WriteLayout(base, narrow, fields.get(rescuedColumn()), storesRescued(), false);
  }

  WriteLayout withKey(List<Integer> key) {
    TableSpec keyed =
        new TableSpec(
            tableSpec.schema(), key, tableSpec.partitioning(), Set.of(), tableSpec.properties());
    return new WriteLayout(base, keyed, fields.get(rescuedColumn()), storesRescued(), keepsLineage);
  }

  /** Whether its files hold rows of a table that has {@link RowLineage}. */
  public boolean keepsLineage() {
    return keepsLineage;
  }

  public boolean isKeyless() {
    return tableSpec.key().isEmpty();
  }

  public boolean isEventLog() {
    return FirnColumns.isEventLog(schema);
  }

  /** Whether files are to be in the order of {@link #keyEncoder}. */
  boolean hasOrder() {
    return !isKeyless() || isEventLog();
  }

  /** Whether the column is one that {@code MetadataColumnWriter} fills. */
  public boolean isMetadataColumn(int column) {
    return metadataColumnIds.contains(fields.get(column).fieldId());
  }

  public long targetFileBytes() {
    return PropertyUtil.propertyAsLong(
        properties, TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, DEFAULT_FILE_BYTES);
  }

  public boolean copiesOnWrite() {
    return PropertyUtil.propertyAsBoolean(properties, TableSpec.COPY_ON_WRITE, false);
  }

  /** The columns that identify a row: the key's, an event's number, or else all of its values. */
  public int[] keyColumns() {
    return keyColumns.clone();
  }

  public int[] keyColumnsAnd(List<Integer> fieldIds) {
    return IntStream.concat(Arrays.stream(keyColumns), fieldIds.stream().mapToInt(this::column))
        .distinct()
        .toArray();
  }

  public KeyEncoder keyEncoder() {
    return keyEncoder;
  }

  public KeyOrder keyOrder() {
    return keyOrder;
  }

  public List<FieldVector> keyVectors(List<FieldVector> vectors) {
    return Arrays.stream(keyColumns).mapToObj(vectors::get).toList();
  }

  /** Makes this the table's current layout. */
  public TableMetadata applyTo(TableMetadata table) {
    TableMetadata.Builder builder = TableMetadata.buildFrom(table);
    if (!schema.sameSchema(table.schema())) {
      builder.setCurrentSchema(schema, Math.max(table.lastColumnId(), schema.highestFieldId()));
    }
    if (partitionSpec.specId() != table.defaultSpecId()) {
      builder.setDefaultPartitionSpec(partitionSpec);
    }
    Map<String, String> changed = new HashMap<>(DEFAULTS);
    changed.keySet().removeAll(table.properties().keySet());
    if (!isKeyless()) {
      changed.put(
          FirnColumns.KEY_PROPERTY,
          tableSpec.key().stream().map(String::valueOf).collect(joining(",")));
    }
    changed.putAll(tableSpec.properties());
    return keyOrder.declare(table, builder).setProperties(changed).build();
  }

  public boolean isStoredIn(TableMetadata table) {
    return schema.sameSchema(table.schema()) && partitionSpec.specId() == table.defaultSpecId();
  }

  private List<Integer> identifyingIds() {
    if (isEventLog()) {
      return List.of(schema.asStruct().field(FirnColumns.EVENT_NUMBER).fieldId());
    }
    return !isKeyless()
        ? tableSpec.key()
        : tableSpec.schema().columns().stream()
            .map(NestedField::fieldId)
            .filter(id -> !metadataColumnIds.contains(id))
            .toList();
  }

  private static NestedField rescuedField(TableMetadata table, TableSpec spec) {
    NestedField stored = table.schema().asStruct().field(TableSpec.RESCUED);
    if (stored != null) {
      return stored;
    }
    return FirnColumns.rescuedFieldAfter(
        Math.max(table.lastColumnId(), spec.schema().highestFieldId()));
  }
}

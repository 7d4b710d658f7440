package dev.firn.writer.history;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.merge.HistoryColumns;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.MergeRule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * How a table's columns map to those of its history table, which has field ids of its own.
 *
 * <p>A column follows its field's name and type. One that the table no longer has is
 * <i>retired</i>: it stays for the earlier versions, under a numbered name if its own is needed.
 * When the table hides a column that it had stored, all retired columns go, since any may hold its
 * values.
 */
final class HistoryMapping {
  /**
   * Where a column of the history gets its values from, when rows are written again.
   *
   * @param isStored false for a field that the files lack, so that rescued values under its name
   *     are another column's
   */
  record ColumnSource(
      NestedField field, @Nullable UnaryOperator<Object> convert, boolean isStored) {
    ColumnSource(NestedField field, @Nullable UnaryOperator<Object> convert) {
      this(field, convert, true);
    }
  }

  /** Says how a column's stored values become those of another field, if they can. */
  interface Converter {
    Converter NONE = (from, to) -> Optional.empty();

    Optional<UnaryOperator<Object>> find(NestedField from, NestedField to);
  }

  private static final String PARTITION_FIELD = "_valid_to_month";

  private final TableMetadata history;
  private final TableSpec table;
  private final Map<Integer, Integer> fieldIds = new LinkedHashMap<>();
  private final Map<Integer, ColumnSource> converted = new HashMap<>();
  private final Set<String> names = new HashSet<>();
  private final List<NestedField> fields = new ArrayList<>();
  private final boolean purges;
  private int lastId;

  /**
   * @param purges whether the history may have values that are now to be hidden
   */
  HistoryMapping(TableMetadata history, TableSpec table, boolean purges, Converter converter) {
    this.table = table;
    this.history = history;
    this.purges = purges;
    this.lastId = history.lastColumnId();
    Map<Integer, Integer> stored = HistoryColumns.parseFieldIds(history.properties());
    Map<Integer, NestedField> unused = new LinkedHashMap<>();
    dataColumns(history.schema()).stream()
        .filter(field -> HistoryColumns.PERIOD.findField(field.fieldId()) == null)
        .forEach(field -> unused.put(field.fieldId(), field));
    HistoryColumns.PERIOD.columns().forEach(field -> names.add(field.name()));
    names.add(PARTITION_FIELD);
    List<NestedField> columns = dataColumns(table.schema());
    Map<Integer, String> newNames = new HashMap<>();
    columns.stream()
        .filter(field -> names.add(field.name().toLowerCase(Locale.ROOT)))
        .forEach(field -> newNames.put(field.fieldId(), field.name()));
    Set<Integer> followed = new HashSet<>();
    columns.forEach(field -> followed.add(stored.getOrDefault(field.fieldId(), -1)));

    for (NestedField column : columns) {
      String name = newNames.computeIfAbsent(column.fieldId(), id -> freeName(column.name()));
      NestedField former = unused.get(stored.getOrDefault(column.fieldId(), -1));
      NestedField field = former == null ? null : follow(former, column, name);
      if (field == null) {
        field = add(column, name);
        NestedField namesake = history.schema().asStruct().field(name);
        if (!purges
            && namesake != null
            && stored.containsValue(namesake.fieldId())
            && !followed.contains(namesake.fieldId())) {
          int id = field.fieldId();
          converter
              .find(namesake, column)
              .ifPresent(convert -> converted.put(id, new ColumnSource(namesake, convert)));
        }
      }
      unused.remove(field.fieldId());
      fields.add(field);
      fieldIds.put(column.fieldId(), field.fieldId());
    }
    converted.values().forEach(source -> unused.remove(source.field.fieldId()));
    for (NestedField retired : purges ? List.<NestedField>of() : unused.values()) {
      fields.add(NestedField.from(retired).withName(freeName(retired.name())).asOptional().build());
    }
    fields.addAll(HistoryColumns.PERIOD.columns());
  }

  /** The columns that have the source's values. */
  static List<NestedField> dataColumns(Schema schema) {
    Set<Integer> metadata = FirnColumns.metadataFieldIds(schema);
    return schema.columns().stream()
        .filter(field -> !metadata.contains(field.fieldId()))
        .filter(field -> !Set.of(TableSpec.RESCUED, TableSpec.DELETED).contains(field.name()))
        .toList();
  }

  /**
   * Current versions have a partition of their own, so that neither a change nor the compaction
   * that follows it has to read earlier ones.
   */
  TableSpec spec(Map<String, String> properties) {
    List<Integer> key = new ArrayList<>();
    Set<MergeRule> rules = new HashSet<>();
    if (!table.key().isEmpty()) {
      table.key().forEach(id -> key.add(requireNonNull(fieldIds.get(id))));
      key.add(HistoryColumns.VALID_TO_ID);
      // Whether a change may lack its row is for the table to judge.
      rules.add(MergeRule.MISSING_ROWS);
      if (table.rules().contains(MergeRule.NULL_KEEPS_VALUE)) {
        rules.add(MergeRule.NULL_KEEPS_VALUE);
      }
    }
    Map<String, String> all = new HashMap<>(properties);
    all.put(HistoryColumns.FIELD_IDS, HistoryColumns.formatFieldIds(fieldIds));
    all.put(FirnColumns.KEY_PROPERTY, key.stream().map(String::valueOf).collect(joining(",")));
    return new TableSpec(
        new Schema(fields),
        key,
        List.of(new TableSpec.Partitioning(HistoryColumns.VALID_TO_ID, Transforms.month())),
        rules,
        all);
  }

  List<NestedField> tableColumns() {
    return table.schema().columns();
  }

  /** The fields of the history that have the values of some fields of the table. */
  Set<Integer> historyIds(Set<Integer> tableIds) {
    return tableIds.stream()
        .map(fieldIds::get)
        .filter(Objects::nonNull)
        .collect(Collectors.toSet());
  }

  /** Whether the history's files cannot stay. Rescued values are stored by their columns' names. */
  boolean needsRewrite() {
    Set<Integer> rescued = RescueTracker.storedFieldIds(history.properties());
    return purges
        || !converted.isEmpty()
        || fields.stream()
            .filter(field -> rescued.contains(field.fieldId()))
            .anyMatch(
                field -> !field.name().equals(history.schema().findColumnName(field.fieldId())));
  }

  /** The fields that have rescued values once the history's files are rewritten. */
  Set<Integer> rescuedIds() {
    Set<Integer> stored = RescueTracker.storedFieldIds(history.properties());
    Set<Integer> ids = new HashSet<>();
    storedSources()
        .forEach(
            (id, source) -> {
              if (stored.contains(source.field.fieldId())) {
                ids.add(id);
              }
            });
    return ids;
  }

  /** For each field of the history, where its present files have the values, if anywhere. */
  Map<Integer, ColumnSource> storedSources() {
    Map<Integer, ColumnSource> sources = new HashMap<>(converted);
    for (NestedField field : fields) {
      String name = history.schema().findColumnName(field.fieldId());
      sources.putIfAbsent(
          field.fieldId(),
          name == null
              ? new ColumnSource(field, null, false)
              : new ColumnSource(NestedField.from(field).withName(name).build(), null));
    }
    return sources;
  }

  /** For each field of the history that the table has, how to read it from the table's files. */
  Map<Integer, ColumnSource> tableSources() {
    Schema schema = new Schema(fields);
    Map<Integer, ColumnSource> sources = new LinkedHashMap<>();
    fieldIds.forEach(
        (tableId, id) -> {
          sources.put(id, readAs(table.schema().findField(tableId), schema.findType(id)));
        });
    return sources;
  }

  /** The same for another table's history: see {@link HistoryTable#inherit}. */
  Map<Integer, ColumnSource> formerSources(Table former, Map<Integer, Integer> formerIds) {
    Schema schema = new Schema(fields);
    Map<Integer, Integer> stored = HistoryColumns.parseFieldIds(former.properties());
    Map<Integer, ColumnSource> sources = new HashMap<>();
    HistoryColumns.PERIOD
        .columns()
        .forEach(field -> sources.put(field.fieldId(), new ColumnSource(field, null)));
    fieldIds.forEach(
        (tableId, id) -> {
          NestedField field =
              former
                  .schema()
                  .findField(stored.getOrDefault(formerIds.getOrDefault(tableId, -1), -1));
          if (field != null && ValueConversions.isInPlace(field.type(), schema.findType(id))) {
            sources.put(id, readAs(field, schema.findType(id)));
          }
        });
    return sources;
  }

  private static ColumnSource readAs(NestedField field, Type type) {
    return new ColumnSource(
        NestedField.from(field).ofType(ValueConversions.retyped(field, type)).asOptional().build(),
        null);
  }

  /** The history's type is the wider one if the commit that was to widen the table has failed. */
  private static @Nullable NestedField follow(NestedField former, NestedField column, String name) {
    NestedField.Builder field = NestedField.from(former).withName(name);
    if (ValueConversions.isInPlace(former.type(), column.type())) {
      return field.ofType(ValueConversions.retyped(former, column.type())).build();
    }
    return ValueConversions.isInPlace(column.type(), former.type()) ? field.build() : null;
  }

  private NestedField add(NestedField column, String name) {
    NestedField.Builder field =
        NestedField.from(column).withId(++lastId).withName(name).asOptional();
    if (column.type().isListType()) {
      field.ofType(Types.ListType.ofOptional(++lastId, column.type().asListType().elementType()));
    }
    return field.build();
  }

  private String freeName(String wanted) {
    String name = wanted;
    for (int number = 2; !names.add(name.toLowerCase(Locale.ROOT)); number++) {
      name = wanted + "_" + number;
    }
    return name;
  }
}

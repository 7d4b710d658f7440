package dev.firn.engine.plan;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TypePromotions;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SingleValueParser;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableUtil;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Maps a source table's columns to the fields of its Iceberg table, as a {@link TableMapping}. Each
 * {@link SourceColumn} arrives with its Iceberg type; rules and {@link NumberColumnTypes} may
 * override that.
 *
 * <p>A column keeps its field id for as long as Iceberg can read its old files under its new name
 * and type. Only key columns are required: unread log may hold nulls from before a constraint, and
 * a rescued value leaves a null in its column.
 */
public final class SchemaMapper {
  private static final int FIRST_VERSION_WITH_DEFAULTS = 3;

  private final SourceTable source;
  private final TableRule rule;
  private final @Nullable Table table;
  private final Schema schema;
  private final TableState state;
  private final SystemColumns systemColumns;
  private final NumberColumnTypes numbers;
  private final int formatVersion;
  private final Set<Integer> rescuedFieldIds;
  private final boolean replacesFiles;
  private final List<String> copyReasons = new ArrayList<>();
  private int lastId;

  /**
   * @param table the lake's table, or null to map a new one
   * @param replacesFiles whether a copy is about to replace every file
   */
  private SchemaMapper(
      SourceTable source,
      TableRule rule,
      @Nullable Table table,
      TableState state,
      boolean replacesFiles) {
    this.source = source;
    this.rule = rule;
    this.table = table;
    this.state = state;
    this.replacesFiles = replacesFiles;
    this.schema = table == null ? new Schema() : table.schema();
    this.systemColumns = new SystemColumns(rule, schema);
    this.numbers =
        new NumberColumnTypes(source, rule, table == null ? Map.of() : table.properties());
    this.lastId =
        table == null ? 0 : ((HasTableOperations) table).operations().current().lastColumnId();
    this.formatVersion = table == null ? 0 : TableUtil.formatVersion(table);
    this.rescuedFieldIds = table == null ? Set.of() : MergeWriter.rescuedFields(table);
  }

  static TableMapping mapNewTable(SourceTable source, TableRule rule) {
    return new SchemaMapper(source, rule, null, TableState.UNKNOWN, true).map();
  }

  public static TableMapping mapExistingTable(
      SourceTable source, TableRule rule, Table table, TableState state, boolean replacesFiles) {
    return new SchemaMapper(source, rule, table, state, replacesFiles).map();
  }

  private TableMapping map() {
    List<SourceColumn> kept =
        source.columns().stream().filter(column -> !rule.column(column.name()).exclude()).toList();
    Map<SourceColumn, NestedField> former = new HashMap<>();
    kept.forEach(column -> formerField(column).ifPresent(field -> former.put(column, field)));
    List<NestedField> others = new ArrayList<>(foreignFields(former.values()));
    ColumnNameAllocator allocator = new ColumnNameAllocator();
    systemColumns.names().forEach(allocator::tryReserve);
    others.replaceAll(allocator::withUniqueName);
    Map<SourceColumn, String> names = assignNames(kept, former, allocator);
    former.keySet().removeAll(displacedColumns(former, names));
    Map<SourceColumn, NestedField> fields = new LinkedHashMap<>();
    kept.forEach(
        column ->
            fields.put(
                column, mapColumn(column, requireNonNull(names.get(column)), former.get(column))));
    retiredFields(fields.values(), others)
        .forEach(field -> others.add(allocator.withUniqueName(field)));
    Schema next = schema(fields, others);
    for (NestedField old : schema.columns()) {
      NestedField now = next.findField(old.fieldId());
      if (rescuedFieldIds.contains(old.fieldId())
          && (now == null || !now.name().equals(old.name()) || !now.type().equals(old.type()))) {
        copyReasons.add(
            "its column %s, which has rescued values, has changed".formatted(old.name()));
      }
    }
    if (table != null) {
      PartitionSpecHistory.orphanedField(table, next)
          .map("its files are partitioned by %s, whose column is gone"::formatted)
          .ifPresent(copyReasons::add);
    }
    List<Projection.Output> outputs = new ArrayList<>();
    fields.forEach(
        (column, field) ->
            outputs.add(output(column, field.type(), next.columns().indexOf(field))));
    TableSpec spec =
        new TableSpecBuilder(rule, next, fields)
            .build(source, key(fields), numbers.properties(fields, replacesFiles));
    return new TableMapping(
        new Projection(source, outputs), spec, nextState(fields), copyReasons.stream().findFirst());
  }

  private Optional<NestedField> formerField(SourceColumn column) {
    Optional<TableState.Column> stored = state.formerColumn(source, column);
    Optional<NestedField> known = stored.map(old -> schema.asStruct().field(old.fieldId()));
    // In a shared table, another pipeline's numbers may have given the column a new field.
    if (known.isPresent()
        || (stored.isPresent() && !(rule.shared() && numbers.firstType(column).isPresent()))) {
      return known;
    }
    return !state.hasContent() || rule.shared()
        ? Optional.ofNullable(schema.asStruct().field(column.name()))
            .filter(field -> !systemColumns.includes(field))
        : Optional.empty();
  }

  /** The columns that another pipeline or engine has added, which Firn must not drop. */
  private List<NestedField> foreignFields(Collection<NestedField> ours) {
    if (FirnColumns.isEventLog(schema) && !keepsHistory()) {
      return List.of();
    }
    Set<Integer> formerIds =
        state.columns().stream().map(TableState.Column::fieldId).collect(Collectors.toSet());
    return schema.columns().stream()
        .filter(field -> !ours.contains(field) && !systemColumns.includes(field))
        .filter(
            field -> rule.shared() || (state.hasContent() && !formerIds.contains(field.fieldId())))
        .toList();
  }

  /**
   * Assigns the lake's column names. Stored columns keep theirs, new columns get their own if it is
   * free, and the rest get a numbered one.
   */
  private Map<SourceColumn, String> assignNames(
      List<SourceColumn> columns,
      Map<SourceColumn, NestedField> former,
      ColumnNameAllocator allocator) {
    Map<SourceColumn, String> names = new HashMap<>();
    for (SourceColumn column : columns) {
      NestedField field = former.get(column);
      boolean renamed =
          state
              .formerColumn(source, column)
              .filter(old -> !old.source().name().equals(column.name()))
              .isPresent();
      if (field != null && !renamed && allocator.tryReserve(field.name())) {
        names.put(column, field.name());
      }
    }
    for (SourceColumn column : columns) {
      if (!names.containsKey(column) && allocator.tryReserve(column.name())) {
        names.put(column, column.name());
      }
    }
    columns.forEach(
        column ->
            names.computeIfAbsent(column, unused -> allocator.reserveNumbered(column.name())));
    return names;
  }

  /**
   * The columns with a partition field whose name another column is about to have. Each starts over
   * under a new field id, which frees the name.
   */
  private Set<SourceColumn> displacedColumns(
      Map<SourceColumn, NestedField> former, Map<SourceColumn, String> names) {
    Set<SourceColumn> displaced = new HashSet<>();
    if (table == null || rule.shared()) {
      return displaced;
    }
    for (Map.Entry<SourceColumn, String> name : names.entrySet()) {
      List<Integer> sourceIds = PartitionSpecHistory.sourceIdsOfField(table, name.getValue());
      former.forEach(
          (column, field) -> {
            if (sourceIds.contains(field.fieldId()) && !column.equals(name.getKey())) {
              displaced.add(column);
              copyReasons.add(
                  "its column %s has the name of a partition field of the column %s"
                      .formatted(name.getValue(), column.name()));
            }
          });
    }
    return displaced;
  }

  private NestedField mapColumn(SourceColumn column, String name, @Nullable NestedField former) {
    TableRule.ColumnRule treatment = rule.column(column.name());
    Optional<TableState.Column> stored = state.formerColumn(source, column);
    Type type =
        numbers
            .type(column, former, stored, replacesFiles)
            .orElseGet(() -> TableRuleValidator.lakeType(column, treatment));
    boolean required =
        !rule.writeMode().append()
            && source.key().contains(column.id())
            && !(source instanceof SupportsInferredSchema inferred && inferred.isInShardKey(column))
            && isNeverNull(type, treatment);
    if (former != null
        && TypePromotions.isInPlace(former.type(), type)
        && stored.map(old -> old.treatment().equals(treatment.describe())).orElse(true)) {
      return NestedField.from(former)
          .withName(name)
          .ofType(type.isListType() ? list(former.type().asListType().elementId(), type) : type)
          .isOptional(!required || (former.isOptional() && !replacesFiles))
          .build();
    }
    if (former != null && rule.shared()) {
      throw new FirnException.BadSettings(
          "%s: %s.%s is %s, but the shared table has it as %s. Set its type under columns."
              .formatted(rule.origin(), source.name(), column.name(), type, former.type()));
    }
    NestedField.Builder field =
        NestedField.builder()
            .withId(++lastId)
            .withName(name)
            .isOptional(!required || !replacesFiles);
    field.ofType(type.isListType() ? list(++lastId, type) : type);
    if (stored.isPresent() && stored.get().fieldId() < 0) {
      copyReasons.add(
          "the lake's rows lack the column %s, which was left out".formatted(column.name()));
    } else if (stored.isPresent()) {
      copyReasons.add(
          "Iceberg cannot change its column %s to %s in place".formatted(column.name(), type));
    } else if (!replacesFiles && !rule.writeMode().append()) {
      initialDefault(column, type)
          .ifPresent(value -> field.withInitialDefault(value).withWriteDefault(value));
    }
    return field.build();
  }

  /** The value of a new column in the files that are already there. */
  private Optional<Literal<?>> initialDefault(SourceColumn column, Type type) {
    SourceTable.InitialValue initial =
        source.initialValue(output(column, type, 0), state.fingerprint());
    Object value = initial.value();
    if (value == null && initial.exact()) {
      return Optional.empty();
    }
    if (value == null
        || !initial.exact()
        || !canStoreAsDefault(type, value)
        || formatVersion < FIRST_VERSION_WITH_DEFAULTS
        || rule.shared()) {
      copyReasons.add(
          "the lake cannot give the rows it has the default of the new column " + column.name());
      return Optional.empty();
    }
    return Optional.of(Expressions.lit(value).to(type));
  }

  /** Table metadata holds a default as JSON, where a float is read back by way of a double. */
  private static boolean canStoreAsDefault(Type type, Object value) {
    if (!isFloatingPoint(type)) {
      return type.isPrimitiveType();
    }
    return Double.isFinite(((Number) value).doubleValue())
        && value.equals(SingleValueParser.fromJson(type, SingleValueParser.toJson(type, value)));
  }

  private Schema schema(Map<SourceColumn, NestedField> fields, List<NestedField> others) {
    List<NestedField> all = new ArrayList<>(fields.values());
    all.addAll(others);
    if (rule.shared()) {
      // Pipelines would otherwise take turns at putting their own columns first.
      all.sort(Comparator.comparingInt(NestedField::fieldId));
    }
    all.addAll(systemColumns.fields(() -> ++lastId));
    List<NestedField> key = key(fields);
    boolean identifies =
        key.stream().allMatch(field -> field.isRequired() && !isFloatingPoint(field.type()));
    return new Schema(
        all,
        identifies ? key.stream().map(NestedField::fieldId).collect(Collectors.toSet()) : Set.of());
  }

  /**
   * The fields of an append table whose source columns were dropped or retyped. They stay, for the
   * earlier events.
   */
  private List<NestedField> retiredFields(Collection<NestedField> ours, List<NestedField> others) {
    Set<Integer> used =
        Stream.concat(ours.stream(), others.stream())
            .map(NestedField::fieldId)
            .collect(Collectors.toSet());
    return schema.columns().stream()
        .filter(
            field ->
                keepsHistory() && !systemColumns.includes(field) && !used.contains(field.fieldId()))
        .toList();
  }

  /**
   * Whether retired fields stay. They all go when a column becomes hidden, since any of them may
   * hold its earlier values.
   */
  private boolean keepsHistory() {
    return rule.writeMode().append()
        && FirnColumns.isEventLog(schema)
        && state.hasContent()
        && !state.storesHiddenValues(source, rule, schema);
  }

  private TableState nextState(Map<SourceColumn, NestedField> fields) {
    return new TableState(
        source.whyNotCaptured().isPresent() ? TableState.Status.COPIED : TableState.Status.LIVE,
        source.whyNotCaptured().map(CaptureObstacle::toString).orElse(""),
        source.identity(),
        source.fingerprint(),
        source.columns().stream()
            .map(
                column ->
                    new TableState.Column(
                        column,
                        rule.column(column.name()).describe(),
                        fields.containsKey(column) ? fields.get(column).fieldId() : -1))
            .toList(),
        source.key());
  }

  private List<NestedField> key(Map<SourceColumn, NestedField> fields) {
    if (rule.writeMode().append()) {
      return List.of();
    }
    return source.key().stream()
        .flatMap(id -> fields.entrySet().stream().filter(entry -> entry.getKey().id() == id))
        .map(Map.Entry::getValue)
        .toList();
  }

  private Projection.Output output(SourceColumn column, Type type, int batchColumn) {
    return new Projection.Output(
        column, type, rule.column(column.name()).mask(), batchColumn, numbers.isText(column));
  }

  /** Whether even a rescued value leaves something in the column. */
  private static boolean isNeverNull(Type type, TableRule.ColumnRule treatment) {
    return switch (type.typeId()) {
      case DECIMAL, TIME, LIST -> false;
      case INTEGER, LONG -> treatment.type() == null;
      default -> true;
    };
  }

  private static boolean isFloatingPoint(Type type) {
    return type.typeId() == Type.TypeID.FLOAT || type.typeId() == Type.TypeID.DOUBLE;
  }

  private static Type list(int elementId, Type list) {
    return Types.ListType.ofOptional(elementId, list.asListType().elementType());
  }
}

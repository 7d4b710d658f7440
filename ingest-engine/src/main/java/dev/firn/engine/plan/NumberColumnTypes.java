package dev.firn.engine.plan;

import dev.firn.columnar.text.NumberText;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TypePromotions;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.Table;
import org.apache.iceberg.UpdateProperties;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * The columns of one table whose type Firn chooses by their numbers, since the source's type allows
 * more than any of Iceberg's.
 *
 * <p>Such a column starts with the source's {@link SupportsNumberWidening#firstNumberType} and then
 * keeps the type that the lake has. When {@link NumberOverflowDetector} meets a number that does
 * not fit, it stores the required digits in a property of the table, and nothing of that cycle is
 * committed to it. A copy that replaces every file then takes a type with those digits. Otherwise
 * {@link NumberColumnRewrite} first gives the lake's own rows that type.
 */
public final class NumberColumnTypes {
  private static final String EXACT_PROPERTY = "firn.exact-numbers";

  private static final String DIGITS_PROPERTY_PREFIX = "firn.number-digits.";

  private final SourceTable source;
  private final TableRule rule;
  private final Map<String, String> properties;

  /** The ids of the columns that {@link #type} has made strings. */
  private final Set<Integer> textColumnIds = new HashSet<>();

  /** Takes the properties of the lake's table. */
  NumberColumnTypes(SourceTable source, TableRule rule, Map<String, String> properties) {
    this.source = source;
    this.rule = rule;
    this.properties = properties;
  }

  /** Stores that columns need more digits. Returns whether any stored value grew. */
  public static boolean storeDigits(
      Table table, SourceTable source, Map<SourceColumn, RequiredDigits> needed) {
    UpdateProperties update = table.updateProperties();
    boolean raised = false;
    for (Map.Entry<SourceColumn, RequiredDigits> column : needed.entrySet()) {
      RequiredDigits stored = stored(table.properties(), source, column.getKey());
      RequiredDigits all = stored.union(column.getValue());
      if (!all.equals(stored)) {
        update.set(digitsProperty(source, column.getKey()), all.toText());
        raised = true;
      }
    }
    if (raised) {
      update.commit();
    }
    return raised;
  }

  /** The columns that the lake does not have yet and whose first type lacks some digits. */
  public static Map<SourceColumn, RequiredDigits> ofNewColumns(
      SourceTable source, TableRule rule, TableState state, Map<String, RequiredDigits> byName) {
    NumberColumnTypes numbers = new NumberColumnTypes(source, rule, Map.of());
    Map<SourceColumn, RequiredDigits> needed = new HashMap<>();
    for (SourceColumn column : source.columns()) {
      RequiredDigits digits = byName.getOrDefault(column.name(), RequiredDigits.NONE);
      Type first = numbers.firstType(column).orElse(null);
      if (first != null
          && elementType(first).typeId() == Type.TypeID.DECIMAL
          && !digits.fitsIn(first)
          && state.formerColumn(source, column).isEmpty()) {
        needed.put(column, digits);
      }
    }
    return needed;
  }

  static String digitsProperty(SourceTable source, SourceColumn column) {
    // Pipelines that share a table, and events that were never committed, can repeat an id.
    return DIGITS_PROPERTY_PREFIX
        + String.join(
            ".",
            source.identity(),
            Integer.toString(column.id()),
            Integer.toHexString(column.name().hashCode()));
  }

  static Type elementType(Type type) {
    return type.isListType() ? type.asListType().elementType() : type;
  }

  /**
   * The property that is true once no such column can have a rounded number, as those of earlier
   * releases may. In a shared table it covers only the columns that this pipeline has.
   */
  String exactProperty() {
    List<String> names =
        source.columns().stream()
            .filter(column -> firstType(column).isPresent())
            .map(SourceColumn::name)
            .toList();
    return rule.shared()
        ? EXACT_PROPERTY + "." + Integer.toHexString(names.hashCode())
        : EXACT_PROPERTY;
  }

  /** The type that a column starts with, if Firn chooses it. */
  Optional<Type> firstType(SourceColumn column) {
    TableRule.ColumnRule treatment = rule.column(column.name());
    return treatment.hides() || treatment.type() != null
        ? Optional.empty()
        : SupportsNumberWidening.firstNumberType(source, column);
  }

  /** The outputs whose numbers may outgrow them. */
  List<Projection.Output> widenableOutputs(Projection projection) {
    return projection.outputs().stream()
        .filter(output -> elementType(output.type()).typeId() != Type.TypeID.STRING)
        .filter(output -> firstType(output.column()).isPresent())
        .toList();
  }

  /** The digits that have been stored for a column. */
  RequiredDigits storedDigits(SourceColumn column) {
    return stored(properties, source, column);
  }

  /** The type for a column whose numbers have outgrown the one that it has. */
  Type widen(Type outgrown, SourceColumn column, RequiredDigits digits) {
    // Iceberg can neither identify rows by a double, nor put it into buckets.
    boolean exact =
        source.key().contains(column.id())
            || rule.partitionBy().stream().anyMatch(term -> term.column().equals(column.name()));
    return (exact ? digits.withoutDoubles() : digits).widen(outgrown);
  }

  /**
   * The type of a column in a mapping, if Firn chooses it.
   *
   * @param former its field in the lake
   * @param stored what the pipeline has stored of it
   */
  Optional<Type> type(
      SourceColumn column,
      @Nullable NestedField former,
      Optional<TableState.Column> stored,
      boolean replacesFiles) {
    Type type = firstType(column).orElse(null);
    if (type == null) {
      return Optional.empty();
    }
    if (former != null && keepsLakeType(column, former, stored)) {
      type = former.type();
      if (NumberText.isUsedBy(former.fieldId(), properties)) {
        textColumnIds.add(column.id());
      }
    }
    boolean hasRows =
        !replacesFiles && former != null && TypePromotions.isInPlace(former.type(), type);
    if (!hasRows && !storedDigits(column).fitsIn(type)) {
      type = widen(type, column, storedDigits(column));
      if (elementType(type).typeId() == Type.TypeID.STRING) {
        textColumnIds.add(column.id());
      }
    }
    return Optional.of(type);
  }

  /** Whether {@link #type} has given a column {@link NumberText}. */
  boolean isText(SourceColumn column) {
    return textColumnIds.contains(column.id());
  }

  /** The table properties that go with the fields of a mapping. */
  Map<String, String> properties(Map<SourceColumn, NestedField> fields, boolean replacesFiles) {
    Map<String, String> more = new HashMap<>();
    fields.forEach(
        (column, field) -> {
          if (isText(column)) {
            more.put(NumberText.property(field.fieldId()), "true");
          }
          if (replacesFiles && firstType(column).isPresent()) {
            more.put(exactProperty(), "true");
          }
        });
    return more;
  }

  /** Whether the lake's type stays, rather than the column starting over. */
  private boolean keepsLakeType(
      SourceColumn column, NestedField former, Optional<TableState.Column> stored) {
    Type type = former.type();
    if (type.isListType() != column.type().isListType()
        || stored
            .filter(old -> !old.treatment().equals(rule.column(column.name()).describe()))
            .isPresent()) {
      return false;
    }
    Type sourceType = elementType(column.type());
    if (stored.isPresent()) {
      Type storedType = elementType(stored.get().source().type());
      return storedType.equals(sourceType) || !storedType.equals(elementType(type));
    }
    return elementType(type).equals(sourceType)
        || (rule.shared() && mayBeWidened(former, sourceType));
  }

  /** Whether another pipeline's numbers may have led to this type. */
  private boolean mayBeWidened(NestedField field, Type sourceType) {
    Type type = elementType(field.type());
    return NumberText.isUsedBy(field.fieldId(), properties)
        || (type instanceof Types.DecimalType decimal
            && decimal.precision() == RequiredDigits.MAX_DIGITS)
        || (type.typeId() == Type.TypeID.DOUBLE && sourceType.typeId() == Type.TypeID.LONG);
  }

  private static RequiredDigits stored(
      Map<String, String> properties, SourceTable source, SourceColumn column) {
    String text = properties.get(digitsProperty(source, column));
    return text == null ? RequiredDigits.NONE : RequiredDigits.parse(text);
  }
}

package dev.firn.engine.internal.plan;

import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.Promotions;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsNumberWidening;
import dev.firn.feed.internal.NumberText;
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
 * <p>Such a column starts with the source's {@link SourceTable#firstNumberType} and then keeps the
 * type that the lake has. When {@link NumberWatch} meets a number that does not fit, it notes the
 * digits in a property of the table, and nothing of that round is committed to it. A copy that
 * replaces every file then takes a type with those digits. Otherwise {@link NumberRewrite} first
 * gives the lake's own rows that type.
 */
public final class NumberColumns {
  private static final String EXACT = "firn.exact-numbers";

  private static final String DIGITS = "firn.number-digits.";
  private static final int MAX_DIGITS = 38;

  private final SourceTable source;
  private final TableRule rule;
  private final Map<String, String> properties;

  /** The ids of the columns that {@link #type} has made strings. */
  private final Set<Integer> texts = new HashSet<>();

  /** Takes the properties of the lake's table. */
  NumberColumns(SourceTable source, TableRule rule, Map<String, String> properties) {
    this.source = source;
    this.rule = rule;
    this.properties = properties;
  }

  /** Stores that columns need more digits. Returns whether that is news for any of them. */
  public static boolean note(Table table, SourceTable source, Map<SourceColumn, Digits> needed) {
    UpdateProperties update = table.updateProperties();
    boolean news = false;
    for (Map.Entry<SourceColumn, Digits> column : needed.entrySet()) {
      Digits stored = stored(table.properties(), source, column.getKey());
      Digits all = stored.and(column.getValue());
      if (!all.equals(stored)) {
        update.set(property(source, column.getKey()), all.toText());
        news = true;
      }
    }
    if (news) {
      update.commit();
    }
    return news;
  }

  /** The columns that the lake does not have yet and whose first type lacks some digits. */
  public static Map<SourceColumn, Digits> ofNewColumns(
      SourceTable source, TableRule rule, TableState state, Map<String, Digits> byName) {
    NumberColumns numbers = new NumberColumns(source, rule, Map.of());
    Map<SourceColumn, Digits> needed = new HashMap<>();
    for (SourceColumn column : source.columns()) {
      Digits digits = byName.getOrDefault(column.name(), Digits.NONE);
      Type first = numbers.firstType(column).orElse(null);
      if (first != null
          && element(first).typeId() == Type.TypeID.DECIMAL
          && !digits.fit(first)
          && state.former(source, column).isEmpty()) {
        needed.put(column, digits);
      }
    }
    return needed;
  }

  static String property(SourceTable source, SourceColumn column) {
    // Pipelines that share a table, and events that were never committed, can repeat an id.
    return DIGITS
        + String.join(
            ".",
            source.identity(),
            Integer.toString(column.id()),
            Integer.toHexString(column.name().hashCode()));
  }

  static Type element(Type type) {
    return type.isListType() ? type.asListType().elementType() : type;
  }

  /**
   * The property that is true once no such column can have a rounded number, as those of earlier
   * releases may. In a shared table it vouches only for the columns that this pipeline has.
   */
  String exactProperty() {
    List<String> names =
        source.columns().stream()
            .filter(column -> firstType(column).isPresent())
            .map(SourceColumn::name)
            .toList();
    return rule.shared() ? EXACT + "." + Integer.toHexString(names.hashCode()) : EXACT;
  }

  /** The type that a column starts with, if Firn chooses it. */
  Optional<Type> firstType(SourceColumn column) {
    TableRule.ColumnRule treatment = rule.column(column.name());
    return treatment.hides() || treatment.type() != null
        ? Optional.empty()
        : SupportsNumberWidening.firstNumberType(source, column);
  }

  /** The outputs whose numbers may outgrow them. */
  List<Projection.Output> growable(Projection projection) {
    return projection.outputs().stream()
        .filter(output -> element(output.type()).typeId() != Type.TypeID.STRING)
        .filter(output -> firstType(output.column()).isPresent())
        .toList();
  }

  /** The digits that have been noted for a column. */
  Digits noted(SourceColumn column) {
    return stored(properties, source, column);
  }

  /** The type for a column whose numbers have outgrown the one that it has. */
  Type typeAfter(Type outgrown, SourceColumn column, Digits digits) {
    // Iceberg can neither identify rows by a double, nor put it into buckets.
    boolean exact =
        source.key().contains(column.id())
            || rule.partitionBy().stream().anyMatch(term -> term.column().equals(column.name()));
    return (exact ? digits.withoutDoubles() : digits).typeAfter(outgrown);
  }

  /**
   * The type of a column in a design, if Firn chooses it.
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
    if (former != null && keeps(column, former, stored)) {
      type = former.type();
      if (NumberText.isIn(former.fieldId(), properties)) {
        texts.add(column.id());
      }
    }
    boolean hasRows = !replacesFiles && former != null && Promotions.isInPlace(former.type(), type);
    if (!hasRows && !noted(column).fit(type)) {
      type = typeAfter(type, column, noted(column));
      if (element(type).typeId() == Type.TypeID.STRING) {
        texts.add(column.id());
      }
    }
    return Optional.of(type);
  }

  /** Whether {@link #type} has given a column {@link NumberText}. */
  boolean isText(SourceColumn column) {
    return texts.contains(column.id());
  }

  /** The table properties that go with the fields of a design. */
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
  private boolean keeps(
      SourceColumn column, NestedField former, Optional<TableState.Column> stored) {
    Type type = former.type();
    if (type.isListType() != column.type().isListType()
        || stored
            .filter(old -> !old.treatment().equals(rule.column(column.name()).describe()))
            .isPresent()) {
      return false;
    }
    Type sourceType = element(column.type());
    if (stored.isPresent()) {
      Type storedType = element(stored.get().source().type());
      return storedType.equals(sourceType) || !storedType.equals(element(type));
    }
    return element(type).equals(sourceType) || (rule.shared() && isChosen(former, sourceType));
  }

  /** Whether another pipeline's numbers may have led to this type. */
  private boolean isChosen(NestedField field, Type sourceType) {
    Type type = element(field.type());
    return NumberText.isIn(field.fieldId(), properties)
        || (type instanceof Types.DecimalType decimal && decimal.precision() == MAX_DIGITS)
        || (type.typeId() == Type.TypeID.DOUBLE && sourceType.typeId() == Type.TypeID.LONG);
  }

  private static Digits stored(
      Map<String, String> properties, SourceTable source, SourceColumn column) {
    String text = properties.get(property(source, column));
    return text == null ? Digits.NONE : Digits.parse(text);
  }
}

package dev.firn.engine.plan;

import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TypePromotions;
import java.util.LinkedHashSet;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * Judges a schema change by the table's {@code compatibility}, a column at a time so that a refusal
 * can name the column.
 *
 * <p>The two questions are Avro's. <i>Backward</i> is asked of the lake's schema: can the new one
 * hold every old row? Only key columns are required there, so a constraint never matters, and a
 * type matters only if it can lose a value. <i>Forward</i> protects those who rely on the old
 * schema: do new rows still have every value that it promised, in a type that it can hold?
 */
final class CompatibilityChecker {
  private final TableState old;
  private final SourceTable table;
  private final TableRule rule;

  CompatibilityChecker(TableState old, SourceTable table, TableRule rule) {
    this.old = old;
    this.table = table;
    this.rule = rule;
  }

  /** The first change that the mode refuses, with the old and the new column and the cause. */
  Optional<String> findViolation() {
    if (rule.compatibility() == SchemaCompatibility.NONE) {
      return Optional.empty();
    }
    Set<TableState.Column> dropped = new LinkedHashSet<>(old.columns());
    for (SourceColumn column : table.columns()) {
      TableState.Column former = old.formerColumn(table, column).orElse(null);
      dropped.remove(former);
      if (former != null
          && !former.isHeld()
          && !rule.column(column.name()).exclude()
          && !former.source().equals(column)) {
        Optional<String> violation = checkChanged(former.source(), column);
        if (violation.isPresent()) {
          return violation;
        }
      }
    }
    return dropped.stream()
        .filter(column -> column.fieldId() >= 0 && checksForward() && isNeeded(column.source()))
        .findFirst()
        .map(column -> refusal(column.source(), null, oldReaderFails("they lack the column")));
  }

  private Optional<String> checkChanged(SourceColumn before, SourceColumn after) {
    TableRule.ColumnRule treatment = rule.column(after.name());
    ValueRange former = ValueRange.of(before, treatment, mayHaveBeenUnconstrained(before, after));
    ValueRange next = ValueRange.of(after, treatment, isUnconstrained(after));
    String cause = null;
    if (checksBackward() && !next.holds(former) && !takesAnyNumber(before, after)) {
      cause = "The new type cannot hold every value of the old one";
    } else if (checksForward() && !before.name().equals(after.name()) && isNeeded(before)) {
      cause = oldReaderFails("they lack the column");
    } else if (checksForward() && !before.nullable() && after.nullable()) {
      cause = oldReaderFails("they may hold nulls");
    } else if (checksForward() && !former.holds(next)) {
      cause = oldReaderFails("its type cannot hold every value of theirs");
    } else if (former.isText() != next.isText() || needsNewField(before, after, treatment)) {
      // A number of over 38 digits is described as a string, but usually stored as a decimal.
      cause = whyCopyCannotFill();
    }
    return Optional.ofNullable(cause).map(why -> refusal(before, after, why));
  }

  /** The type of an inferred column of numbers is only a start: it is widened for any number. */
  private boolean takesAnyNumber(SourceColumn before, SourceColumn after) {
    return table instanceof SupportsInferredSchema
        && SourceColumn.isNumber(before.type())
        && SourceColumn.isNumber(after.type())
        && before.type().isListType() == after.type().isListType();
  }

  private boolean isUnconstrained(SourceColumn column) {
    return !(table instanceof SupportsInferredSchema)
        && SupportsNumberWidening.firstNumberType(table, column).isPresent();
  }

  /**
   * Of a former type only the name is stored, and the source cannot be asked about it. One that has
   * all of a decimal's digits may have had more.
   */
  private boolean mayHaveBeenUnconstrained(SourceColumn before, SourceColumn after) {
    if (before.declaredType().equals(after.declaredType())) {
      return isUnconstrained(after);
    }
    return table instanceof SupportsNumberWidening
        && !(table instanceof SupportsInferredSchema)
        && NumberColumnTypes.elementType(before.type()) instanceof Types.DecimalType decimal
        && decimal.precision() == RequiredDigits.MAX_DIGITS;
  }

  private boolean needsNewField(
      SourceColumn before, SourceColumn after, TableRule.ColumnRule treatment) {
    Type former = TableRuleValidator.lakeType(before, treatment);
    Type next = TableRuleValidator.lakeType(after, treatment);
    return !former.equals(next)
        && !TypePromotions.isInPlace(
            former, SupportsNumberWidening.firstNumberType(table, after).orElse(next));
  }

  /** A copy gives a new field only the values that the source has. Null if there are no others. */
  private @Nullable String whyCopyCannotFill() {
    if (rule.shared()) {
      return "Iceberg cannot make it in place, and other pipelines' rows would lose their values."
          + " First give the column its old type under columns";
    }
    if (table instanceof SupportsInferredSchema && old.identity().equals(table.identity())) {
      // A replay of the events makes every row again.
      return null;
    }
    if (SchemaChangeValidator.hasSoftDeletes(rule)) {
      return "Iceberg cannot make it in place, and softly deleted rows would lose their values";
    }
    return rule.mergeRules().contains(TableRule.MergeRule.NULL_KEEPS_VALUE)
        ? "Iceberg cannot make it in place, and a copy would lose what merge: non-null has kept"
        : null;
  }

  private boolean checksBackward() {
    return rule.compatibility() != SchemaCompatibility.FORWARD;
  }

  private boolean checksForward() {
    return rule.compatibility() != SchemaCompatibility.BACKWARD;
  }

  /** Whether a reader has nothing to put in the column's place. */
  private static boolean isNeeded(SourceColumn column) {
    return !column.nullable() && !column.hasDefault();
  }

  private static String oldReaderFails(String why) {
    return "A reader with the old schema cannot read new rows: " + why;
  }

  private String refusal(SourceColumn before, @Nullable SourceColumn after, String cause) {
    return "compatibility: %s refuses the change from %s to %s. %s"
        .formatted(
            rule.compatibility().name().toLowerCase(Locale.ROOT),
            describe(before),
            after == null ? "no such column" : describe(after),
            cause);
  }

  private static String describe(SourceColumn column) {
    return "\"%s %s%s\""
        .formatted(column.name(), column.declaredType(), column.nullable() ? "" : " NOT NULL");
  }
}

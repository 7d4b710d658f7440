package dev.firn.events.schema;

import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.JsonEdits;
import dev.firn.source.column.ValueFitter;
import dev.firn.source.column.ValueText;
import dev.firn.source.config.TableRule;
import java.util.List;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/**
 * Finds the values that are of another kind than their column, such as a string among numbers. One
 * of its kind that the column cannot hold, such as NaN or a number with more digits, is not one.
 */
final class TypeConflicts {
  private TypeConflicts() {}

  static boolean isConflict(FieldType column, @Nullable Object value) {
    if (value == null
        || value == Fields.UNCHANGED
        || value instanceof JsonEdits
        || value instanceof Fields.Unfit) {
      return false;
    }
    Type type = column.type();
    return switch (type.typeId()) {
      case STRING ->
          switch (column.basis()) {
            case INFERRED -> !(value instanceof String);
            case JSON -> !(value instanceof Fields.JsonText);
            case OBJECT_ID, DECLARED, UNKNOWN -> false;
          };
      // Without a schema, JSON has no other way to write these.
      case INTEGER, LONG, FLOAT, DOUBLE, DECIMAL ->
          !(value instanceof Number
              || (value instanceof String text && ValueText.isNotFinite(text)));
      case LIST ->
          !(value instanceof List<?> elements)
              || elements.stream()
                  .anyMatch(
                      each ->
                          isConflict(FieldType.declared(type.asListType().elementType()), each));
      default -> ValueFitter.exact(value, type) == null && ValueFitter.nearest(value, type) == null;
    };
  }

  /** Whether the type that a rule declares has nothing at all to show for a value. */
  static boolean isUnreadable(TableRule.ColumnRule rule, Object value) {
    Type type = rule.type();
    if (type == null || rule.hides()) {
      return false;
    }
    Object read = DeclaredTypeReader.read(value, type, rule.from());
    return ValueFitter.exact(read, type) == null && ValueFitter.nearest(read, type) == null;
  }
}

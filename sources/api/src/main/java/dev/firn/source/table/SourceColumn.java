package dev.firn.source.table;

import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * A column of a source table.
 *
 * @param id stays with the column when it is renamed, and is never reused within the table
 * @param declaredType the type in the source's words
 * @param type the Iceberg type that holds it; the id of a list's element means nothing
 * @param hasDefault whether the source supplies a value when a writer gives none
 */
public record SourceColumn(
    int id, String name, String declaredType, Type type, boolean nullable, boolean hasDefault) {

  /** Whether a type is one of numbers, or of lists of them. */
  public static boolean isNumber(Type type) {
    return switch (type.typeId()) {
      case INTEGER, LONG, FLOAT, DOUBLE, DECIMAL -> true;
      case LIST -> isNumber(type.asListType().elementType());
      default -> false;
    };
  }

  /** Reads a type as it prints. */
  public static Type parseType(String text) {
    return text.startsWith("list<")
        ? Types.ListType.ofOptional(
            0, Types.fromPrimitiveString(text.substring("list<".length(), text.length() - 1)))
        : Types.fromPrimitiveString(text);
  }
}

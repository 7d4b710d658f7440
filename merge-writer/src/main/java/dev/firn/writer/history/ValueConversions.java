package dev.firn.writer.history;

import dev.firn.columnar.text.NumberText;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;
import org.jspecify.annotations.Nullable;

/** Converts a column's earlier values to its new type, where that loses nothing. */
final class ValueConversions {
  private static final Set<Type.TypeID> NUMBERS =
      Set.of(
          Type.TypeID.INTEGER,
          Type.TypeID.LONG,
          Type.TypeID.FLOAT,
          Type.TypeID.DOUBLE,
          Type.TypeID.DECIMAL);

  private ValueConversions() {}

  /** Whether Iceberg reads files of one type as the other, which may be the same. */
  static boolean isInPlace(Type from, Type to) {
    if (from.isListType() && to.isListType()) {
      return isInPlace(from.asListType().elementType(), to.asListType().elementType());
    }
    return from.equals(to)
        || (from.isPrimitiveType()
            && to.isPrimitiveType()
            && TypeUtil.isPromotionAllowed(from, to.asPrimitiveType()));
  }

  /** A field's type with the values of another type, and the same id for a list's element. */
  static Type retyped(NestedField field, Type values) {
    return values.isListType()
        ? Types.ListType.ofOptional(
            field.type().asListType().elementId(), values.asListType().elementType())
        : values;
  }

  /**
   * Converts values in Iceberg's internal form. It throws an {@link ArithmeticException} for a
   * number that the new type cannot hold.
   *
   * @param numberText whether a number's text is to be {@link NumberText}
   */
  static Optional<UnaryOperator<Object>> between(Type from, Type to, boolean numberText) {
    if (from.isListType() && to.isListType()) {
      return between(from.asListType().elementType(), to.asListType().elementType(), numberText)
          .map(each -> list -> convertAll((List<?>) list, each));
    }
    if (isInPlace(from, to)) {
      return Optional.of(
          value ->
              value instanceof Float real && to.typeId() == Type.TypeID.DOUBLE
                  ? (Object) real.doubleValue()
                  : value);
    }
    if (NUMBERS.contains(from.typeId()) && NUMBERS.contains(to.typeId())) {
      return Optional.of(value -> toNumber((Number) value, to));
    }
    if (from.typeId() == Type.TypeID.DATE && to.equals(Types.TimestampType.withoutZone())) {
      return Optional.of(
          days -> Math.multiplyExact((long) (Integer) days, TimeUnit.DAYS.toMicros(1)));
    }
    if (to.typeId() != Type.TypeID.STRING) {
      return Optional.empty();
    }
    if (NUMBERS.contains(from.typeId()) && numberText) {
      return Optional.of(value -> NumberText.of((Number) value));
    }
    return switch (from.typeId()) {
      case DECIMAL -> Optional.of(value -> ((BigDecimal) value).toPlainString());
      case DATE -> Optional.of(days -> DateTimeUtil.daysToIsoDate((Integer) days));
      case INTEGER, LONG, FLOAT, DOUBLE, BOOLEAN, UUID -> Optional.of(Object::toString);
      default -> Optional.empty();
    };
  }

  private static Object convertAll(List<?> elements, UnaryOperator<Object> convert) {
    List<@Nullable Object> converted = new ArrayList<>();
    elements.forEach(element -> converted.add(element == null ? null : convert.apply(element)));
    return converted;
  }

  private static Object toNumber(Number number, Type to) {
    if (!NumberText.isFinite(number)) {
      throw new ArithmeticException();
    }
    BigDecimal exact = NumberText.decimal(number);
    Number converted;
    if (to instanceof Types.DecimalType decimal) {
      BigDecimal scaled = exact.setScale(decimal.scale(), RoundingMode.UNNECESSARY);
      if (scaled.precision() > decimal.precision()) {
        throw new ArithmeticException();
      }
      return scaled;
    } else if (to.typeId() == Type.TypeID.INTEGER) {
      converted = exact.intValue();
    } else if (to.typeId() == Type.TypeID.LONG) {
      converted = exact.longValue();
    } else if (to.typeId() == Type.TypeID.FLOAT) {
      converted = exact.floatValue();
    } else {
      converted = exact.doubleValue();
    }
    if (!NumberText.isFinite(converted) || NumberText.decimal(converted).compareTo(exact) != 0) {
      throw new ArithmeticException();
    }
    return converted;
  }
}

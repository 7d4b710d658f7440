package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.text.NumberText;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.DateTimeException;
import java.util.List;
import java.util.UUID;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;
import org.jspecify.annotations.Nullable;

/**
 * Converts a value to the type of the column that has replaced its own. Values are in Iceberg's
 * internal form.
 */
final class ValueConverter {
  private static final long MICROS_PER_DAY = 86_400_000_000L;

  private ValueConverter() {}

  /**
   * Fails if the new type cannot hold the value. A guess would corrupt a consumer that subtracts
   * old values from its totals.
   */
  static @Nullable Object convert(@Nullable Object value, NestedField from, NestedField to) {
    try {
      return convert(value, from.type(), to.type());
    } catch (ArithmeticException | IllegalArgumentException | DateTimeException e) {
      throw new FirnException.NeedsDecision(
          "The column %s has changed from %s to %s, which cannot hold one of its old values. Leave the column out, or read up to the copy that changed it and then start afresh."
              .formatted(to.name(), from.type(), to.type()));
    }
  }

  /** The same for a column that holds {@link NumberText}. */
  static @Nullable Object toNumberText(@Nullable Object value, NestedField from, NestedField to) {
    if (value instanceof List<?> elements && to.type().isListType()) {
      return elements.stream()
          .map(each -> each instanceof Number number ? NumberText.of(number) : each)
          .toList();
    }
    return value instanceof Number number && !to.type().isListType()
        ? NumberText.of(number)
        : convert(value, from, to);
  }

  private static @Nullable Object convert(@Nullable Object value, Type from, Type to) {
    if (value == null || from.equals(to)) {
      return value;
    }
    if (from.isListType() && to.isListType()) {
      Type fromElement = from.asListType().elementType();
      Type toElement = to.asListType().elementType();
      return ((List<?>) value).stream().map(each -> convert(each, fromElement, toElement)).toList();
    }
    if (from.isNestedType() || to.isNestedType()) {
      throw new IllegalArgumentException();
    }
    if (to.typeId() == Type.TypeID.TIMESTAMP && from.typeId() != Type.TypeID.STRING) {
      return switch (from.typeId()) {
        case DATE -> Math.multiplyExact(MICROS_PER_DAY, (Integer) value);
        case TIMESTAMP -> value;
        default -> throw new IllegalArgumentException();
      };
    }
    if (value instanceof Boolean flag && to.typeId() != Type.TypeID.STRING) {
      return parse(flag ? "1" : "0", to);
    }
    return parse(
        value instanceof BigDecimal decimal
            ? decimal.toPlainString()
            : Transforms.identity().toHumanString(from, value),
        to);
  }

  private static Object parse(String text, Type to) {
    return switch (to.typeId()) {
      case STRING -> text;
      case INTEGER -> new BigDecimal(text).intValueExact();
      case LONG -> new BigDecimal(text).longValueExact();
      case FLOAT -> Float.valueOf(text);
      case DOUBLE -> Double.valueOf(text);
      case DECIMAL -> decimal(new BigDecimal(text), (Types.DecimalType) to);
      case DATE -> DateTimeUtil.isoDateToDays(text);
      case UUID -> UUID.fromString(text);
      default -> throw new IllegalArgumentException();
    };
  }

  private static BigDecimal decimal(BigDecimal value, Types.DecimalType type) {
    BigDecimal scaled = value.setScale(type.scale(), RoundingMode.UNNECESSARY);
    if (scaled.precision() > type.precision()) {
      throw new ArithmeticException();
    }
    return scaled;
  }
}

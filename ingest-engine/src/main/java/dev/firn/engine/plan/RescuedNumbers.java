package dev.firn.engine.plan;

import dev.firn.columnar.text.NumberText;
import dev.firn.writer.table.StoredColumnReader.Cell;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Reads the rescued text of numbers, and gives a column's numbers another type. */
final class RescuedNumbers {
  private static final Pattern NUMBER = Pattern.compile("-?\\d+(\\.\\d+)?([eE][-+]?\\d{1,9})?");
  private static final Set<String> NOT_FINITE = Set.of("NaN", "Infinity", "-Infinity");

  private RescuedNumbers() {}

  /**
   * The numbers in a text: one, or those of an array as PostgreSQL or JSON writes it. NaN and the
   * infinities are doubles, and the others decimals. Null if the text is anything else, such as an
   * array of arrays.
   */
  static @Nullable List<@Nullable Number> parse(String text, Type type) {
    String[] parts = {text};
    if (type.isListType()) {
      if (!(text.startsWith("{") && text.endsWith("}"))
          && !(text.startsWith("[") && text.endsWith("]"))) {
        return null;
      }
      parts = text.substring(1, text.length() - 1).replace("\"", "").split(",", -1);
    }
    List<@Nullable Number> numbers = new ArrayList<>();
    for (String part : parts) {
      if (NUMBER.matcher(part).matches()) {
        numbers.add(new BigDecimal(part));
      } else if (NOT_FINITE.contains(part)) {
        numbers.add(Double.valueOf(part));
      } else if (type.isListType() && part.equalsIgnoreCase("null")) {
        numbers.add(null);
      } else {
        return null;
      }
    }
    return numbers;
  }

  /** The digits of those of the numbers that are finite and that a type does not hold. */
  static RequiredDigits digitsBeyond(@Nullable List<@Nullable Number> numbers, Type type) {
    RequiredDigits digits = RequiredDigits.NONE;
    if (numbers == null) {
      return digits;
    }
    for (Number number : numbers) {
      if (number instanceof BigDecimal finite
          && !holds(NumberColumnTypes.elementType(type), finite)) {
        digits = digits.union(RequiredDigits.of(finite));
      }
    }
    return NumberColumnTypes.elementType(type).typeId() == Type.TypeID.DOUBLE
            && !digits.equals(RequiredDigits.NONE)
        ? digits.withoutDoubles()
        : digits;
  }

  /** The digits of all the finite numbers in a cell's rescued text. */
  static RequiredDigits finiteDigits(Cell cell, Type type) {
    List<@Nullable Number> numbers = cell.rescued() == null ? null : parse(cell.rescued(), type);
    return numbers == null
        ? RequiredDigits.NONE
        : RequiredDigits.of(numbers.stream().filter(BigDecimal.class::isInstance).toList());
  }

  /**
   * The digits that an earlier release has cut from a cell. Events can have a string of digits
   * among their numbers. That is rescued too, but leaves no rounded number in the column.
   */
  static RequiredDigits digitsLostIn(Cell cell, Type type) {
    List<@Nullable Number> numbers = cell.rescued() == null ? null : parse(cell.rescued(), type);
    if (numbers != null && !type.isListType() && numbers.get(0) instanceof BigDecimal number) {
      Number nearest = round(number, type);
      if (nearest != null
          && !(cell.value() instanceof Number shown
              && NumberText.isFinite(shown)
              && NumberText.decimal(shown).compareTo(NumberText.decimal(nearest)) == 0)) {
        return RequiredDigits.NONE;
      }
    }
    return digitsBeyond(numbers, type);
  }

  /**
   * A cell as the source would have written it into a column of another type, or null if that type
   * does not hold its numbers.
   *
   * @param mayBeRounded whether an earlier release may have rounded the cell's numbers
   */
  static @Nullable Cell convert(Cell cell, Type from, Type to, boolean mayBeRounded) {
    Type element = NumberColumnTypes.elementType(to);
    String rescued = cell.rescued();
    List<@Nullable Number> exact = rescued == null ? null : parse(rescued, from);
    boolean special = exact != null && exact.stream().anyMatch(Double.class::isInstance);
    Object value = cell.value();
    if (exact != null
        && (special || (mayBeRounded && !digitsLostIn(cell, from).equals(RequiredDigits.NONE)))) {
      boolean stays = special && element.typeId() == Type.TypeID.DECIMAL;
      rescued = stays ? rescued : null;
      value = from.isListType() ? exact : stays ? value : exact.get(0);
    } else if (rescued != null && value != null && to.typeId() == Type.TypeID.STRING) {
      // Only a key shows something for what is no number, and a key of strings shows the text.
      return new Cell(rescued, rescued);
    }
    if (value == null) {
      return new Cell(null, rescued);
    }
    List<@Nullable Object> converted = new ArrayList<>();
    for (Object each : value instanceof List<?> elements ? elements : List.of(value)) {
      Object number = each == null ? null : convert((Number) each, element);
      if (number == null && each != null && (rescued == null || each instanceof BigDecimal)) {
        return null;
      }
      converted.add(number);
    }
    return new Cell(to.isListType() ? converted : converted.get(0), rescued);
  }

  private static @Nullable Object convert(Number number, Type type) {
    if (type.typeId() == Type.TypeID.STRING) {
      return NumberText.of(number);
    }
    if (!NumberText.isFinite(number)) {
      return type.typeId() == Type.TypeID.DOUBLE ? number : null;
    }
    BigDecimal finite = NumberText.decimal(number);
    return holds(type, finite) ? round(finite, type) : null;
  }

  private static boolean holds(Type type, BigDecimal number) {
    if (type.typeId() == Type.TypeID.DOUBLE) {
      return RequiredDigits.of(number).fitsDouble();
    }
    Number nearest = round(number, type);
    return nearest != null && NumberText.decimal(nearest).compareTo(number) == 0;
  }

  /** What rounding leaves of a number in a type, or null if it is too large. */
  private static @Nullable Number round(BigDecimal number, Type type) {
    if (type.typeId() == Type.TypeID.DOUBLE) {
      return Double.isFinite(number.doubleValue()) ? (Number) number.doubleValue() : null;
    }
    if (type.typeId() == Type.TypeID.FLOAT) {
      return Float.isFinite(number.floatValue()) ? (Number) number.floatValue() : null;
    }
    // Rounding a number with a huge exponent takes forever.
    long whole = number.signum() == 0 ? 0 : (long) number.precision() - number.scale();
    if (whole > RequiredDigits.MAX_DIGITS) {
      return null;
    }
    BigDecimal bounded = whole < -RequiredDigits.MAX_DIGITS - 1 ? BigDecimal.ZERO : number;
    if (type instanceof Types.DecimalType decimal) {
      BigDecimal rounded = bounded.setScale(decimal.scale(), RoundingMode.HALF_EVEN);
      return rounded.precision() <= decimal.precision() ? rounded : null;
    }
    BigDecimal rounded = bounded.setScale(0, RoundingMode.HALF_EVEN);
    int bits = type.typeId() == Type.TypeID.LONG ? Long.SIZE : Integer.SIZE;
    return rounded.unscaledValue().bitLength() < bits ? rounded : null;
  }
}

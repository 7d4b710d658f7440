package dev.firn.engine.plan;

import dev.firn.columnar.text.NumberText;
import java.math.BigDecimal;
import java.util.List;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * The digits that a type needs in order to hold some numbers. Its text is part of Firn's state
 * format.
 *
 * @param integerDigits the most digits before the point
 * @param scale the most digits after it, trailing zeros aside
 * @param fitsDouble whether a double holds each of the numbers exactly
 */
public record RequiredDigits(int integerDigits, int scale, boolean fitsDouble) {
  /** The digits of no number at all, which fit every type. */
  public static final RequiredDigits NONE = new RequiredDigits(0, 0, true);

  static final int MAX_DIGITS = 38;
  private static final int DEFAULT_SCALE = 9;
  private static final int LONG_DIGITS = 19;

  /** Counting stops here, since no decimal holds so many. */
  private static final int TOO_MANY = MAX_DIGITS + 1;

  /** Takes a number, or a list in which only the numbers count. */
  public static RequiredDigits of(Object value) {
    return NONE.with(value);
  }

  /** These digits and those of another value, as {@link #of} takes it. */
  public RequiredDigits with(Object value) {
    if (value instanceof List<?> elements) {
      RequiredDigits all = this;
      for (Object element : elements) {
        all = element == null ? all : all.with(element);
      }
      return all;
    }
    if (!(value instanceof Number number)) {
      return this;
    }
    if (!NumberText.isFinite(number)) {
      return new RequiredDigits(TOO_MANY, scale, fitsDouble);
    }
    BigDecimal trimmed = NumberText.decimal(number).stripTrailingZeros();
    long before = trimmed.signum() == 0 ? 0 : (long) trimmed.precision() - trimmed.scale();
    return union(
        new RequiredDigits(
            clamp(before), clamp(trimmed.scale()), fitsDouble && isDouble(trimmed, before)));
  }

  static RequiredDigits parse(String text) {
    String[] parts = text.split(",", -1);
    return new RequiredDigits(
        Integer.parseInt(parts[0]), Integer.parseInt(parts[1]), Boolean.parseBoolean(parts[2]));
  }

  String toText() {
    return integerDigits + "," + scale + "," + fitsDouble;
  }

  RequiredDigits union(RequiredDigits other) {
    return new RequiredDigits(
        Math.max(integerDigits, other.integerDigits),
        Math.max(scale, other.scale),
        fitsDouble && other.fitsDouble);
  }

  RequiredDigits withoutDoubles() {
    return new RequiredDigits(integerDigits, scale, false);
  }

  /**
   * Whether a type has these digits. They are stored only once a column is outgrown, so an int, a
   * long or a float never has them.
   */
  boolean fitsIn(Type type) {
    Type element = NumberColumnTypes.elementType(type);
    if (element instanceof Types.DecimalType decimal) {
      return scale <= decimal.scale() && integerDigits <= decimal.precision() - decimal.scale();
    }
    return equals(NONE)
        || element.typeId() == Type.TypeID.STRING
        || (element.typeId() == Type.TypeID.DOUBLE && fitsDouble);
  }

  /**
   * The type that takes the place of one that these numbers have outgrown. A decimal has the
   * smallest scale that holds them, from 9 or the old one up. The scale is lower only if the
   * integer digits need the room.
   */
  Type widen(Type outgrown) {
    Type old = NumberColumnTypes.elementType(outgrown);
    Type next = Types.StringType.get();
    if (old.typeId() == Type.TypeID.LONG && fitsDouble) {
      next = Types.DoubleType.get();
    } else {
      int oldScale = old instanceof Types.DecimalType decimal ? decimal.scale() : 0;
      for (int least : new int[] {Math.max(oldScale, DEFAULT_SCALE), DEFAULT_SCALE, 0}) {
        if (integerDigits + Math.max(scale, least) <= MAX_DIGITS) {
          next = Types.DecimalType.of(MAX_DIGITS, Math.max(scale, least));
          break;
        }
      }
    }
    return outgrown.isListType() ? Types.ListType.ofOptional(0, next) : next;
  }

  /**
   * Whether a double holds a number: it must print as that number, and be exactly equal to an
   * integer that may have been a long.
   */
  private static boolean isDouble(BigDecimal number, long wholeDigits) {
    double nearest = number.doubleValue();
    if (!Double.isFinite(nearest)) {
      return false;
    }
    boolean mayBeLong = number.scale() <= 0 && wholeDigits <= LONG_DIGITS;
    return (mayBeLong ? new BigDecimal(nearest) : BigDecimal.valueOf(nearest)).compareTo(number)
        == 0;
  }

  private static int clamp(long digits) {
    return (int) Math.max(0, Math.min(TOO_MANY, digits));
  }
}

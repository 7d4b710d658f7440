package dev.firn.engine.internal.plan;

import dev.firn.feed.internal.NumberText;
import java.math.BigDecimal;
import java.util.List;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * What a type needs in order to hold some numbers. Its text is part of Firn's state format.
 *
 * @param whole the most digits before the point
 * @param scale the most digits after it, trailing zeros aside
 * @param doubles whether a double will do for each of them
 */
public record Digits(int whole, int scale, boolean doubles) {
  /** Of no number at all. */
  public static final Digits NONE = new Digits(0, 0, true);

  private static final int MAX_DIGITS = 38;
  private static final int USUAL_SCALE = 9;
  private static final int LONG_DIGITS = 19;

  /** Counting stops here, since no decimal holds so many. */
  private static final int TOO_MANY = MAX_DIGITS + 1;

  /** Takes a number, or a list in which only the numbers count. */
  public static Digits of(Object value) {
    return NONE.with(value);
  }

  /** These digits and those of another value, as {@link #of} takes it. */
  public Digits with(Object value) {
    if (value instanceof List<?> elements) {
      Digits all = this;
      for (Object element : elements) {
        all = element == null ? all : all.with(element);
      }
      return all;
    }
    if (!(value instanceof Number number)) {
      return this;
    }
    if (!NumberText.isFinite(number)) {
      return new Digits(TOO_MANY, scale, doubles);
    }
    BigDecimal trimmed = NumberText.decimal(number).stripTrailingZeros();
    long before = trimmed.signum() == 0 ? 0 : (long) trimmed.precision() - trimmed.scale();
    return and(
        new Digits(clamp(before), clamp(trimmed.scale()), doubles && isDouble(trimmed, before)));
  }

  static Digits parse(String text) {
    String[] parts = text.split(",", -1);
    return new Digits(
        Integer.parseInt(parts[0]), Integer.parseInt(parts[1]), Boolean.parseBoolean(parts[2]));
  }

  String toText() {
    return whole + "," + scale + "," + doubles;
  }

  public Digits and(Digits other) {
    return new Digits(
        Math.max(whole, other.whole), Math.max(scale, other.scale), doubles && other.doubles);
  }

  Digits withoutDoubles() {
    return new Digits(whole, scale, false);
  }

  /** Digits are noted only once a column is outgrown, so integers and floats never will do. */
  boolean fit(Type type) {
    Type element = NumberColumns.element(type);
    if (element instanceof Types.DecimalType decimal) {
      return scale <= decimal.scale() && whole <= decimal.precision() - decimal.scale();
    }
    return equals(NONE)
        || element.typeId() == Type.TypeID.STRING
        || (element.typeId() == Type.TypeID.DOUBLE && doubles);
  }

  /**
   * The type that takes the place of one that these numbers have outgrown. A decimal has the
   * smallest scale that holds them, from 9 or the old one up. It has less only to make room before
   * the point.
   */
  Type typeAfter(Type outgrown) {
    Type old = NumberColumns.element(outgrown);
    Type next = Types.StringType.get();
    if (old.typeId() == Type.TypeID.LONG && doubles) {
      next = Types.DoubleType.get();
    } else {
      int oldScale = old instanceof Types.DecimalType decimal ? decimal.scale() : 0;
      for (int least : new int[] {Math.max(oldScale, USUAL_SCALE), USUAL_SCALE, 0}) {
        if (whole + Math.max(scale, least) <= MAX_DIGITS) {
          next = Types.DecimalType.of(MAX_DIGITS, Math.max(scale, least));
          break;
        }
      }
    }
    return outgrown.isListType() ? Types.ListType.ofOptional(0, next) : next;
  }

  /** A double holds a number that it prints as. What may be a long it must hold to the last bit. */
  private static boolean isDouble(BigDecimal number, long whole) {
    double nearest = number.doubleValue();
    if (!Double.isFinite(nearest)) {
      return false;
    }
    boolean mayBeLong = number.scale() <= 0 && whole <= LONG_DIGITS;
    return (mayBeLong ? new BigDecimal(nearest) : BigDecimal.valueOf(nearest)).compareTo(number)
        == 0;
  }

  private static int clamp(long digits) {
    return (int) Math.max(0, Math.min(TOO_MANY, digits));
  }
}

package dev.firn.columnar.text;

import java.math.BigDecimal;
import java.util.Map;

/**
 * The text of numbers in a column that became a string because no decimal holds them all. It has no
 * trailing zeros, so a number has the same text whether it comes from the source or from a decimal
 * that the lake had before.
 */
public final class NumberText {
  /**
   * The most digits that PostgreSQL allows. A JSON number with a larger exponent is not written out
   * in full.
   */
  private static final int MAX_PLAIN_DIGITS = 131_072;

  private NumberText() {}

  /** The table property that is set if a field, or each element of it, holds such text. */
  public static String property(int fieldId) {
    return "firn.number-text." + fieldId;
  }

  public static boolean isUsedBy(int fieldId, Map<String, String> properties) {
    return properties.containsKey(property(fieldId));
  }

  public static String of(Number number) {
    if (!isFinite(number)) {
      return number.toString();
    }
    BigDecimal trimmed = decimal(number).stripTrailingZeros();
    return Math.abs((long) trimmed.scale()) <= MAX_PLAIN_DIGITS
        ? trimmed.toPlainString()
        : trimmed.toString();
  }

  public static boolean isFinite(Number number) {
    return number instanceof BigDecimal || Double.isFinite(number.doubleValue());
  }

  /** Takes a finite number. A floating-point one stands for the decimal that it prints as. */
  public static BigDecimal decimal(Number number) {
    return number instanceof BigDecimal exact ? exact : new BigDecimal(number.toString());
  }
}

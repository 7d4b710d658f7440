package dev.firn.engine.plan;

import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TypePromotions;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Type.TypeID;
import org.apache.iceberg.types.Types;

/**
 * The values that a column can have in the lake. Its Iceberg type says that, except for numbers: a
 * {@code smallint} has fewer digits than an {@code int}, and an unconstrained {@code numeric} has
 * more than the decimal that it starts with. For those the SQL declaration is read too.
 *
 * @param type the column's type, or of a list its element's
 * @param integerDigits the most digits before the point, if it has exact numbers
 * @param scale the most digits after it
 */
record ValueRange(Type type, boolean list, int integerDigits, int scale) {
  private static final int UNLIMITED = 1_000_000;
  private static final int INT_DIGITS = 10;
  private static final int LONG_DIGITS = 19;

  /** A decimal number with so many digits prints the same after a trip through the type. */
  private static final int FLOAT_DIGITS = 6;

  private static final int DOUBLE_DIGITS = 15;

  private static final Pattern DECIMAL =
      Pattern.compile("(?:numeric|decimal)(?:\\((\\d+),(-?\\d+)\\))?(?:\\[]| .*)?");
  private static final Map<String, Integer> SQL_INTEGER_DIGITS =
      Map.of("tinyint", 3, "smallint", 5, "mediumint", 8, "int", INT_DIGITS);

  /**
   * The range of a column under its rule.
   *
   * @param unconstrained whether a decimal whose declaration tells no digits, as a domain's name
   *     does not, takes any number
   */
  static ValueRange of(SourceColumn column, TableRule.ColumnRule treatment, boolean unconstrained) {
    Type stored = TableRuleValidator.lakeType(column, treatment);
    Type type = NumberColumnTypes.elementType(stored);
    boolean list = stored.isListType();
    String declared =
        treatment.mask() == null && treatment.type() == null ? column.declaredType() : "";
    Matcher decimal = DECIMAL.matcher(declared);
    if (decimal.matches()) {
      // Its type is a string if it has over 38 digits, but it takes only numbers all the same.
      Type number = type.typeId() == TypeID.DECIMAL ? type : Types.DecimalType.of(38, 0);
      if (decimal.group(1) == null) {
        return new ValueRange(number, list, UNLIMITED, UNLIMITED);
      }
      int scale = Integer.parseInt(decimal.group(2));
      return new ValueRange(number, list, Integer.parseInt(decimal.group(1)) - scale, scale);
    }
    if (type instanceof Types.DecimalType exact) {
      return unconstrained && !declared.isEmpty()
          ? new ValueRange(type, list, UNLIMITED, UNLIMITED)
          : new ValueRange(type, list, exact.precision() - exact.scale(), exact.scale());
    }
    int digits =
        switch (type.typeId()) {
          case BOOLEAN -> 1;
          case INTEGER -> SQL_INTEGER_DIGITS.getOrDefault(firstWord(declared), INT_DIGITS);
          case LONG -> SQL_INTEGER_DIGITS.getOrDefault(firstWord(declared), LONG_DIGITS);
          default -> 0;
        };
    return new ValueRange(type, list, digits, 0);
  }

  /** Whether this range has a value for each of the other's, and a different one for each. */
  boolean holds(ValueRange other) {
    if (list != other.list) {
      return !list && isText();
    }
    if (isText()) {
      return true;
    }
    if (type.typeId() != TypeID.DECIMAL && TypePromotions.isInPlace(other.type, type)) {
      return true;
    }
    boolean exact = other.isExactNumber();
    int digits = Math.max(0, other.integerDigits) + Math.max(0, other.scale);
    return switch (type.typeId()) {
      case DECIMAL -> exact && other.integerDigits <= integerDigits && other.scale <= scale;
      // An int has only some of the numbers with ten digits, and a long some of those with 19.
      case INTEGER, LONG ->
          exact
              && other.scale <= 0
              && digits < (type.typeId() == TypeID.LONG ? LONG_DIGITS : INT_DIGITS);
      case FLOAT -> exact && digits <= FLOAT_DIGITS;
      case DOUBLE -> exact && digits <= DOUBLE_DIGITS;
      // The other way round, two instants have the same local time when the clocks go back.
      case TIMESTAMP ->
          other.type.typeId() == TypeID.DATE
              || other.type.equals(Types.TimestampType.withoutZone());
      case BINARY -> other.isText() || other.type.typeId() == TypeID.UUID;
      default -> false;
    };
  }

  boolean isText() {
    return type.typeId() == TypeID.STRING;
  }

  private boolean isExactNumber() {
    return switch (type.typeId()) {
      case BOOLEAN, INTEGER, LONG, DECIMAL -> true;
      default -> false;
    };
  }

  private static String firstWord(String declared) {
    return declared.split("\\W", 2)[0];
  }
}

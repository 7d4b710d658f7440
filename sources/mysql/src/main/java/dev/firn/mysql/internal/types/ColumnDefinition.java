package dev.firn.mysql.internal.types;

import static java.util.Objects.requireNonNull;

import dev.firn.mysql.internal.sql.SqlTokens;
import java.math.BigDecimal;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * All that a column's declaration says about its values.
 *
 * @param declaredType the type as the catalog prints it
 * @param charset empty unless it holds text
 * @param expressionDigest a digest of its expression; empty if it has none
 */
public record ColumnDefinition(
    String declaredType,
    String charset,
    boolean nullable,
    boolean autoIncrement,
    String expressionDigest) {
  private static final Pattern TYPE =
      Pattern.compile("(\\w+)(?:\\((\\d+)(?:,(\\d+))?\\))?.*", Pattern.DOTALL);
  private static final int MAX_DECIMAL_DIGITS = 38;
  private static final int UNSIGNED_LONG_DIGITS = 20;
  private static final int MAX_BYTES_PER_CHARACTER = 4;
  private static final Set<String> NARROW_CHARSETS = Set.of("latin1", "utf8mb3");
  private static final Map<String, Integer> INTEGER_BITS =
      Map.of("tinyint", 8, "smallint", 16, "mediumint", 24, "int", 32, "bigint", 64);

  /** A group of types whose values are read in the same way. */
  public enum Kind {
    INTEGER,
    YEAR,
    BIT,
    DECIMAL,
    REAL,
    DATE,
    TIME,
    DATETIME,
    TIMESTAMP,
    TEXT,
    ENUM,
    SET,
    JSON,
    BINARY,
    UUID,
    INET4,
    INET6,
    UNKNOWN
  }

  public Kind kind() {
    if (declaredType.endsWith("*/")) {
      // MariaDB's compressed columns, and its times in the format from before 10.1.
      return Kind.UNKNOWN;
    }
    return switch (baseType()) {
      case "tinyint", "smallint", "mediumint", "int", "bigint" -> Kind.INTEGER;
      case "float", "double" -> Kind.REAL;
      case "char", "varchar", "tinytext", "text", "mediumtext", "longtext" -> Kind.TEXT;
      case "binary",
          "varbinary",
          "tinyblob",
          "blob",
          "mediumblob",
          "longblob",
          "vector",
          "geometry",
          "point",
          "linestring",
          "polygon",
          "multipoint",
          "multilinestring",
          "multipolygon",
          "geometrycollection",
          "geomcollection" ->
          Kind.BINARY;
      case "year",
          "bit",
          "decimal",
          "date",
          "time",
          "datetime",
          "timestamp",
          "enum",
          "set",
          "json",
          "uuid",
          "inet4",
          "inet6" ->
          Kind.valueOf(baseType().toUpperCase(Locale.ROOT));
      default -> Kind.UNKNOWN;
    };
  }

  public Type icebergType() {
    return switch (kind()) {
      case INTEGER -> integerType(valueBits());
      case YEAR -> Types.IntegerType.get();
      case BIT ->
          size() == 1 ? Types.BooleanType.get() : integerType(Math.max(Integer.SIZE, size()));
      case DECIMAL ->
          size() > MAX_DECIMAL_DIGITS
              ? Types.StringType.get()
              : Types.DecimalType.of(size(), typeArgument(3));
      case REAL -> baseType().equals("float") ? Types.FloatType.get() : Types.DoubleType.get();
      case DATE -> Types.DateType.get();
      case TIME -> Types.TimeType.get();
      case DATETIME -> Types.TimestampType.withoutZone();
      case TIMESTAMP -> Types.TimestampType.withZone();
      case BINARY -> Types.BinaryType.get();
      case UUID -> Types.UUIDType.get();
      case TEXT, ENUM, SET, JSON, INET4, INET6, UNKNOWN -> Types.StringType.get();
    };
  }

  boolean isUnsigned() {
    return declaredType.contains(" unsigned");
  }

  /**
   * The length to which values are padded with zero bytes, or 0. The binlog leaves the padding out.
   */
  int padding() {
    return switch (baseType()) {
      case "binary" -> size();
      case "uuid", "inet6" -> 16;
      case "inet4" -> 4;
      default -> 0;
    };
  }

  /**
   * The labels of an enum or set. A label that the catalog prints in hex is returned as a question
   * mark.
   */
  List<String> labels() {
    SqlTokens tokens = SqlTokens.of(declaredType, true);
    tokens.next();
    tokens.accept("(");
    return tokens.splitAtCommas().stream()
        .map(label -> label.peek().quote() == 0 ? "?" : label.next())
        .toList();
  }

  /**
   * The catalog has only three bytes for a character, and prints a question mark for a longer one.
   */
  boolean mayBeMisprinted(String label) {
    return label.contains("?") && !NARROW_CHARSETS.contains(charset);
  }

  /**
   * An expression that makes the server print a value of the column as {@link ColumnPrinters} does.
   */
  public String selectExpression(String value) {
    return switch (kind()) {
      case INTEGER, DECIMAL -> declaredType.contains("zerofill") ? value + " + 0" : value;
      case YEAR, BIT -> value + " + 0";
      // A float would be cut to six digits.
      case REAL -> value + " * 1e0";
      case UNKNOWN -> charset.isEmpty() ? "CONVERT(" + value + " USING utf8mb4)" : value;
      default -> value;
    };
  }

  /**
   * The text of the value that old rows get when the column is added as NOT NULL with no default.
   */
  public Optional<String> implicitDefault() {
    return Optional.ofNullable(
        switch (kind()) {
          case INTEGER, YEAR, BIT, REAL -> "0";
          case DECIMAL -> BigDecimal.ZERO.setScale(typeArgument(3)).toPlainString();
          case TEXT, SET -> "";
          case ENUM -> mayBeMisprinted(labels().get(0)) ? null : labels().get(0);
          default -> null;
        });
  }

  /**
   * Whether changing a column from the old definition to this one leaves every value, and its text,
   * as it was.
   */
  public boolean keepsValuesOf(ColumnDefinition old) {
    if ((old.nullable && !nullable)
        || (autoIncrement && !old.autoIncrement)
        || !expressionDigest.equals(old.expressionDigest)
        || kind() != old.kind()) {
      return false;
    }
    boolean sameCharacters =
        charset.equals(old.charset)
            || (charset.equals("utf8mb4") && NARROW_CHARSETS.contains(old.charset));
    if (kind() == Kind.ENUM || kind() == Kind.SET) {
      Iterator<String> labels = labels().iterator();
      return sameCharacters
          && old.labels().stream()
              .allMatch(label -> !old.mayBeMisprinted(label) && advanceTo(labels, label));
    }
    if (declaredType.equals(old.declaredType) && charset.equals(old.charset)) {
      return true;
    }
    return switch (kind()) {
      case INTEGER -> valueBits() >= old.valueBits() && (old.isUnsigned() || !isUnsigned());
      case BIT -> size() >= old.size();
      case DECIMAL ->
          size() >= old.size()
              && typeArgument(3) == old.typeArgument(3)
              && (old.isUnsigned() || !isUnsigned());
      case REAL -> declaredType.equals("double");
      case TEXT ->
          sameCharacters
              && (!baseType().equals("char") || old.baseType().equals("char"))
              && hasCapacityFor(old);
      case BINARY -> padding() == 0 && old.capacity() > 0 && hasCapacityFor(old);
      default -> false;
    };
  }

  private static boolean advanceTo(Iterator<String> labels, String wanted) {
    while (labels.hasNext()) {
      if (labels.next().equals(wanted)) {
        return true;
      }
    }
    return false;
  }

  private boolean hasCapacityFor(ColumnDefinition old) {
    boolean sameBytes =
        old.size() == 0 && (charset.equals(old.charset) || old.charset.startsWith("utf8"));
    return capacity()
        >= old.capacity()
            * (size() > 0 || sameBytes || charset.isEmpty() ? 1 : MAX_BYTES_PER_CHARACTER);
  }

  /** In characters where the type has a length, and else in bytes. */
  private long capacity() {
    return switch (baseType().replace("blob", "text")) {
      case "tinytext" -> 0xff;
      case "text" -> 0xffff;
      case "mediumtext" -> 0xffffff;
      case "longtext" -> 0xffffffffL;
      default -> size();
    };
  }

  private static Type integerType(int valueBits) {
    if (valueBits < Integer.SIZE) {
      return Types.IntegerType.get();
    }
    return valueBits < Long.SIZE
        ? Types.LongType.get()
        : Types.DecimalType.of(UNSIGNED_LONG_DIGITS, 0);
  }

  /** For a decimal with more digits than Iceberg allows, the decimal type to try first. */
  public Optional<Type> firstNumberType() {
    return kind() == Kind.DECIMAL && size() > MAX_DECIMAL_DIGITS
        ? Optional.of(Types.DecimalType.of(MAX_DECIMAL_DIGITS, typeArgument(3)))
        : Optional.empty();
  }

  private int valueBits() {
    return requireNonNull(INTEGER_BITS.get(baseType())) - (isUnsigned() ? 0 : 1);
  }

  private String baseType() {
    return declaredType.split("\\W", 2)[0];
  }

  private int size() {
    return typeArgument(2);
  }

  private int typeArgument(int group) {
    Matcher type = TYPE.matcher(declaredType);
    return type.matches() && type.group(group) != null ? Integer.parseInt(type.group(group)) : 0;
  }
}

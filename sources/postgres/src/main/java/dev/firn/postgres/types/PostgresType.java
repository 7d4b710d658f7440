package dev.firn.postgres.types;

import dev.firn.source.column.ValueFitter;
import java.util.Arrays;
import java.util.Optional;
import java.util.UUID;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * What reading values needs to know of a PostgreSQL type. A domain counts as its base type.
 *
 * @param kind the type itself, or of an array its element's
 * @param modifier the type modifier, or -1
 * @param delimiter what separates an array's elements; 0 if this is no array
 */
public record PostgresType(Kind kind, int modifier, char delimiter) {
  private static final int MAX_DIGITS = 38;
  private static final int UNCONSTRAINED_SCALE = 9;

  /**
   * The types that Firn knows, by OID. Any other is kept as the text that PostgreSQL prints. A new
   * one needs a case in {@link #icebergType}, and parsers in {@link TextFormParsers} and {@link
   * BinaryFormParsers} unless its text is standard SQL.
   */
  public enum Kind {
    BOOL(16),
    INT2(21),
    INT4(23),
    INT8(20),
    OID(26),
    FLOAT4(700),
    FLOAT8(701),
    NUMERIC(1700),
    DATE(1082),
    TIME(1083),
    TIMESTAMP(1114),
    TIMESTAMPTZ(1184),
    UUID(2950),
    BYTEA(17),
    TEXT(25),
    VARCHAR(1043),
    BPCHAR(1042),
    OTHER(0);

    private final long oid;

    Kind(long oid) {
      this.oid = oid;
    }

    public static Kind of(long oid) {
      return Arrays.stream(values()).filter(kind -> kind.oid == oid).findAny().orElse(OTHER);
    }
  }

  public boolean isArray() {
    return delimiter != 0;
  }

  /** Whether its text can hold any characters, and not only digits and the like. */
  public boolean hasFreeText() {
    return kind == Kind.TEXT || kind == Kind.VARCHAR || kind == Kind.BPCHAR || kind == Kind.OTHER;
  }

  public Type icebergType() {
    Type element =
        switch (kind) {
          case BOOL -> Types.BooleanType.get();
          case INT2, INT4 -> Types.IntegerType.get();
          case INT8, OID -> Types.LongType.get();
          case FLOAT4 -> Types.FloatType.get();
          case FLOAT8 -> Types.DoubleType.get();
          case NUMERIC -> decimal();
          case DATE -> Types.DateType.get();
          case TIME -> Types.TimeType.get();
          case TIMESTAMP -> Types.TimestampType.withoutZone();
          case TIMESTAMPTZ -> Types.TimestampType.withZone();
          case UUID -> Types.UUIDType.get();
          case BYTEA -> Types.BinaryType.get();
          case TEXT, VARCHAR, BPCHAR, OTHER -> Types.StringType.get();
        };
    return isArray() ? Types.ListType.ofOptional(0, element) : element;
  }

  /** For a numeric that may have more digits than a decimal, the decimal to try first. */
  public Optional<Type> firstNumberType() {
    if (kind != Kind.NUMERIC || (modifier >= 0 && decimal().typeId() == Type.TypeID.DECIMAL)) {
      return Optional.empty();
    }
    int scale = modifier < 0 ? UNCONSTRAINED_SCALE : Math.max(0, scale());
    if (scale > MAX_DIGITS) {
      return Optional.empty();
    }
    Type element = Types.DecimalType.of(MAX_DIGITS, scale);
    return Optional.of(isArray() ? Types.ListType.ofOptional(0, element) : element);
  }

  private int scale() {
    // Sign-extends the low 11 bits.
    return (modifier - 4) << 21 >> 21;
  }

  private Type decimal() {
    if (modifier < 0) {
      return Types.DecimalType.of(MAX_DIGITS, UNCONSTRAINED_SCALE);
    }
    // The modifier minus 4 has the precision in its upper half, and a signed scale in 11 low bits.
    return ValueFitter.decimalType((modifier - 4) >> 16, scale());
  }
}

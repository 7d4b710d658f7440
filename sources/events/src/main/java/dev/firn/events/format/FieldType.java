package dev.firn.events.format;

import dev.firn.source.column.ValueFitter;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/** A type, and how it is known. */
public record FieldType(Type type, Basis basis) {
  public static final FieldType UNKNOWN = new FieldType(Types.StringType.get(), Basis.UNKNOWN);
  public static final FieldType JSON = new FieldType(Types.StringType.get(), Basis.JSON);

  public static final FieldType OBJECT_ID = new FieldType(Types.StringType.get(), Basis.OBJECT_ID);

  /** For numbers of no fixed scale, as for PostgreSQL's unconstrained numeric. */
  public static final Type ANY_DECIMAL = Types.DecimalType.of(38, 9);

  /** Its values are a Long where they fit one. */
  public static final FieldType UNSIGNED_LONG = declared(Types.DecimalType.of(20, 0));

  /** How the type was found. The names are stored. */
  public enum Basis {
    /** Only nulls have been seen. */
    UNKNOWN,
    /** Values of the type. */
    INFERRED,
    /** Documents or arrays, which are kept as JSON. */
    JSON,
    /** MongoDB's ObjectIds, which are kept in hex. */
    OBJECT_ID,
    /** The event's own schema. A string column of this basis holds any value's text. */
    DECLARED
  }

  public static FieldType inferred(Type type) {
    return new FieldType(type, Basis.INFERRED);
  }

  public static FieldType declared(Type type) {
    return new FieldType(type, Basis.DECLARED);
  }

  /**
   * The type for a declared decimal. One of more than 38 digits may well have values with fewer.
   */
  public static Type firstDecimal(int precision, int scale) {
    Type type = ValueFitter.decimalType(precision, scale);
    return type.typeId() == Type.TypeID.STRING && precision > 0 && scale <= 38
        ? Types.DecimalType.of(38, Math.max(0, scale))
        : type;
  }
}

package dev.firn.trino.lake;

import static io.trino.spi.StandardErrorCode.NOT_SUPPORTED;

import io.trino.spi.TrinoException;
import io.trino.spi.type.ArrayType;
import io.trino.spi.type.BigintType;
import io.trino.spi.type.BooleanType;
import io.trino.spi.type.DateType;
import io.trino.spi.type.DecimalType;
import io.trino.spi.type.DoubleType;
import io.trino.spi.type.IntegerType;
import io.trino.spi.type.MapType;
import io.trino.spi.type.RealType;
import io.trino.spi.type.RowType;
import io.trino.spi.type.TimeType;
import io.trino.spi.type.TimestampType;
import io.trino.spi.type.TimestampWithTimeZoneType;
import io.trino.spi.type.Type;
import io.trino.spi.type.TypeManager;
import io.trino.spi.type.UuidType;
import io.trino.spi.type.VarbinaryType;
import io.trino.spi.type.VarcharType;
import org.apache.iceberg.types.Types;

/** The type that a column of a lake has in Trino's Iceberg connector. */
public final class TrinoTypes {
  private final TypeManager manager;

  public TrinoTypes(TypeManager manager) {
    this.manager = manager;
  }

  public Type of(org.apache.iceberg.types.Type type) {
    return switch (type.typeId()) {
      case BOOLEAN -> BooleanType.BOOLEAN;
      case INTEGER -> IntegerType.INTEGER;
      case LONG -> BigintType.BIGINT;
      case FLOAT -> RealType.REAL;
      case DOUBLE -> DoubleType.DOUBLE;
      case DECIMAL -> {
        Types.DecimalType decimal = (Types.DecimalType) type;
        yield DecimalType.createDecimalType(decimal.precision(), decimal.scale());
      }
      case DATE -> DateType.DATE;
      case TIME -> TimeType.TIME_MICROS;
      case TIMESTAMP ->
          ((Types.TimestampType) type).shouldAdjustToUTC()
              ? TimestampWithTimeZoneType.TIMESTAMP_TZ_MICROS
              : TimestampType.TIMESTAMP_MICROS;
      case STRING -> VarcharType.VARCHAR;
      case UUID -> UuidType.UUID;
      case BINARY, FIXED -> VarbinaryType.VARBINARY;
      case LIST -> new ArrayType(of(type.asListType().elementType()));
      case MAP ->
          new MapType(
              of(type.asMapType().keyType()),
              of(type.asMapType().valueType()),
              manager.getTypeOperators());
      case STRUCT ->
          RowType.from(
              type.asStructType().fields().stream()
                  .map(field -> RowType.field(field.name(), of(field.type())))
                  .toList());
      default ->
          throw new TrinoException(
              NOT_SUPPORTED,
              "The table has a column of type %s, which Firn does not write. Read it through the Iceberg catalog."
                  .formatted(type));
    };
  }
}

package dev.firn.events.internal.intent;

import static java.sql.Types.BIGINT;
import static java.sql.Types.BINARY;
import static java.sql.Types.BIT;
import static java.sql.Types.BLOB;
import static java.sql.Types.BOOLEAN;
import static java.sql.Types.DATE;
import static java.sql.Types.DECIMAL;
import static java.sql.Types.DOUBLE;
import static java.sql.Types.FLOAT;
import static java.sql.Types.INTEGER;
import static java.sql.Types.LONGVARBINARY;
import static java.sql.Types.NUMERIC;
import static java.sql.Types.REAL;
import static java.sql.Types.SMALLINT;
import static java.sql.Types.TIME;
import static java.sql.Types.TIMESTAMP;
import static java.sql.Types.TIMESTAMP_WITH_TIMEZONE;
import static java.sql.Types.TINYINT;
import static java.sql.Types.VARBINARY;

import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.schema.DeclaredTypeReader;
import dev.firn.source.column.ValueFitter;
import dev.firn.source.column.ValueText;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.Locale;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** A column of a query's result. What has no type of Iceberg's is read as its text. */
record JdbcColumn(String name, FieldType type) {
  static JdbcColumn of(ResultSetMetaData columns, int column) throws SQLException {
    String typeName = columns.getColumnTypeName(column).toLowerCase(Locale.ROOT);
    int precision = columns.getPrecision(column);
    boolean unsigned = typeName.contains("unsigned");
    Type text = Types.StringType.get();
    Type type =
        switch (columns.getColumnType(column)) {
          case BOOLEAN, BIT -> typeName.startsWith("bool") ? Types.BooleanType.get() : text;
          case TINYINT, SMALLINT, INTEGER ->
              unsigned ? Types.LongType.get() : Types.IntegerType.get();
          case BIGINT ->
              unsigned && typeName.startsWith("bigint")
                  ? Types.DecimalType.of(20, 0)
                  : Types.LongType.get();
          case NUMERIC, DECIMAL ->
              precision == 0
                  ? FieldType.ANY_DECIMAL
                  : FieldType.firstDecimal(precision, columns.getScale(column));
          case REAL -> Types.FloatType.get();
          case FLOAT, DOUBLE -> typeName.equals("money") ? text : Types.DoubleType.get();
          case DATE -> typeName.equals("year") ? Types.IntegerType.get() : Types.DateType.get();
          case TIME -> typeName.equals("timetz") ? text : Types.TimeType.get();
          case TIMESTAMP ->
              typeName.equals("timestamptz")
                  ? Types.TimestampType.withZone()
                  : Types.TimestampType.withoutZone();
          case TIMESTAMP_WITH_TIMEZONE -> Types.TimestampType.withZone();
          case BINARY, VARBINARY, LONGVARBINARY, BLOB -> Types.BinaryType.get();
          default -> typeName.equals("uuid") ? Types.UUIDType.get() : text;
        };
    return new JdbcColumn(columns.getColumnLabel(column), FieldType.declared(type));
  }

  /** Goes by the value's text, in which no driver rounds it or moves it to another zone. */
  @Nullable Object read(ResultSet row, int column) throws SQLException {
    Type.TypeID id = type.type().typeId();
    if (id == Type.TypeID.BINARY) {
      byte[] bytes = row.getBytes(column);
      return bytes == null ? null : ByteBuffer.wrap(bytes);
    }
    String text = row.getString(column);
    if (text == null || id == Type.TypeID.STRING) {
      return text;
    }
    Object value =
        switch (id) {
          case BOOLEAN -> row.getBoolean(column);
          case FLOAT -> row.getFloat(column);
          case DOUBLE -> row.getDouble(column);
          default -> DeclaredTypeReader.read(text, type.type(), "");
        };
    return value instanceof String unread ? new Fields.Unfit(unread) : value;
  }

  /** The value of a key, as an intent has it, in the form that {@link #read} gives. */
  Object key(Object value) {
    return type.type().typeId() == Type.TypeID.STRING
        ? ValueText.of(value)
        : DeclaredTypeReader.read(value, type.type(), "");
  }

  /** Equal for equal values, or null for one that is not of the column's type. */
  @Nullable Object canonical(@Nullable Object value) {
    return value == null ? null : ValueFitter.exact(value, type.type());
  }
}

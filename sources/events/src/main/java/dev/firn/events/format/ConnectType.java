package dev.firn.events.format;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.source.column.ValueText;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.LongFunction;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * A type of Kafka Connect or Debezium, as {@code JsonConverter} writes its values.
 *
 * @param decoder takes a value that is not null, and returns null if it is not of the type
 */
record ConnectType(FieldType type, Function<Object, @Nullable Object> decoder) {
  private static final long MILLIS = 1000;
  private static final long MICROS = 1_000_000;
  private static final long NANOS = 1_000_000_000;

  static ConnectType of(JsonNode schema) {
    String name =
        schema
            .path("name")
            .asText()
            .replaceFirst("^(io\\.debezium|org\\.apache\\.kafka\\.connect)\\.", "");
    boolean text = schema.path("type").asText().equals("string");
    return switch (name) {
      case "data.Decimal" -> decimal(schema.path("parameters"));
      case "data.VariableScaleDecimal" -> of(FieldType.ANY_DECIMAL, Literals::variableDecimal);
      case "data.Date", "time.Date" -> whole(Types.DateType.get(), Literals::date);
      case "data.Time", "time.Time" -> time(MILLIS);
      case "time.MicroTime" -> time(MICROS);
      case "time.NanoTime" -> time(NANOS);
      case "data.Timestamp", "time.Timestamp" -> timestamp(MILLIS);
      case "time.MicroTimestamp" -> timestamp(MICROS);
      case "time.NanoTimestamp" -> timestamp(NANOS);
      case "time.ZonedTimestamp" -> parsed(Types.TimestampType.withZone(), Literals::instant);
      case "time.IsoTimestamp" ->
          parsed(
              Types.TimestampType.withoutZone(),
              iso -> LocalDateTime.parse(iso, DateTimeFormatter.ISO_DATE_TIME));
      case "time.IsoDate" ->
          parsed(Types.DateType.get(), iso -> LocalDate.parse(iso, DateTimeFormatter.ISO_DATE));
      case "time.IsoTime" ->
          parsed(Types.TimeType.get(), iso -> LocalTime.parse(iso, DateTimeFormatter.ISO_TIME));
      case "data.Uuid" -> text ? parsed(Types.UUIDType.get(), Literals::uuid) : plain(schema);
      case "data.Bits" -> bits(schema.path("parameters").path("length").asInt());
      default -> plain(schema);
    };
  }

  /** A value that is not of the type is returned unchanged, and will be rescued. */
  @Nullable Object decode(@Nullable Object value) {
    Object decoded = value == null ? null : decoder.apply(value);
    return decoded == null ? value : decoded;
  }

  private static ConnectType plain(JsonNode schema) {
    return switch (schema.path("type").asText()) {
      case "boolean" -> of(Types.BooleanType.get(), value -> value);
      case "int8", "int16", "int32" -> of(Types.IntegerType.get(), Literals::whole);
      case "int64" ->
          isUnsigned(schema)
              ? new ConnectType(FieldType.UNSIGNED_LONG, ConnectType::unsigned)
              : of(Types.LongType.get(), Literals::whole);
      case "float", "float32" -> of(Types.FloatType.get(), value -> real(value, true));
      case "double", "float64" -> of(Types.DoubleType.get(), value -> real(value, false));
      case "bytes" ->
          of(
              Types.BinaryType.get(),
              value ->
                  Optional.ofNullable(Literals.base64(value)).map(ByteBuffer::wrap).orElse(null));
      case "array" -> array(of(schema.path("items")));
      default -> of(Types.StringType.get(), value -> value);
    };
  }

  /** Debezium says so only with {@code column.propagate.source.type}. */
  private static boolean isUnsigned(JsonNode schema) {
    return schema
        .path("parameters")
        .path("__debezium.source.column.type")
        .asText()
        .matches("(?i)(BIGINT|INT8) UNSIGNED.*");
  }

  /** By default, Debezium lets the upper half of the values wrap around to negative ones. */
  private static @Nullable Object unsigned(Object value) {
    Long number = Literals.whole(value);
    return number == null || number >= 0 ? number : new BigDecimal(Long.toUnsignedString(number));
  }

  private static ConnectType of(Type type, Function<Object, @Nullable Object> decoder) {
    return new ConnectType(FieldType.declared(type), decoder);
  }

  private static ConnectType whole(Type type, LongFunction<Object> decoder) {
    return of(
        type,
        value -> {
          Long number = Literals.whole(value);
          return number == null ? null : decoder.apply(number);
        });
  }

  private static ConnectType parsed(Type type, Function<String, @Nullable Object> parser) {
    return of(
        type,
        value -> {
          try {
            return value instanceof String text ? parser.apply(text) : null;
          } catch (DateTimeException e) {
            return new Fields.Unfit(value.toString());
          }
        });
  }

  private static ConnectType array(ConnectType element) {
    if (element.type.type().isListType()) {
      return of(Types.StringType.get(), value -> value);
    }
    return of(
        Types.ListType.ofOptional(0, element.type.type()),
        value -> {
          List<@Nullable Object> elements = JsonTokens.elements(value);
          if (elements != null) {
            elements.replaceAll(element::decode);
          }
          return elements;
        });
  }

  /** With {@code decimal.format=numeric} the value is a number already. */
  private static ConnectType decimal(JsonNode parameters) {
    int scale = parameters.path("scale").asInt();
    if (Math.abs((long) scale) > Literals.MAX_SCALE) {
      throw new BadEventException("its schema has a decimal with an impossible scale");
    }
    int precision = parameters.path("connect.decimal.precision").asInt(38);
    return of(
        FieldType.firstDecimal(Math.min(precision, Literals.MAX_SCALE), scale),
        value -> Literals.unscaled(value, scale));
  }

  private static @Nullable Object real(Object value, boolean single) {
    if (value instanceof String text && ValueText.isNotFinite(text)) {
      return single ? (Object) Float.valueOf(text) : (Object) Double.valueOf(text);
    }
    if (!(value instanceof Number number)
        || Double.isInfinite(single ? number.floatValue() : number.doubleValue())) {
      return null;
    }
    return single ? (Object) number.floatValue() : (Object) number.doubleValue();
  }

  private static ConnectType time(long perSecond) {
    return whole(Types.TimeType.get(), count -> Literals.time(count, perSecond));
  }

  private static ConnectType timestamp(long perSecond) {
    return whole(Types.TimestampType.withoutZone(), count -> Literals.timestamp(count, perSecond));
  }

  /**
   * Little-endian bytes become digits, as PostgreSQL prints them. The event has no length for a
   * {@code varbit}.
   */
  private static ConnectType bits(int length) {
    return of(
        Types.StringType.get(),
        value -> {
          byte[] bytes = Literals.base64(value);
          if (bytes == null) {
            return null;
          }
          BitSet bits = BitSet.valueOf(bytes);
          int count =
              Math.max(bits.length(), length > 0 && length <= Literals.MAX_SCALE ? length : 0);
          StringBuilder digits = new StringBuilder(count);
          for (int bit = count - 1; bit >= 0; bit--) {
            digits.append(bits.get(bit) ? '1' : '0');
          }
          return digits.toString();
        });
  }
}

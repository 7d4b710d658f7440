package dev.firn.events.schema;

import dev.firn.events.format.Fields;
import dev.firn.events.format.Literals;
import dev.firn.source.column.ValueText;
import dev.firn.source.config.TableRule;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Reads a value as the type that the pipeline file declares for its column. */
public final class DeclaredTypeReader {
  private static final Map<String, Long> PER_SECOND =
      Map.of("seconds", 1L, "millis", 1000L, "micros", 1_000_000L, "nanos", 1_000_000_000L);

  private DeclaredTypeReader() {}

  /**
   * Returns the value unchanged if it cannot be read as the type. A number becomes a time only if
   * the rule gives its unit, and a text becomes an instant only if it gives its offset.
   *
   * @param from see {@link TableRule.ColumnRule}
   */
  public static Object read(Object value, Type type, String from) {
    try {
      Object read =
          value instanceof String text ? parse(text, type, from) : convert(value, type, from);
      return read == null ? value : read;
    } catch (DateTimeException | ArithmeticException e) {
      return value;
    }
  }

  private static @Nullable Object parse(String text, Type type, String from) {
    return switch (type.typeId()) {
      case INTEGER, LONG -> Literals.number(text);
      case DECIMAL ->
          from.isEmpty()
              ? Literals.number(text)
              : Literals.unscaled(text, ((Types.DecimalType) type).scale());
      case DOUBLE -> ValueText.isNotFinite(text) ? Double.valueOf(text) : Literals.number(text);
      case FLOAT -> ValueText.isNotFinite(text) ? Float.valueOf(text) : Literals.number(text);
      case BOOLEAN -> text.matches("(?i)true|false") ? Boolean.valueOf(text) : null;
      case UUID -> Literals.uuid(text);
      case BINARY -> {
        byte[] bytes = Literals.base64(text);
        yield bytes == null ? null : ByteBuffer.wrap(bytes);
      }
      case DATE -> LocalDate.parse(text);
      case TIME -> LocalTime.parse(text);
      case TIMESTAMP ->
          isZoned(type)
              ? Literals.instant(text.replace(' ', 'T'))
              : LocalDateTime.parse(text.replace(' ', 'T'));
      default -> null;
    };
  }

  private static @Nullable Object convert(Object value, Type type, String from) {
    boolean stamp = type.typeId() == Type.TypeID.TIMESTAMP;
    if (stamp && value instanceof Instant time && !isZoned(type)) {
      return LocalDateTime.ofInstant(time, ZoneOffset.UTC);
    }
    if (stamp && value instanceof LocalDateTime time && isZoned(type)) {
      return time.toInstant(ZoneOffset.UTC);
    }
    if (value instanceof Fields.JsonText) {
      return switch (type.typeId()) {
        case DECIMAL, LONG, INTEGER, DOUBLE, FLOAT -> Literals.variableDecimal(value);
        default -> null;
      };
    }
    if (!(value instanceof Long count)) {
      return null;
    }
    Long perSecond = PER_SECOND.get(from);
    if (perSecond != null) {
      Object time = stamp ? Literals.timestamp(count, perSecond) : Literals.time(count, perSecond);
      return Objects.requireNonNullElse(convert(time, type, from), time);
    }
    return switch (type.typeId()) {
      case DATE -> Literals.date(count);
      case BOOLEAN -> count == 0 || count == 1 ? (Object) (count == 1) : null;
      default -> null;
    };
  }

  private static boolean isZoned(Type type) {
    return ((Types.TimestampType) type).shouldAdjustToUTC();
  }
}

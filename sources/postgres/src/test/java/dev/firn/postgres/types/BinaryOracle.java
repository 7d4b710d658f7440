package dev.firn.postgres.types;

import static dev.firn.postgres.types.TextOracle.POSTGRES_EPOCH;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.time.temporal.ChronoUnit.MICROS;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Optional;
import java.util.UUID;

/** The text that PostgreSQL prints for a value in binary form, worked out by the JDK. */
final class BinaryOracle {
  private static final long DAY = 86_400_000_000L;

  private BinaryOracle() {}

  /** Empty if the bytes are no value of the type. */
  static Optional<String> print(PostgresType.Kind kind, byte[] bytes) {
    ByteBuffer in = ByteBuffer.wrap(bytes);
    try {
      String text = print(kind, in).toString();
      return in.hasRemaining() ? Optional.empty() : Optional.of(text);
    } catch (BufferUnderflowException | IllegalArgumentException e) {
      return Optional.empty();
    }
  }

  private static Object print(PostgresType.Kind kind, ByteBuffer in) {
    return switch (kind) {
      case BOOL -> in.get() == 0 ? "f" : "t";
      case INT2 -> in.getShort();
      case INT4 -> in.getInt();
      case INT8 -> in.getLong();
      case FLOAT4 -> Float.toHexString(in.getFloat());
      case FLOAT8 -> Double.toHexString(in.getDouble());
      case NUMERIC -> numeric(in);
      case DATE -> date(in.getInt());
      case TIME -> time(in.getLong());
      case TIMESTAMP -> timestamp(in.getLong(), "");
      case TIMESTAMPTZ -> timestamp(in.getLong(), "+00");
      case UUID -> new UUID(in.getLong(), in.getLong());
      case BYTEA -> "\\x" + HexFormat.of().formatHex(rest(in));
      default -> new String(rest(in), ISO_8859_1);
    };
  }

  private static String numeric(ByteBuffer in) {
    int count = in.getChar();
    int weight = in.getShort();
    int sign = in.getChar();
    int scale = in.getChar();
    BigDecimal sum = BigDecimal.ZERO;
    for (int i = 0; i < count; i++) {
      int digit = in.getChar();
      require(digit < 10_000);
      sum = sum.add(BigDecimal.valueOf(digit, -4 * (weight - i)));
    }
    require(scale < 1 << 14);
    return switch (sign) {
      case 0 -> sum.setScale(scale, RoundingMode.DOWN).toPlainString();
      case 0x4000 -> sum.negate().setScale(scale, RoundingMode.DOWN).toPlainString();
      case 0xC000 -> "NaN";
      case 0xD000 -> "Infinity";
      case 0xF000 -> "-Infinity";
      default -> throw new IllegalArgumentException();
    };
  }

  private static String date(int days) {
    if (days == Integer.MIN_VALUE || days == Integer.MAX_VALUE) {
      return days < 0 ? "-infinity" : "infinity";
    }
    return withEra(POSTGRES_EPOCH.plusDays(days), "");
  }

  private static String time(long micros) {
    require(micros >= 0 && micros <= DAY);
    return micros == DAY
        ? "24:00:00"
        : DateTimeFormatter.ISO_LOCAL_TIME.format(LocalTime.ofNanoOfDay(micros * 1000));
  }

  private static String timestamp(long micros, String zone) {
    if (micros == Long.MIN_VALUE || micros == Long.MAX_VALUE) {
      return micros < 0 ? "-infinity" : "infinity";
    }
    LocalDateTime time = POSTGRES_EPOCH.plus(micros, MICROS);
    return withEra(time, " " + DateTimeFormatter.ISO_LOCAL_TIME.format(time) + zone);
  }

  private static String withEra(LocalDateTime day, String clock) {
    String date = DateTimeFormatter.ofPattern("yyyy-MM-dd", Locale.ROOT).format(day);
    return date.replace("+", "") + clock + (day.getYear() < 1 ? " BC" : "");
  }

  private static byte[] rest(ByteBuffer in) {
    byte[] bytes = new byte[in.remaining()];
    in.get(bytes);
    return bytes;
  }

  private static void require(boolean condition) {
    if (!condition) {
      throw new IllegalArgumentException();
    }
  }
}

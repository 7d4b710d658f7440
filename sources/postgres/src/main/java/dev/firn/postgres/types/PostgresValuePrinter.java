package dev.firn.postgres.types;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.util.HexFormat;
import java.util.Locale;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;

/** Prints values as PostgreSQL does. */
public final class PostgresValuePrinter {
  static final long DAY_MICROS = 86_400_000_000L;
  private static final long SECOND = 1_000_000L;

  private PostgresValuePrinter() {}

  /** Takes a primitive value of the lake, in Iceberg's internal form. */
  public static String print(Type type, Object value) {
    return switch (type.typeId()) {
      case DATE -> date((Integer) value);
      case TIME -> time((Long) value);
      case TIMESTAMP ->
          timestamp((Long) value, 0, ((Types.TimestampType) type).shouldAdjustToUTC());
      case DECIMAL -> ((BigDecimal) value).stripTrailingZeros().toPlainString();
      case BINARY -> "\\x" + HexFormat.of().formatHex(ByteBuffers.toByteArray((ByteBuffer) value));
      default -> value.toString();
    };
  }

  static String date(long daysSince1970) {
    return dateAndTime(daysSince1970, "");
  }

  static String time(long micros) {
    long seconds = micros / SECOND;
    String text =
        String.format(
            Locale.ROOT,
            "%02d:%02d:%02d.%06d",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            micros % SECOND);
    return text.replaceFirst("\\.?0{1,6}$", "");
  }

  /** Prints microseconds since the day that lies {@code epochDays} after 1970 began. */
  static String timestamp(long micros, int epochDays, boolean zoned) {
    return dateAndTime(
        Math.floorDiv(micros, DAY_MICROS) + epochDays,
        " " + time(Math.floorMod(micros, DAY_MICROS)) + (zoned ? "+00" : ""));
  }

  private static String dateAndTime(long days, String time) {
    LocalDate date = LocalDate.ofEpochDay(days);
    int year = date.getYear();
    return String.format(
        Locale.ROOT,
        "%04d-%02d-%02d%s%s",
        year > 0 ? year : 1 - year,
        date.getMonthValue(),
        date.getDayOfMonth(),
        time,
        year > 0 ? "" : " BC");
  }
}

package dev.firn.events.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.Temporal;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Set;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What Debezium writes where PostgreSQL's log has no value. */
final class DebeziumPlaceholders {
  private static final String TEXT = "__debezium_unavailable_value";
  private static final byte[] BYTES = TEXT.getBytes(UTF_8);
  private static final String BASE64 = Base64.getEncoder().encodeToString(BYTES);
  private static final String HEX = HexFormat.of().formatHex(BYTES);
  private static final String HSTORE = "{\"%s\":\"%1$s\"}".formatted(TEXT);
  private static final Set<String> STRINGS = Set.of(TEXT, BASE64, HEX, HSTORE);
  private static final Set<String> DOCUMENTS =
      Stream.concat(
              Stream.of(TEXT, BASE64, HEX, UUID.nameUUIDFromBytes(BYTES).toString())
                  .map("[\"%s\"]"::formatted),
              Stream.of(HSTORE, Arrays.toString(BYTES).replace(" ", "")))
          .collect(Collectors.toUnmodifiableSet());

  private static final long DAY_SECONDS = 86_400;
  private static final Pattern ZEROS = Pattern.compile("0[0:.\\- TZ]*|1970-01-01.*");
  private static final int MAX_FILLER_LENGTH = 40;
  private static final Pattern ZERO = Pattern.compile("0(\\.0+|E-\\d+)?");
  private static final Set<String> FILLERS =
      Set.of(
          "",
          "P0Y0M0DT0H0M0S",
          "1970-01-01Z",
          "1970-01-01T00:00:00.000Z",
          "00:00:00.000000Z",
          "AA==",
          "{}",
          "[]",
          "{\"scale\":0,\"value\":\"AA==\"}",
          "1970-01-01T00:00:00Z",
          "1970-01-01T00:00:00.000000Z",
          "00:00:00Z",
          "00000000-0000-0000-0000-000000000000");

  private DebeziumPlaceholders() {}

  /** Whether a value is one of the forms that stand for an unchanged TOAST value. */
  static boolean isUnchanged(@Nullable Object value) {
    if (value instanceof String text) {
      return text.length() >= TEXT.length()
          && text.length() <= HSTORE.length()
          && "_X5{".indexOf(text.charAt(0)) >= 0
          && STRINGS.contains(text);
    }
    return value instanceof Fields.JsonText text
        && text.json().length() < 8 * TEXT.length()
        && DOCUMENTS.contains(text.json());
  }

  /**
   * Whether a default in a schema may be what Debezium states for one that is a function, such as
   * {@code now()}: a zero of its type, or the start of 1970 in any time zone.
   */
  static boolean mayStandInForDefault(Object written, Object decoded) {
    if (isFiller(written) || isFiller(decoded) || decoded instanceof Fields.Unfit) {
      return true;
    }
    if (decoded instanceof LocalDateTime time) {
      return Math.abs(time.toEpochSecond(ZoneOffset.UTC)) <= DAY_SECONDS;
    }
    if (decoded instanceof Instant time) {
      return Math.abs(time.getEpochSecond()) <= DAY_SECONDS;
    }
    return (decoded instanceof Temporal || decoded instanceof String)
        && ZEROS.matcher(decoded.toString()).matches();
  }

  /** Whether a value is what Debezium puts into a column that is NOT NULL and not in the log. */
  static boolean isFiller(@Nullable Object value) {
    if (value instanceof String text) {
      return text.length() <= MAX_FILLER_LENGTH
          && (FILLERS.contains(text) || (text.startsWith("0") && ZERO.matcher(text).matches()));
    }
    if (value instanceof Fields.JsonText text) {
      return text.json().length() <= MAX_FILLER_LENGTH && FILLERS.contains(text.json());
    }
    return value instanceof Number number ? number.doubleValue() == 0 : Boolean.FALSE.equals(value);
  }
}

package dev.firn.intent;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.TemporalAccessor;
import java.util.Base64;
import java.util.Collections;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Says that one row is about to be written, and never what it will hold.
 *
 * @param table as {@code schema.table}
 * @param key the row's key by column: integers, decimals, booleans, strings, UUIDs, bytes, or the
 *     dates and times of {@code java.time}
 */
public record Intent(String table, Map<String, ?> key, Operation operation) {
  private static final JsonFactory JSON = new JsonFactory();

  /** What the write does to the row. A change of key is a delete and an insert. */
  public enum Operation {
    INSERT,
    UPDATE,
    DELETE
  }

  public Intent {
    requireNonNull(operation);
    if (table.indexOf('.') < 1 || table.endsWith(".") || key.isEmpty()) {
      throw new IllegalArgumentException(
          "An intent needs a table named as schema.table, and a key. It has %s and the columns %s."
              .formatted(table, key.keySet()));
    }
    // Sorted, so that one row's intents have the same bytes for a key, and so one partition.
    Map<String, Object> plain = new TreeMap<>();
    key.forEach((column, value) -> plain.put(column, plain(column, value)));
    key = Collections.unmodifiableMap(plain);
  }

  public static Intent insert(String table, Map<String, ?> key) {
    return new Intent(table, key, Operation.INSERT);
  }

  public static Intent update(String table, Map<String, ?> key) {
    return new Intent(table, key, Operation.UPDATE);
  }

  public static Intent delete(String table, Map<String, ?> key) {
    return new Intent(table, key, Operation.DELETE);
  }

  /** The record's value, or without a time its key. */
  String toJson(@Nullable Instant time) {
    StringWriter text = new StringWriter();
    try (JsonGenerator json = JSON.createGenerator(text)) {
      json.writeStartObject();
      json.writeStringField("table", table);
      json.writeObjectFieldStart("key");
      for (Map.Entry<String, ?> column : key.entrySet()) {
        json.writeObjectField(column.getKey(), column.getValue());
      }
      json.writeEndObject();
      if (time != null) {
        json.writeStringField("op", operation.name().toLowerCase(Locale.ROOT));
        json.writeStringField("time", time.toString());
      }
      json.writeEndObject();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text.toString();
  }

  /** A value as JSON will have it: a whole number, a boolean or a string. */
  private static Object plain(String column, @Nullable Object value) {
    if (value instanceof Integer || value instanceof Short || value instanceof Byte) {
      return ((Number) value).longValue();
    }
    if (value instanceof Long || value instanceof BigInteger || value instanceof Boolean) {
      return value;
    }
    if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    }
    if (value instanceof byte[] bytes) {
      return Base64.getEncoder().encodeToString(bytes);
    }
    if (value instanceof OffsetDateTime || value instanceof ZonedDateTime) {
      return Instant.from((TemporalAccessor) value).toString();
    }
    // Unlike toString(), these always print the seconds.
    if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    }
    if (value instanceof LocalTime time) {
      return DateTimeFormatter.ISO_LOCAL_TIME.format(time);
    }
    if (value instanceof CharSequence
        || value instanceof UUID
        || value instanceof LocalDate
        || value instanceof Instant) {
      return value.toString();
    }
    throw new IllegalArgumentException(
        "The key column %s is %s, which an intent cannot hold. Give it as a string."
            .formatted(column, value == null ? "null" : "a " + value.getClass().getName()));
  }
}

package dev.firn.events.format;

import com.fasterxml.jackson.core.JsonParser;
import dev.firn.source.column.ValueText;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.time.Instant;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.UUIDUtil;
import org.jspecify.annotations.Nullable;

/**
 * MongoDB's Extended JSON: canonical, relaxed, or the legacy form that its Kafka connector writes.
 * A type that Iceberg lacks stays as its JSON.
 */
final class ExtendedJson {
  private static final FieldType DECIMAL = FieldType.inferred(FieldType.ANY_DECIMAL);
  private static final FieldType DOUBLE = FieldType.inferred(Types.DoubleType.get());

  private static final Fields.JsonText NULL_ID = new Fields.JsonText("null");
  private static final int LONG_DIGITS = 19;

  private ExtendedJson() {}

  /** A document's top-level fields; none for null. */
  static Fields document(JsonParser json, String name) throws IOException {
    Fields fields = JsonTokens.fields(json, name);
    for (int field = 0; field < fields.size(); field++) {
      decode(fields, field);
      // To MongoDB null is a key like any other. As JSON it is rescued, as keys of other types are.
      if (fields.value(field) == null && fields.name(field).equals(DocumentKey.ID)) {
        fields.set(field, NULL_ID, null);
      }
    }
    return fields;
  }

  /** Replaces a field's value by what it stands for. */
  static void decode(Fields fields, int field) {
    if (fields.value(field) instanceof Fields.JsonText text && text.json().startsWith("{\"$")) {
      Fields wrapper = JsonTokens.fields(text);
      Object value =
          wrapper.size() == 1
              ? unwrap(wrapper.name(0), wrapper.value(0))
              : wrapper.size() == 2 ? binary(wrapper.get("$binary"), wrapper.get("$type")) : null;
      if (value != null) {
        fields.set(field, value, wrapper.name(0).equals("$numberDecimal") ? DECIMAL : null);
      }
    } else if (fields.value(field) instanceof BigDecimal number
        && Double.isFinite(number.doubleValue())
        && (number.scale() != 0 || number.precision() < LONG_DIGITS)) {
      // In the relaxed form, a number with a point is a double.
      fields.set(field, number, DOUBLE);
    }
  }

  /** What a single value stands for. */
  static @Nullable Object decoded(@Nullable Object value) {
    Fields one = new Fields().add("", value);
    decode(one, 0);
    return one.value(0);
  }

  /** Milliseconds of a date or a timestamp, if the value is either. */
  static @Nullable Long millis(@Nullable Object value) {
    Fields wrapper = JsonTokens.fields(value);
    if (JsonTokens.fields(wrapper.get("$timestamp")).get("t") instanceof Long seconds) {
      return seconds * 1000;
    }
    return date(wrapper.get("$date")) instanceof Instant time
            && Math.abs(time.getEpochSecond()) < 1L << 40
        ? (Long) time.toEpochMilli()
        : null;
  }

  /** A timestamp's seconds above its counter, or 0 if the value is none. */
  static long clusterTime(@Nullable Object value) {
    Fields parts = JsonTokens.fields(JsonTokens.fields(value).get("$timestamp"));
    return parts.get("t") instanceof Long seconds && parts.get("i") instanceof Long counter
        ? seconds << 32 | counter
        : 0;
  }

  private static @Nullable Object unwrap(String type, @Nullable Object content) {
    if (type.equals("$date")) {
      return date(content);
    }
    if (type.equals("$binary")) {
      Fields parts = JsonTokens.fields(content);
      return binary(parts.get("base64"), parts.get("subType"));
    }
    if (!(content instanceof String text)) {
      return null;
    }
    boolean special = ValueText.isNotFinite(text);
    return switch (type) {
      case "$oid" -> new Fields.ObjectId(text);
      case "$numberInt", "$numberLong" -> Literals.whole(text);
      case "$numberDouble" ->
          special || Literals.number(text) != null ? Double.valueOf(text) : null;
      case "$numberDecimal" -> special ? new Fields.Unfit(text) : Literals.number(text);
      case "$uuid" -> Literals.uuid(text);
      default -> null;
    };
  }

  private static @Nullable Object date(@Nullable Object content) {
    Long millis =
        Literals.whole(
            content instanceof Fields.JsonText
                ? JsonTokens.fields(content).get("$numberLong")
                : content);
    try {
      return millis != null
          ? Instant.ofEpochMilli(millis)
          : content instanceof String text ? Literals.instant(text) : null;
    } catch (DateTimeException e) {
      return null;
    }
  }

  private static @Nullable Object binary(@Nullable Object base64, @Nullable Object type) {
    byte[] bytes = Literals.base64(base64);
    String subtype = String.valueOf(type);
    if (bytes != null && bytes.length == 16 && subtype.matches("0?4")) {
      return UUIDUtil.convert(bytes);
    }
    return bytes != null && subtype.matches("0?0") ? ByteBuffer.wrap(bytes) : null;
  }
}

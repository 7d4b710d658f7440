package dev.firn.columnar.text;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.util.ByteBuffers;
import org.jspecify.annotations.Nullable;

/**
 * The values of rows as JSON. Decimals are strings, binary is base64, and dates and times are ISO
 * 8601.
 */
public final class RowJson {
  private RowJson() {}

  public static JsonNode of(@Nullable Object value) {
    JsonNodeFactory nodes = JsonNodeFactory.instance;
    if (value == null) {
      return nodes.nullNode();
    }
    if (value instanceof List<?> list) {
      return nodes.arrayNode().addAll(list.stream().map(RowJson::of).toList());
    }
    if (value instanceof Map<?, ?> map) {
      ObjectNode object = nodes.objectNode();
      map.forEach((key, entry) -> object.set(text(key), of(entry)));
      return object;
    }
    if (value instanceof Boolean flag) {
      return nodes.booleanNode(flag);
    }
    if (value instanceof Integer || value instanceof Long) {
      return nodes.numberNode(((Number) value).longValue());
    }
    // JSON has no NaN or infinity; those come out as strings.
    if (value instanceof Float real) {
      return nodes.numberNode(real);
    }
    return value instanceof Double real ? nodes.numberNode(real) : nodes.textNode(string(value));
  }

  /** A flat object of the first values of a row. */
  public static ObjectNode object(List<String> columns, List<@Nullable Object> row) {
    ObjectNode object = JsonNodeFactory.instance.objectNode();
    for (int column = 0; column < columns.size(); column++) {
      object.set(columns.get(column), of(row.get(column)));
    }
    return object;
  }

  /** A value without the quotes of JSON. */
  public static String text(Object value) {
    JsonNode json = of(value);
    return json.isValueNode() ? json.asText() : json.toString();
  }

  private static String string(Object value) {
    if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    }
    if (value instanceof ByteBuffer bytes) {
      return Base64.getEncoder().encodeToString(ByteBuffers.toByteArray(bytes));
    }
    // Unlike toString(), these always print the seconds.
    if (value instanceof OffsetDateTime time) {
      return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time);
    }
    if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
    }
    return value instanceof LocalTime time
        ? DateTimeFormatter.ISO_LOCAL_TIME.format(time)
        : value.toString();
  }
}

package dev.firn.cli;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.util.ByteBuffers;
import org.jspecify.annotations.Nullable;

/**
 * How rows are printed. Decimals are strings, binary is base64, and dates and times are ISO 8601.
 */
enum RowFormat {
  TABLE,
  JSONL,
  CSV;

  /** Prints rows as they come. */
  interface Printer {
    void print(List<@Nullable Object> row);

    default void finish() {}
  }

  Printer printer(List<String> columns, PrintWriter out) {
    return switch (this) {
      case TABLE -> table(columns, out);
      case JSONL -> row -> out.append(object(columns, row).toString()).append('\n');
      case CSV -> {
        Printer csv =
            row ->
                out.append(row.stream().map(RowFormat::field).collect(joining(","))).append('\n');
        csv.print(new ArrayList<>(columns));
        yield csv;
      }
    };
  }

  private static Printer table(List<String> columns, PrintWriter out) {
    TextTable table = new TextTable(columns, out);
    return new Printer() {
      @Override
      public void print(List<@Nullable Object> row) {
        table.add(row.stream().map(value -> value == null ? "NULL" : text(value)).toList());
      }

      @Override
      public void finish() {
        table.finish();
      }
    };
  }

  /** Null is an empty field, so an empty string is quoted, as PostgreSQL does it. */
  private static String field(@Nullable Object value) {
    if (value == null) {
      return "";
    }
    String text = text(value);
    boolean plain =
        !text.isEmpty()
            && text.chars().noneMatch(c -> c == ',' || c == '"' || c == '\n' || c == '\r')
            && !text.equals("\\.");
    return plain ? text : '"' + text.replace("\"", "\"\"") + '"';
  }

  private static String text(Object value) {
    JsonNode json = json(value);
    return json.isValueNode() ? json.asText() : json.toString();
  }

  private static JsonNode object(List<String> columns, List<@Nullable Object> row) {
    ObjectNode object = JsonNodeFactory.instance.objectNode();
    for (int column = 0; column < columns.size(); column++) {
      object.set(columns.get(column), json(row.get(column)));
    }
    return object;
  }

  private static JsonNode json(@Nullable Object value) {
    JsonNodeFactory nodes = JsonNodeFactory.instance;
    if (value == null) {
      return nodes.nullNode();
    }
    if (value instanceof List<?> list) {
      return nodes.arrayNode().addAll(list.stream().map(RowFormat::json).toList());
    }
    if (value instanceof Map<?, ?> map) {
      ObjectNode object = nodes.objectNode();
      map.forEach((key, entry) -> object.set(text(key), json(entry)));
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

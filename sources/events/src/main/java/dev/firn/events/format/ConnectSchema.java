package dev.firn.events.format;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.firn.source.support.JsonTrees;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The types of a row's fields, as the schema envelope of Kafka Connect's JSON gives them. */
final class ConnectSchema {
  private final RowSchema columns;
  private final String[] names;
  private final ConnectType[] types;
  private final Map<String, ConnectType> byName = new HashMap<>();

  private final Map<String, @Nullable Object> defaults = new HashMap<>();

  private ConnectSchema(JsonNode struct) {
    JsonNode fields = struct.path("fields");
    names = new String[fields.isArray() ? fields.size() : 0];
    types = new ConnectType[names.length];
    Map<String, Object> sure = new HashMap<>();
    for (int i = 0; i < names.length; i++) {
      // The parser interns its names too, so equal names compare by reference.
      names[i] = fields.path(i).path("field").asText().intern();
      types[i] = ConnectType.of(fields.path(i));
      byName.put(names[i], types[i]);
      if (fields.path(i).hasNonNull("default")) {
        defaults.put(names[i], JsonTokens.value(fields.path(i).path("default").toString()));
      }
      Object value = fields.path(i).path("optional").asBoolean() ? null : defaults.get(names[i]);
      if (value != null && types[i].type().type().isPrimitiveType()) {
        Object decoded = requireNonNull(types[i].decode(value));
        if (!DebeziumPlaceholders.mayStandInForDefault(value, decoded)) {
          sure.put(names[i], decoded);
        }
      }
    }
    columns = new RowSchema(byName.keySet(), sure);
  }

  /** The row's schema, out of a change event's whole schema. */
  static ConnectSchema ofRows(String envelope) {
    List<JsonNode> parts = JsonTrees.list(parse(envelope).path("fields"), part -> part);
    return new ConnectSchema(
        Stream.of("after", "before")
            .flatMap(
                name -> parts.stream().filter(part -> part.path("field").asText().equals(name)))
            .findFirst()
            .orElse(MissingNode.getInstance()));
  }

  static ConnectSchema ofKey(String struct) {
    return new ConnectSchema(parse(struct));
  }

  /** Whether a value, as JSON has it, is its field's default. */
  boolean isDefault(String name, @Nullable Object value) {
    return value != null && !defaults.isEmpty() && value.equals(defaults.get(name));
  }

  /** Gives each field that the schema has its type, and the value that its JSON stands for. */
  void decode(Fields fields) {
    if (!fields.isEmpty() && names.length > 0) {
      fields.setSchema(columns);
    }
    for (int i = 0; i < fields.size(); i++) {
      String name = fields.name(i);
      ConnectType type = i < names.length && names[i].equals(name) ? types[i] : byName.get(name);
      if (type != null) {
        Object value = fields.value(i);
        fields.set(i, value == Fields.UNCHANGED ? value : type.decode(value), type.type());
      }
    }
  }

  private static JsonNode parse(String schema) {
    try {
      return JsonTrees.parse(schema);
    } catch (UncheckedIOException | NumberFormatException e) {
      throw new BadEventException("its schema cannot be read");
    }
  }
}

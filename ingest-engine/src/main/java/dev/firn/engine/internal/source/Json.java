package dev.firn.engine.internal.source;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Function;
import org.apache.iceberg.util.JsonUtil;

/**
 * The little JSON that stored state needs, as trees. Binding by reflection would slow every start.
 */
public final class Json {
  private Json() {}

  public static ObjectNode object() {
    return JsonNodeFactory.instance.objectNode();
  }

  public static JsonNode parse(String text) {
    try {
      return JsonUtil.mapper().readTree(text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The elements of an array; none if the node is missing or null. */
  public static <T> List<T> list(JsonNode array, Function<JsonNode, T> reader) {
    return array.valueStream().map(reader).toList();
  }
}

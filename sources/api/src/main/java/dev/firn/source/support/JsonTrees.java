package dev.firn.source.support;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Function;
import org.apache.iceberg.util.JsonUtil;

/**
 * The little JSON that stored state needs, as trees. Binding by reflection would slow every start.
 */
public final class JsonTrees {
  private JsonTrees() {}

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

  /** A new object that says which format of stored state it is. */
  public static ObjectNode versioned(int format) {
    return object().put("format", format);
  }

  /**
   * Reads stored state, unless another release or another kind of source has written it.
   *
   * @param ownField one that only this kind of source writes, since each counts its formats from 1
   */
  public static JsonNode versioned(String text, int format, String ownField) {
    JsonNode json = parse(text);
    if (json.path("format").asInt() != format || !json.has(ownField)) {
      throw new FirnException.NeedsDecision(
          "The lake holds this pipeline's state as another kind of source, or a later release,"
              + " wrote it. Nothing was changed. Give the pipeline another name, or upgrade Firn.");
    }
    return json;
  }
}

package dev.firn.source.contract;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.support.JsonTrees;
import org.apache.iceberg.util.JsonUtil;

/** A change of one row. An insert has nothing before, and a delete nothing after. */
public record ItemChange(Item before, Item after) {
  public long id() {
    return (after == null ? before : after).id();
  }

  /** Debezium's event, without a schema, for the table {@code public.items}. */
  public String toDebeziumJson() {
    ObjectNode event = JsonTrees.object();
    event.set("before", row(before));
    event.set("after", row(after));
    event
        .putObject("source")
        .put("schema", "public")
        .put("table", "items")
        .put("ts_ms", 1_750_000_000_000L);
    return event.put("op", before == null ? "c" : after == null ? "d" : "u").toString();
  }

  private static JsonNode row(Item item) {
    return item == null
        ? null
        : JsonTrees.object()
            .put("id", item.id())
            .setAll(JsonUtil.mapper().<ObjectNode>valueToTree(item.fields()));
  }
}

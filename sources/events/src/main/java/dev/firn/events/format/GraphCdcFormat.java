package dev.firn.events.format;

import static dev.firn.events.format.JsonTokens.nextField;

import com.fasterxml.jackson.core.JsonParser;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Changes to the nodes and edges of a graph, as Ultipa publishes them. */
final class GraphCdcFormat implements EventFormat {
  private static final List<String> KEY = List.of("_uuid");

  private final TableNameResolver tables;

  GraphCdcFormat(TableNameResolver tables) {
    this.tables = tables;
  }

  @Override
  public @Nullable ChangeEvent decode(RawMessage message) {
    return JsonTokens.object(message, json -> read(json, message.topic().split("\\.", -1)));
  }

  /**
   * The graph and the kind of element default to those in a topic named {@code prefix.graph.nodes}.
   */
  private ChangeEvent read(JsonParser json, String[] topic) throws IOException {
    String op = null;
    String graph = null;
    String kind = null;
    String schema = null;
    Long time = null;
    Fields key = Fields.NONE;
    Fields before = Fields.NONE;
    Fields after = Fields.NONE;
    for (String name = nextField(json); name != null; name = nextField(json)) {
      switch (name) {
        case "op" -> op = JsonTokens.string(json, name);
        case "graph" -> graph = JsonTokens.string(json, name);
        case "db_type" -> kind = JsonTokens.string(json, name);
        case "schema" -> schema = JsonTokens.string(json, name);
        case "timestamp" -> time = JsonTokens.whole(json);
        case "key" -> key = JsonTokens.fields(json, name);
        case "before" -> before = JsonTokens.fields(json, name);
        case "after" -> after = JsonTokens.fields(json, name);
        default -> json.skipChildren();
      }
    }
    ChangeEvent.Kind change =
        switch (String.valueOf(op).toUpperCase(Locale.ROOT)) {
          case "INSERT" -> ChangeEvent.Kind.INSERT;
          case "UPDATE" -> ChangeEvent.Kind.PATCH;
          case "DELETE" -> ChangeEvent.Kind.DELETE;
          default ->
              throw new BadEventException(
                  "its op is none of INSERT, UPDATE and DELETE. Check source.format");
        };
    boolean named = topic.length >= 3;
    String prefix =
        switch (String.valueOf(kind == null && named ? topic[topic.length - 1] : kind)
            .toLowerCase(Locale.ROOT)) {
          case "node", "nodes" -> "nodes_";
          case "edge", "edges" -> "edges_";
          default -> null;
        };
    TableName table =
        tables.resolve(
            graph == null && named ? topic[topic.length - 2] : graph,
            prefix == null || schema == null ? null : prefix + schema,
            "graph, db_type and schema");
    boolean removes = change == ChangeEvent.Kind.DELETE;
    return new ChangeEvent(
        table,
        change,
        before.isEmpty() && !removes ? before : new Fields().fillFrom(key).fillFrom(before),
        removes ? Fields.NONE : new Fields().fillFrom(key).fillFrom(after),
        KEY,
        Literals.origin(time, null, null, null));
  }
}

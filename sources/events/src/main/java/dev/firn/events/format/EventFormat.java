package dev.firn.events.format;

import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Turns messages into events. One thread uses an instance. */
public interface EventFormat {
  List<String> NAMES = List.of("debezium-json", "mongodb-change-stream", "graph-cdc", "intent");

  /**
   * Makes the format of one of the {@link #NAMES}.
   *
   * @param fallback the table of events that name none
   */
  static EventFormat named(String name, Optional<TableName> fallback) {
    return named(name, fallback, DebeziumOptions.DEFAULT);
  }

  static EventFormat named(String name, Optional<TableName> fallback, DebeziumOptions options) {
    TableNameResolver tables = new TableNameResolver(fallback);
    return switch (name) {
      case "debezium-json" -> new DebeziumJsonFormat(tables, options);
      case "mongodb-change-stream" -> new MongoChangeStreamFormat(tables);
      case "graph-cdc" -> new GraphCdcFormat(tables);
      case "intent" -> new IntentFormat(tables);
      default -> throw new IllegalArgumentException("There is no format " + name);
    };
  }

  /**
   * Returns null for a message that changes no row, such as a heartbeat.
   *
   * @throws BadEventException and nothing else, whatever the bytes
   */
  @Nullable ChangeEvent decode(RawMessage message);
}

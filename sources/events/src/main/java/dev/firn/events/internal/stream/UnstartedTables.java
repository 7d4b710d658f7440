package dev.firn.events.internal.stream;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import dev.firn.source.table.UnavailableTable;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The tables whose very first event was bad. They have no schema, so the engine cannot subscribe to
 * them. The source remembers where each starts, and now and then has a stream go back there.
 */
public final class UnstartedTables {
  private static final Duration RETRY_INTERVAL = Duration.ofSeconds(30);

  private record Entry(SourcePosition start, String reason) {}

  private final Map<TableName, Entry> entries = new TreeMap<>(EventCheckpointNote.BY_NAME);

  /** From when a table is due for another try, in the time of {@link System#nanoTime}. */
  private final Map<TableName, Long> retryAt = new HashMap<>();

  /**
   * Takes what {@link #toJson} has returned.
   *
   * @param retry whether to try each table once, as the pipeline file may have changed
   */
  public void restore(JsonNode json, boolean retry) {
    for (JsonNode entry : json) {
      TableName table = new TableName(entry.path("schema").asText(), entry.path("table").asText());
      entries.put(
          table,
          new Entry(
              new SourcePosition(entry.path("start").asText()), entry.path("reason").asText()));
      if (retry) {
        retryAt.put(table, System.nanoTime());
      }
    }
  }

  public JsonNode toJson() {
    ArrayNode json = JsonTrees.object().arrayNode();
    entries.forEach(
        (table, entry) ->
            json.addObject()
                .put("schema", table.schema())
                .put("table", table.table())
                .put("start", entry.start.text())
                .put("reason", entry.reason));
    return json;
  }

  /** A position before the table's first event, if it is one of these. */
  public Optional<SourcePosition> startOf(TableName table) {
    return Optional.ofNullable(entries.get(table)).map(Entry::start);
  }

  /**
   * @param temporary whether the cause can go while the pipeline file stays as it is
   */
  void add(TableName table, SourcePosition start, String reason, boolean temporary) {
    entries.put(table, new Entry(start, reason));
    retryAt.remove(table);
    if (temporary) {
      retryAt.put(table, System.nanoTime() + RETRY_INTERVAL.toNanos());
    }
  }

  void remove(TableName table) {
    entries.remove(table);
    retryAt.remove(table);
  }

  List<TableName> due() {
    long now = System.nanoTime();
    return retryAt.entrySet().stream()
        .filter(retry -> now - retry.getValue() >= 0)
        .map(Map.Entry::getKey)
        .toList();
  }

  List<UnavailableTable> describe() {
    return entries.entrySet().stream()
        .map(entry -> new UnavailableTable(entry.getKey(), entry.getValue().reason))
        .toList();
  }
}

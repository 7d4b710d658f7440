package dev.firn.events.internal.stream;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.log.EventPositions;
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
 *
 * <p>A table is <i>lost</i> if the log no longer has any of its events that the pipeline has
 * passed.
 */
public final class UnstartedTables {
  private static final Duration RETRY_INTERVAL = Duration.ofSeconds(30);

  private record Entry(SourcePosition start, String reason, boolean lost) {}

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
              new SourcePosition(entry.path("start").asText()),
              entry.path("reason").asText(),
              entry.path("lost").asBoolean()));
      if (retry && !isLost(table)) {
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
                .put("reason", entry.reason)
                .put("lost", entry.lost));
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
    entries.put(table, new Entry(start, reason, false));
    retryAt.remove(table);
    if (temporary) {
      retryAt.put(table, System.nanoTime() + RETRY_INTERVAL.toNanos());
    }
  }

  void addLost(TableName table) {
    String reason =
        "The log no longer has its events, which were passed before the lake could take any. To get"
            + " those rows, have the producer send them again. To go on without them: firn recopy "
            + table;
    entries.put(table, new Entry(EventPositions.BEFORE_ANY_LOG, reason, true));
    retryAt.remove(table);
  }

  boolean isLost(TableName table) {
    Entry entry = entries.get(table);
    return entry != null && entry.lost;
  }

  /** Whether the log has a bad event of the table, which all its other events wait for. */
  boolean waitsAtBadEvent(TableName table) {
    return entries.containsKey(table) && !isLost(table);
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

package dev.firn.engine.checkpoint;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.plan.TableState;
import dev.firn.feed.TableRows;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.support.JsonTrees;
import java.time.Instant;
import java.time.temporal.TemporalAccessor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;

/**
 * A checkpoint as its table stores it: with a row for each history table too. A history is not
 * planned and needs no log of its own, so a {@link Checkpoint} does not have it.
 *
 * @param histories by the names of their tables
 */
public record CheckpointRows(Checkpoint checkpoint, Map<String, TableEntry> histories) {
  public List<TableEntry> all() {
    return Stream.concat(checkpoint.tables().stream(), histories.values().stream()).toList();
  }

  public static Optional<CheckpointRows> read(Table table, String pipeline) {
    CommittedPosition committed = CommittedPosition.read(table.properties(), pipeline).orElse(null);
    if (committed == null) {
      return Optional.empty();
    }
    JsonNode state = JsonTrees.parse(committed.state());
    List<TableEntry> entries = new ArrayList<>();
    // After a rollback the rows belong to an older checkpoint, and say nothing about this one.
    TableRows.current(table)
        .forEachRow(
            row -> {
              if (committed.position().equals(row.get(0))) {
                entries.add(toEntry(row, state));
              }
            });
    Map<String, TableEntry> byName = new HashMap<>();
    entries.forEach(entry -> byName.put(entry.table(), entry));
    Map<String, TableEntry> histories = new TreeMap<>();
    for (Map.Entry<String, JsonNode> named : state.path("histories").properties()) {
      TableEntry history = byName.remove(named.getValue().asText());
      if (history != null) {
        histories.put(named.getKey(), history);
      }
    }
    return Optional.of(
        new CheckpointRows(
            new Checkpoint(
                new SourcePosition(committed.position()),
                Instant.parse(state.path("time").asText()),
                List.copyOf(byName.values()),
                state.path("incarnation").asText(),
                Optional.ofNullable(state.get("last-transaction"))
                    .map(CheckpointRows::toTransaction),
                new SourceNote(state.path("note").asText())),
            histories));
  }

  private static TableEntry toEntry(List<@Nullable Object> row, JsonNode state) {
    String name = String.valueOf(row.get(2));
    return new TableEntry(
        name,
        TableState.Status.of(String.valueOf(row.get(3))),
        row.get(4) instanceof Long id ? OptionalLong.of(id) : OptionalLong.empty(),
        Optional.ofNullable(state.path("absent").get(name)).map(Absence::fromJson),
        Optional.ofNullable(state.path("copied").get(name))
            .map(time -> Instant.parse(time.asText())),
        row.size() > 5 && row.get(5) instanceof TemporalAccessor complete
            ? Optional.of(Instant.from(complete))
            : Optional.empty());
  }

  private static SourceTransaction toTransaction(JsonNode json) {
    return new SourceTransaction(new SourcePosition(json.path(0).asText()), json.path(1).asText());
  }
}

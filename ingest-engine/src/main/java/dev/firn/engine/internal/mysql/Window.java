package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.ChangeBatch;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * The log from just before some connections took their snapshots until just after. Each connection
 * sees some of its transactions, and nobody knows which. But a row that none of them touched is the
 * same for all, and of the others the log has the last state. Together that is the database exactly
 * as of the window's end, with no lock.
 *
 * <p>It does not work for a table without a key, or one that the window changed without row events.
 */
final class Window implements LogReader.Listener {
  private static final long MOST_BYTES = Math.min(64L << 20, Runtime.getRuntime().maxMemory() / 16);

  private final Map<TableName, MySqlTable> tables = new HashMap<>();
  private final Server server;
  private final Hazards hazards;
  private final Map<TableName, List<RowsEvent>> events = new HashMap<>();
  private final Map<TableName, String> unusable = new HashMap<>();
  private final Map<TableName, Set<TableName>> busy = new HashMap<>();
  private long bytes;

  Window(Server server, List<MySqlTable> followed) {
    this.server = server;
    followed.forEach(table -> tables.put(table.catalog().logName(), table));
    hazards = new Hazards(server, followed);
  }

  boolean serves(Predicate<TableName> wanted) {
    return unusable.keySet().stream().noneMatch(wanted);
  }

  /** Why the window cannot tell a table's rows, if it cannot. */
  Optional<String> problem(TableName table) {
    return Optional.ofNullable(unusable.get(table));
  }

  /** The tables that would have to rest for it to serve some. */
  Set<TableName> busy(Predicate<TableName> toServe) {
    return busy.entrySet().stream()
        .filter(entry -> toServe.test(entry.getKey()))
        .flatMap(entry -> entry.getValue().stream())
        .collect(Collectors.toSet());
  }

  /**
   * The last state of each row that the window changed, by its key's {@link Row#identity}. Empty if
   * it is gone.
   */
  Map<String, Optional<Row>> changes(MySqlTable table, int[] wanted) {
    Map<String, Optional<Row>> rows = new LinkedHashMap<>();
    int[] key = table.keyPlaces();
    ImageReader images = null;
    for (RowsEvent event : events.getOrDefault(table.name(), List.of())) {
      if (images == null || !images.map().equals(event.map())) {
        images =
            new ImageReader(
                server,
                table,
                table.layouts().get(table.layouts().size() - 1),
                event.map(),
                wanted);
      }
      boolean old = event.operation() != ChangeBatch.Operation.INSERT;
      int at = event.start();
      while (at < event.end()) {
        Row row = new Row(table.width());
        at = images.read(event.bytes(), at, old, row);
        rows.put(row.identity(key), old ? Optional.empty() : Optional.of(row));
        old ^= event.operation() == ChangeBatch.Operation.UPDATE;
      }
    }
    return rows;
  }

  @Override
  public boolean wants(TableName table) {
    return hazards.wants(table);
  }

  @Override
  public void rows(Begin transaction, RowsEvent rows) {
    Hazards.Alarm alarm =
        (table, cause) -> {
          unusable.put(table.name(), cause);
          busy.computeIfAbsent(table.name(), unused -> new HashSet<>()).add(rows.map().name());
        };
    hazards.inspect(rows, alarm);
    MySqlTable table = tables.get(rows.map().name());
    if (table == null) {
      return;
    }
    bytes += rows.size();
    if (table.key().isEmpty() || bytes > MOST_BYTES) {
      alarm.raise(
          table,
          table.key().isEmpty()
              ? "it has no key, and is written all the time"
              : "very many rows changed at that moment");
    } else {
      events.computeIfAbsent(table.name(), unused -> new ArrayList<>()).add(rows);
    }
  }

  @Override
  public void effect(Begin transaction, Effect effect) {
    hazards.inspect(transaction, effect, (table, cause) -> unusable.put(table.name(), cause));
    MySqlTable table = tables.get(effect.table());
    if (table != null) {
      unusable.put(table.name(), "DDL changed it at that moment");
    }
  }
}

package dev.firn.engine.checkpoint;

import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.apache.iceberg.Table;

/**
 * What a session knows of its history tables, by the names of their tables. A checkpoint lists each
 * as it lists its table, with the snapshot that belongs to the table's. A job may have brought both
 * further than the checkpoint that is being written, so a few pairs are kept. Thread-safe.
 */
public final class HistoryEntries {
  private static final int MAX_PAIRS = 4;

  /**
   * @param committed false if both snapshots may only be staged
   */
  private record Pair(OptionalLong ofTable, String name, long snapshotId, boolean committed) {}

  /** The newest first. */
  private final Map<String, Deque<Pair>> pairs = new HashMap<>();

  private final Map<String, Table> loaded = new ConcurrentHashMap<>();

  /** Records which snapshot of a history belongs to one of its table. */
  public synchronized void put(
      String table, OptionalLong ofTable, String name, OptionalLong snapshotId, boolean committed) {
    if (snapshotId.isEmpty()) {
      return;
    }
    Deque<Pair> known = pairs.computeIfAbsent(table, unused -> new ArrayDeque<>());
    known.removeIf(pair -> !pair.committed || (committed && pair.ofTable.equals(ofTable)));
    known.addFirst(new Pair(ofTable, name, snapshotId.getAsLong(), committed));
    if (known.size() > MAX_PAIRS) {
      known.removeLast();
    }
  }

  /** The same for the histories of some tables, by the tables' names. */
  synchronized void putAll(
      List<TableEntry> tables,
      Map<String, TableEntry> histories,
      Function<TableEntry, OptionalLong> snapshot) {
    for (TableEntry table : tables) {
      TableEntry history = histories.get(table.table());
      if (history != null) {
        put(table.table(), table.snapshotId(), history.table(), snapshot.apply(history), true);
      }
    }
  }

  /** For a table whose history is no longer kept. */
  public synchronized void remove(String table) {
    pairs.remove(table);
    loaded.remove(table);
  }

  /** Whether a table of the lake is one of these histories. */
  public synchronized boolean isHistory(String name) {
    return pairs.values().stream().flatMap(Deque::stream).anyMatch(pair -> pair.name.equals(name));
  }

  public void setLoaded(String table, Table history) {
    loaded.put(table, history);
  }

  /** A table's history as the session last loaded it. */
  public Optional<Table> loaded(String table) {
    return Optional.ofNullable(loaded.get(table));
  }

  /**
   * The entries of some tables' histories, by the tables' names. A snapshot that is in no pair has
   * come from a compaction or a change of status, and so has the rows of the newest.
   */
  synchronized Map<String, TableEntry> of(List<TableEntry> tables) {
    Map<String, TableEntry> entries = new TreeMap<>();
    for (TableEntry table : tables) {
      Deque<Pair> known = pairs.getOrDefault(table.table(), new ArrayDeque<>());
      known.stream()
          .filter(pair -> pair.ofTable.equals(table.snapshotId()))
          .findFirst()
          .or(() -> known.stream().filter(Pair::committed).findFirst())
          .map(
              pair ->
                  new TableEntry(pair.name, table.status(), OptionalLong.of(pair.snapshotId))
                      .withCompleteThrough(table.completeThrough()))
          .ifPresent(entry -> entries.put(table.table(), entry));
    }
    return entries;
  }
}

package dev.firn.engine.runtime;

import dev.firn.source.table.SourceTable;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/**
 * Tables, their log and a slot, with hooks through which a test makes trouble. Each change is a
 * transaction, and a position is the number of changes so far. Thread-safe.
 */
final class MemoryDatabase {
  /** An insert, an update of the row with that id, or a TRUNCATE if it has a time for that. */
  record Change(String table, long id, String text, boolean isUpdate, Instant truncatedAt) {}

  /** Where each stream of the connection with the lock began. */
  final List<Integer> streamStarts = new CopyOnWriteArrayList<>();

  final AtomicInteger secondStreams = new AtomicInteger();
  final List<Change> delivered = new CopyOnWriteArrayList<>();

  volatile Consumer<Change> beforeDelivery = change -> {};
  volatile Consumer<String> beforeRead = table -> {};
  volatile Consumer<List<SourceTable>> beforeCapture = tables -> {};
  volatile Runnable beforeLogState = () -> {};
  volatile Runnable beforeSnapshot = () -> {};
  volatile Runnable afterSnapshot = () -> {};
  volatile Runnable beforeSecondStream = () -> {};
  volatile long bytesPerChange = 1;
  volatile long tableBytes = 1;
  volatile long maxLogBytes = Long.MAX_VALUE;

  /** Whether it keeps its log whatever is acknowledged, as MySQL does. */
  volatile boolean keepsLog;

  /** What the engine has last said of a snapshot. */
  volatile boolean snapshotMayEnd;

  /** How far its clock is ahead of Firn's. */
  volatile Duration clockSkew = Duration.ZERO;

  /** Negative until there is a slot. */
  volatile int slot = -1;

  private final Map<String, MemoryTable> tables = new ConcurrentSkipListMap<>();
  private final List<Change> log = new ArrayList<>();

  /** Creates tables, each with one row. */
  void create(String... names) {
    for (String name : names) {
      put(name, 0, "first");
      tables.put(name, MemoryTable.named(name));
    }
  }

  void drop(String name) {
    tables.remove(name);
  }

  void alter(String name, UnaryOperator<MemoryTable> change) {
    tables.compute(name, (unused, table) -> change.apply(table));
  }

  synchronized void put(String table, long id, String text) {
    log.add(new Change(table, id, text, rows(table, end()).containsKey(id), null));
  }

  synchronized void truncate(String table, Instant time) {
    log.add(new Change(table, 0, "", false, time));
  }

  List<SourceTable> tables() {
    return List.copyOf(tables.values());
  }

  Instant clock() {
    return Instant.now().plus(clockSkew).truncatedTo(ChronoUnit.MICROS);
  }

  synchronized int end() {
    return log.size();
  }

  synchronized Change changeAfter(int position) {
    return log.get(position);
  }

  synchronized SortedMap<Long, String> rows(String table, int position) {
    SortedMap<Long, String> rows = new TreeMap<>();
    log.subList(0, position).stream()
        .filter(change -> change.table.equals(table))
        .forEach(
            change -> {
              if (change.truncatedAt == null) {
                rows.put(change.id, change.text);
              } else {
                rows.clear();
              }
            });
    return rows;
  }
}

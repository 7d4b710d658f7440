package dev.firn.mysql.internal.copy;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.catalog.RecopyCause;
import dev.firn.mysql.internal.log.RowImageReader;
import dev.firn.mysql.internal.log.UnloggedChangeDetector;
import dev.firn.mysql.internal.log.reader.BinlogReader;
import dev.firn.mysql.internal.log.reader.RowsEvent;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.table.TableName;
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
 * The binlog from just before some connections took their snapshots until just after. Each
 * connection sees some of the window's transactions, and it is not known which. But a row that none
 * of them changed is the same in every snapshot, and for the other rows the binlog has the last
 * state. Together that is the database exactly as of the window's end, with no lock.
 *
 * <p>This does not work for a table without a key, or for one that changed without row events
 * during the window.
 */
final class SnapshotWindow implements BinlogReader.Listener {
  private static final long MAX_BYTES = Math.min(64L << 20, Runtime.getRuntime().maxMemory() / 16);

  private final Map<TableName, MySqlTable> tables = new HashMap<>();
  private final MySqlServer server;
  private final UnloggedChangeDetector unloggedChanges;
  private final Map<TableName, List<RowsEvent>> events = new HashMap<>();
  private final Map<TableName, String> unusable = new HashMap<>();
  private final Map<TableName, Set<TableName>> tablesToLock = new HashMap<>();
  private long bytes;

  SnapshotWindow(MySqlServer server, List<MySqlTable> followed) {
    this.server = server;
    followed.forEach(table -> tables.put(table.catalog().normalizedName(), table));
    unloggedChanges = new UnloggedChangeDetector(server, followed);
  }

  boolean isUsableFor(Predicate<TableName> wanted) {
    return unusable.keySet().stream().noneMatch(wanted);
  }

  /** Why the window cannot correct a table's rows, if it cannot. */
  Optional<String> problem(TableName table) {
    return Optional.ofNullable(unusable.get(table));
  }

  /** The tables whose writes made the window unusable for the given ones. */
  Set<TableName> tablesToLock(Predicate<TableName> wanted) {
    return tablesToLock.entrySet().stream()
        .filter(entry -> wanted.test(entry.getKey()))
        .flatMap(entry -> entry.getValue().stream())
        .collect(Collectors.toSet());
  }

  /**
   * The last state of each row that the window changed, by its key's {@link TextRow#identity}.
   * Empty if it is gone.
   */
  Map<String, Optional<TextRow>> changedRows(MySqlTable table, int[] wanted) {
    Map<String, Optional<TextRow>> rows = new LinkedHashMap<>();
    int[] key = table.keyIndexes();
    RowImageReader images = null;
    for (RowsEvent event : events.getOrDefault(table.name(), List.of())) {
      if (images == null || !images.tableMap().equals(event.tableMap())) {
        images =
            new RowImageReader(
                server,
                table,
                table.layouts().get(table.layouts().size() - 1),
                event.tableMap(),
                wanted);
      }
      boolean old = event.operation() != Operation.INSERT;
      int at = event.start();
      while (at < event.end()) {
        TextRow row = new TextRow(table.columnCount());
        at = images.read(event.bytes(), at, old, row);
        rows.put(row.identity(key), old ? Optional.empty() : Optional.of(row));
        old ^= event.operation() == Operation.UPDATE;
      }
    }
    return rows;
  }

  @Override
  public boolean wantsRowsOf(TableName table) {
    return unloggedChanges.wantsRowsOf(table);
  }

  @Override
  public void onRows(BinlogTransaction transaction, RowsEvent rows) {
    UnloggedChangeDetector.Listener markUnusable =
        (table, cause) -> {
          unusable.put(table.name(), cause.text());
          tablesToLock
              .computeIfAbsent(table.name(), unused -> new HashSet<>())
              .add(rows.tableMap().name());
        };
    unloggedChanges.inspect(rows, markUnusable);
    MySqlTable table = tables.get(rows.tableMap().name());
    if (table == null) {
      return;
    }
    bytes += rows.size();
    if (table.key().isEmpty()) {
      markUnusable.onUnloggedChange(
          table, new RecopyCause("it has no key, and is written all the time"));
    } else if (bytes > MAX_BYTES) {
      markUnusable.onUnloggedChange(
          table, new RecopyCause("very many rows changed at that moment"));
    } else {
      events.computeIfAbsent(table.name(), unused -> new ArrayList<>()).add(rows);
    }
  }

  @Override
  public void onEffect(BinlogTransaction transaction, StatementEffect effect) {
    unloggedChanges.inspect(
        transaction, effect, (table, cause) -> unusable.put(table.name(), cause.text()));
    MySqlTable table = tables.get(effect.table());
    if (table != null) {
      unusable.put(table.name(), "DDL changed it at that moment");
    }
  }
}

package dev.firn.mysql.internal.log.reader;

import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The XA transactions that are prepared, and not yet committed. One that was prepared before the
 * reader's start is looked for in the earlier log when its commit comes, so nothing is stored.
 */
public final class PreparedXaTransactions {
  private static final long MAX_BYTES = Math.min(64L << 20, Runtime.getRuntime().maxMemory() / 16);

  /** What a transaction does if it commits. */
  record XaChanges(List<RowsEvent> rows, Set<StatementEffect> effects) {
    XaChanges() {
      this(new ArrayList<>(), new LinkedHashSet<>());
    }
  }

  private final MySqlServer server;
  private final Predicate<TableName> wanted;
  private final boolean searchesEarlierLog;
  private final Map<String, XaChanges> byXid = new HashMap<>();
  private @Nullable XaChanges open;
  private long openBytes;
  private String openXid = "";

  private PreparedXaTransactions(
      MySqlServer server, Predicate<TableName> wanted, boolean searchesEarlierLog) {
    this.server = server;
    this.wanted = wanted;
    this.searchesEarlierLog = searchesEarlierLog;
  }

  public static PreparedXaTransactions forRows(MySqlServer server, Predicate<TableName> wanted) {
    return new PreparedXaTransactions(server, wanted, true);
  }

  /** For a reader of DDL, which no XA transaction has. */
  public static PreparedXaTransactions ignored(MySqlServer server) {
    return new PreparedXaTransactions(server, table -> false, false);
  }

  void start() {
    open = new XaChanges();
    openBytes = 0;
  }

  /** Forgets a transaction that has ended without being prepared. */
  void discard() {
    open = null;
  }

  void setXid(String xid) {
    openXid = xid;
  }

  /** Returns whether the rows belong to an XA transaction, and so have to wait. */
  boolean buffer(RowsEvent rows) {
    if (open == null) {
      return false;
    }
    openBytes += rows.size();
    if (openBytes > MAX_BYTES) {
      // Cascades would be missed too, so the whole database is copied again, not only this table.
      return buffer(
          StatementEffect.unloggedChange(
              new TableName(rows.tableMap().name().schema(), ""),
              "an XA transaction was too large to keep until its commit"));
    }
    return open.rows.add(rows);
  }

  boolean buffer(StatementEffect effect) {
    if (open != null) {
      open.effects.add(effect);
    }
    return open != null;
  }

  /**
   * Ends the open transaction. Returns its changes if it is committed in one phase, and otherwise
   * keeps them.
   */
  Optional<XaChanges> prepare(boolean onePhase) {
    XaChanges changes = open;
    open = null;
    if (onePhase || changes == null) {
      return Optional.ofNullable(changes);
    }
    byXid.put(openXid, changes);
    return Optional.empty();
  }

  void rollBack(String xid) {
    byXid.remove(xid);
  }

  /** Returns the changes of a transaction whose commit is at the given offset. */
  XaChanges commit(String xid, FileOffset commitOffset) {
    if (searchesEarlierLog && !byXid.containsKey(xid)) {
      searchEarlierLog(xid, commitOffset);
    }
    XaChanges changes = byXid.remove(xid);
    if (changes != null) {
      return changes;
    }
    if (!searchesEarlierLog) {
      return new XaChanges();
    }
    return new XaChanges(
        List.of(),
        Set.of(
            StatementEffect.unloggedChange(
                StatementEffect.EVERY_TABLE,
                "an XA transaction has committed whose rows the log no longer has")));
  }

  /**
   * Reads more and more files before the offset until the transaction is found, and keeps every
   * prepared transaction in them.
   */
  private void searchEarlierLog(String xid, FileOffset commitOffset) {
    List<FileOffset> starts =
        server.binlogFiles().stream()
            .map(end -> end.withOffset(FileOffset.FIRST_OFFSET))
            .filter(commitOffset::isAtOrAfter)
            .toList();
    BinlogReader.Listener rowsOnly =
        new BinlogReader.Listener() {
          @Override
          public boolean wantsRowsOf(TableName table) {
            return wanted.test(table);
          }

          @Override
          public void onEffect(BinlogTransaction transaction, StatementEffect effect) {}
        };
    for (int files = 1; files < 2 * starts.size() && !byXid.containsKey(xid); files *= 2) {
      PreparedXaTransactions earlier = new PreparedXaTransactions(server, wanted, false);
      BinlogReader.scan(
          server, starts.get(Math.max(0, starts.size() - files)), commitOffset, rowsOnly, earlier);
      earlier.byXid.forEach(byXid::putIfAbsent);
    }
  }
}

package dev.firn.mysql.internal.log;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.mysql.internal.catalog.ForeignKeyCascade;
import dev.firn.mysql.internal.catalog.ForeignKeyGraph;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.catalog.RecopyCause;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.log.reader.CascadeLogScanner;
import dev.firn.mysql.internal.log.reader.RowsEvent;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds the events that change some tables' rows without logging the new values: cascades of
 * foreign keys, partial row images, and statements such as {@code DROP PARTITION}.
 */
public final class UnloggedChangeDetector {

  /** Is told of each table that must be copied again. */
  @FunctionalInterface
  public interface Listener {
    void onUnloggedChange(MySqlTable table, RecopyCause cause);
  }

  private record WatchedCascade(MySqlTable child, ForeignKeyCascade cascade) {}

  private final Map<TableName, MySqlTable> tables = new LinkedHashMap<>();
  private final Map<TableName, List<WatchedCascade>> byParent = new HashMap<>();
  private final Set<TableName> updatedParents = new HashSet<>();
  private final Set<ForeignKeyCascade> withMovedColumns = new HashSet<>();
  private final MySqlServer server;

  /** How far the log was last read ahead for its cascades, and whether it had them all. */
  private @Nullable FileOffset readAhead;

  private boolean loggedAhead;

  public UnloggedChangeDetector(MySqlServer server, Collection<MySqlTable> watched) {
    this.server = server;
    for (MySqlTable table : watched) {
      tables.put(table.catalog().normalizedName(), table);
      for (ForeignKeyCascade cascade : table.catalog().cascades()) {
        byParent
            .computeIfAbsent(cascade.parent(), unused -> new ArrayList<>())
            .add(new WatchedCascade(table, cascade));
      }
    }
  }

  /** Whether a table is watched, or can cascade into one that is. */
  public boolean wantsRowsOf(TableName name) {
    return tables.containsKey(name)
        || byParent.containsKey(name)
        || byParent.containsKey(StatementEffect.EVERY_TABLE);
  }

  public void inspect(RowsEvent rows, Listener listener) {
    TableName name = rows.tableMap().name();
    if (!rows.hasFullImages() && tables.containsKey(name)) {
      listener.onUnloggedChange(
          tables.get(name),
          new RecopyCause(
              rows.isOversized()
                  ? "the log has a change to it that is too large for the heap"
                  : "a session has logged only parts of its rows, under binlog_row_image or"
                      + " binlog_row_value_options"));
    }
    if (byParent.isEmpty() || !rows.mayCascadeUnlogged(server)) {
      return;
    }
    boolean updates = rows.operation() == ChangeBatch.Operation.UPDATE;
    for (TableName parent : List.of(name, StatementEffect.EVERY_TABLE)) {
      for (WatchedCascade watch : byParent.getOrDefault(parent, List.of())) {
        if (updates) {
          updatedParents.add(name);
        }
        if (watch.cascade.isTriggeredBy(rows)
            || (updates && withMovedColumns.contains(watch.cascade))) {
          listener.onUnloggedChange(watch.child, cascaded(watch));
        }
      }
    }
  }

  public void inspect(BinlogTransaction transaction, StatementEffect effect, Listener listener) {
    if (effect.kind() == StatementEffect.Kind.ADD_CASCADE) {
      inspectNewForeignKey(transaction, effect, listener);
      return;
    }
    tables.forEach(
        (name, table) -> {
          if (effect.appliesTo(name)) {
            inspectOwnStatement(effect, table, listener);
          }
        });
    byParent.forEach(
        (parent, watches) -> {
          boolean unseen = hidesChangesOf(parent, transaction, effect);
          for (WatchedCascade watch : watches) {
            boolean moves = watch.cascade.mayMoveColumns(effect);
            if (moves) {
              withMovedColumns.add(watch.cascade);
            }
            if (unseen || (moves && updatedParents.contains(parent))) {
              listener.onUnloggedChange(watch.child, cascaded(watch));
            }
          }
        });
  }

  /**
   * Whether the parent may have changed without row events under its name: by DML that was logged
   * as a statement, or while it had another name.
   */
  private boolean hidesChangesOf(
      TableName parent, BinlogTransaction transaction, StatementEffect effect) {
    if (effect.invalidatesDatabase()) {
      return effect.appliesTo(parent) || parent.equals(StatementEffect.EVERY_TABLE);
    }
    return effect.appliesTo(parent)
        && effect.kind() == StatementEffect.Kind.RENAMED
        && !logsCascadesFrom(transaction);
  }

  /**
   * A new foreign key on a table, or on one that cascades into it, is harmless if it still exists
   * and its parent is watched.
   */
  private void inspectNewForeignKey(
      BinlogTransaction transaction, StatementEffect effect, Listener listener) {
    ForeignKeyGraph today = new ForeignKeyGraph(server);
    for (MySqlTable table : tables.values()) {
      TableName name = table.catalog().normalizedName();
      List<ForeignKeyCascade> watched = table.catalog().cascades();
      boolean reaches =
          effect.appliesTo(name)
              || watched.stream().anyMatch(cascade -> effect.appliesTo(cascade.parent()));
      if (reaches
          && !MySqlErrors.forTable(
              server.settings(),
              table.name(),
              () ->
                  today.hasAction(effect.table(), effect.detail())
                      && watched.containsAll(today.cascadesInto(name)))
          && !logsCascadesFrom(transaction)) {
        listener.onUnloggedChange(
            table, new RecopyCause("a foreign key may have cascaded into it for a while"));
      }
    }
  }

  private boolean logsCascadesFrom(BinlogTransaction transaction) {
    if (readAhead == null || transaction.start().isAtOrAfter(readAhead)) {
      readAhead = server.binlogEnd();
      loggedAhead = CascadeLogScanner.areAllCascadesLogged(server, transaction.start(), readAhead);
    }
    return loggedAhead;
  }

  private static void inspectOwnStatement(
      StatementEffect effect, MySqlTable table, Listener listener) {
    if (effect.kind() == StatementEffect.Kind.UNLOGGED_CHANGE || effect.replacesTable()) {
      listener.onUnloggedChange(table, new RecopyCause(effect.detail()));
    } else if (effect.kind() == StatementEffect.Kind.DROP_INDEX
        && effect.detail().equalsIgnoreCase(table.catalog().key().index())) {
      listener.onUnloggedChange(table, new RecopyCause("it was without its key for a while"));
    }
  }

  private static RecopyCause cascaded(WatchedCascade watch) {
    String how = " may have cascaded into it through a foreign key, which the server does not log";
    return new RecopyCause(watch.cascade.describe() + how, true);
  }
}

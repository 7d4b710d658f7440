package dev.firn.mysql.internal.log;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.mysql.internal.catalog.ForeignKeyCascade;
import dev.firn.mysql.internal.catalog.ForeignKeyGraph;
import dev.firn.mysql.internal.catalog.MySqlTable;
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
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds what in the log changes the rows of some tables without saying how. */
public final class UnloggedChangeDetector {
  /** How the cause of every cascade ends. */
  public static final String CASCADED =
      " may have cascaded into it through a foreign key, which the server does not log";

  /** Takes a table that only a new copy can make right. */
  @FunctionalInterface
  public interface Listener {
    void onUnloggedChange(MySqlTable table, String cause);
  }

  private record WatchedCascade(MySqlTable child, ForeignKeyCascade cascade) {}

  private final Map<TableName, MySqlTable> tables = new LinkedHashMap<>();
  private final Map<TableName, List<WatchedCascade>> byParent = new HashMap<>();
  private final Set<TableName> updated = new HashSet<>();
  private final Set<ForeignKeyCascade> upset = new HashSet<>();
  private final MySqlServer server;

  /** How far the log was last read ahead for its cascades, and whether it had them all. */
  private @Nullable FileOffset readAhead;

  private boolean loggedAhead;

  public UnloggedChangeDetector(MySqlServer server, Collection<MySqlTable> watched) {
    this.server = server;
    for (MySqlTable table : watched) {
      tables.put(table.catalog().normalizedName(), table);
      table
          .catalog()
          .cascades()
          .forEach(
              cascade ->
                  byParent
                      .computeIfAbsent(cascade.parent(), unused -> new ArrayList<>())
                      .add(new WatchedCascade(table, cascade)));
    }
  }

  /** Whether a table's rows bear on any of the tables. */
  public boolean wantsRowsOf(TableName name) {
    return tables.containsKey(name)
        || byParent.containsKey(name)
        || byParent.containsKey(StatementEffect.EVERY_TABLE);
  }

  public void inspect(RowsEvent rows, Listener alarm) {
    TableName name = rows.tableMap().name();
    if (!rows.hasFullImages() && tables.containsKey(name)) {
      alarm.onUnloggedChange(
          tables.get(name),
          "a session has logged only parts of its rows, under binlog_row_image or"
              + " binlog_row_value_options");
    }
    if (byParent.isEmpty() || !rows.mayCascadeUnlogged(server)) {
      return;
    }
    boolean updates = rows.operation() == ChangeBatch.Operation.UPDATE;
    for (TableName parent : List.of(name, StatementEffect.EVERY_TABLE)) {
      for (WatchedCascade watch : byParent.getOrDefault(parent, List.of())) {
        if (updates) {
          updated.add(name);
        }
        if (watch.cascade.isTriggeredBy(rows) || (updates && upset.contains(watch.cascade))) {
          alarm.onUnloggedChange(watch.child, cascaded(watch));
        }
      }
    }
  }

  public void inspect(BinlogTransaction transaction, StatementEffect effect, Listener alarm) {
    if (effect.kind() == StatementEffect.Kind.ADD_CASCADE) {
      inspectNewForeignKey(transaction, effect, alarm);
      return;
    }
    tables.forEach(
        (name, table) -> {
          if (effect.appliesTo(name)) {
            cause(effect, table).ifPresent(cause -> alarm.onUnloggedChange(table, cause));
          }
        });
    byParent.forEach(
        (parent, watches) -> {
          boolean unseen = hidesChangesOf(parent, transaction, effect);
          for (WatchedCascade watch : watches) {
            boolean moves = watch.cascade.mayMoveColumns(effect);
            if (moves) {
              upset.add(watch.cascade);
            }
            if (unseen || (moves && updated.contains(parent))) {
              alarm.onUnloggedChange(watch.child, cascaded(watch));
            }
          }
        });
  }

  /** A statement that is logged as such does, and so does a time under another name. */
  private boolean hidesChangesOf(
      TableName parent, BinlogTransaction transaction, StatementEffect effect) {
    if (effect.invalidatesDatabase()) {
      return effect.appliesTo(parent) || parent.equals(StatementEffect.EVERY_TABLE);
    }
    return effect.appliesTo(parent)
        && effect.detail().equals(StatementEffect.RENAMED)
        && !logsCascadesFrom(transaction);
  }

  /** A key of a table, or of one above it, is harmless if it is still there and is watched. */
  private void inspectNewForeignKey(
      BinlogTransaction transaction, StatementEffect effect, Listener alarm) {
    ForeignKeyGraph today = new ForeignKeyGraph(server);
    for (MySqlTable table : tables.values()) {
      TableName name = table.catalog().normalizedName();
      List<ForeignKeyCascade> watched = table.catalog().cascades();
      boolean reaches =
          effect.appliesTo(name)
              || watched.stream().anyMatch(cascade -> effect.appliesTo(cascade.parent()));
      if (reaches
          && !(today.hasAction(effect.table(), effect.detail())
              && watched.containsAll(today.cascadesInto(name)))
          && !logsCascadesFrom(transaction)) {
        alarm.onUnloggedChange(table, "a foreign key may have cascaded into it for a while");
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

  private static Optional<String> cause(StatementEffect effect, MySqlTable table) {
    return Optional.ofNullable(
        switch (effect.kind()) {
          case UNLOGGED_CHANGE -> effect.detail();
          case DROP_INDEX ->
              effect.detail().equalsIgnoreCase(table.catalog().key().index())
                  ? "it was without its key for a while"
                  : null;
          case TRUNCATE, ALTER_COLUMNS, ADD_CASCADE -> null;
        });
  }

  private static String cascaded(WatchedCascade watch) {
    return watch.cascade.describe() + CASCADED;
  }
}

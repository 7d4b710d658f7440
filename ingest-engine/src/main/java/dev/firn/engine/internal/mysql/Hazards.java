package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.ChangeBatch;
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
final class Hazards {
  /** How the cause of every cascade ends. */
  static final String CASCADED =
      " may have cascaded into it through a foreign key, which the server does not log";

  /** Takes a table that only a new copy can make right. */
  @FunctionalInterface
  interface Alarm {
    void raise(MySqlTable table, String cause);
  }

  private record Watch(MySqlTable child, Cascade cascade) {}

  private final Map<TableName, MySqlTable> tables = new LinkedHashMap<>();
  private final Map<TableName, List<Watch>> byParent = new HashMap<>();
  private final Set<TableName> updated = new HashSet<>();
  private final Set<Cascade> upset = new HashSet<>();
  private final Server server;

  /** How far the log was last read ahead for its cascades, and whether it had them all. */
  private @Nullable Coordinates readAhead;

  private boolean loggedAhead;

  Hazards(Server server, Collection<MySqlTable> watched) {
    this.server = server;
    for (MySqlTable table : watched) {
      tables.put(table.catalog().logName(), table);
      table
          .catalog()
          .cascades()
          .forEach(
              cascade ->
                  byParent
                      .computeIfAbsent(cascade.parent(), unused -> new ArrayList<>())
                      .add(new Watch(table, cascade)));
    }
  }

  /** Whether a table's rows bear on any of the tables. */
  boolean wants(TableName name) {
    return tables.containsKey(name)
        || byParent.containsKey(name)
        || byParent.containsKey(Effect.EVERY_TABLE);
  }

  void inspect(RowsEvent rows, Alarm alarm) {
    TableName name = rows.map().name();
    if (!rows.whole() && tables.containsKey(name)) {
      alarm.raise(
          tables.get(name),
          "a session has logged only parts of its rows, under binlog_row_image or"
              + " binlog_row_value_options");
    }
    if (byParent.isEmpty() || !rows.mayCascadeUnlogged(server)) {
      return;
    }
    boolean updates = rows.operation() == ChangeBatch.Operation.UPDATE;
    for (TableName parent : List.of(name, Effect.EVERY_TABLE)) {
      for (Watch watch : byParent.getOrDefault(parent, List.of())) {
        if (updates) {
          updated.add(name);
        }
        if (watch.cascade.isSetOffBy(rows) || (updates && upset.contains(watch.cascade))) {
          alarm.raise(watch.child, cascaded(watch));
        }
      }
    }
  }

  void inspect(Begin transaction, Effect effect, Alarm alarm) {
    if (effect.kind() == Effect.Kind.ADD_CASCADE) {
      inspectNewForeignKey(transaction, effect, alarm);
      return;
    }
    tables.forEach(
        (name, table) -> {
          if (effect.concerns(name)) {
            cause(effect, table).ifPresent(cause -> alarm.raise(table, cause));
          }
        });
    byParent.forEach(
        (parent, watches) -> {
          boolean unseen = hidesChangesOf(parent, transaction, effect);
          for (Watch watch : watches) {
            boolean moves = watch.cascade.isUpsetBy(effect);
            if (moves) {
              upset.add(watch.cascade);
            }
            if (unseen || (moves && updated.contains(parent))) {
              alarm.raise(watch.child, cascaded(watch));
            }
          }
        });
  }

  /** A statement that is logged as such does, and so does a time under another name. */
  private boolean hidesChangesOf(TableName parent, Begin transaction, Effect effect) {
    if (effect.spoilsDatabase()) {
      return effect.concerns(parent) || parent.equals(Effect.EVERY_TABLE);
    }
    return effect.concerns(parent)
        && effect.detail().equals(Effect.RENAMED)
        && !logsCascadesFrom(transaction);
  }

  /** A key of a table, or of one above it, is harmless if it is still there and is watched. */
  private void inspectNewForeignKey(Begin transaction, Effect effect, Alarm alarm) {
    ForeignKeys today = new ForeignKeys(server);
    for (MySqlTable table : tables.values()) {
      TableName name = table.catalog().logName();
      List<Cascade> watched = table.catalog().cascades();
      boolean reaches =
          effect.concerns(name)
              || watched.stream().anyMatch(cascade -> effect.concerns(cascade.parent()));
      if (reaches
          && !(today.has(effect.table(), effect.detail())
              && watched.containsAll(today.cascadesInto(name)))
          && !logsCascadesFrom(transaction)) {
        alarm.raise(table, "a foreign key may have cascaded into it for a while");
      }
    }
  }

  private boolean logsCascadesFrom(Begin transaction) {
    if (readAhead == null || transaction.start().covers(readAhead)) {
      readAhead = server.end();
      loggedAhead = LoggedCascades.areComplete(server, transaction.start(), readAhead);
    }
    return loggedAhead;
  }

  private static Optional<String> cause(Effect effect, MySqlTable table) {
    return Optional.ofNullable(
        switch (effect.kind()) {
          case SPOIL -> effect.detail();
          case DROP_INDEX ->
              effect.detail().equalsIgnoreCase(table.catalog().key().index())
                  ? "it was without its key for a while"
                  : null;
          case TRUNCATE, ALTER_COLUMNS, ADD_CASCADE -> null;
        });
  }

  private static String cascaded(Watch watch) {
    return watch.cascade.describe() + CASCADED;
  }
}

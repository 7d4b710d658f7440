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
  private final boolean logsCascades;

  Hazards(Server server, Collection<MySqlTable> watched) {
    this.logsCascades = server.logsCascades();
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
    return tables.containsKey(name) || byParent.containsKey(name);
  }

  void inspect(RowsEvent rows, Alarm alarm) {
    TableName name = rows.map().name();
    if (!rows.whole() && tables.containsKey(name)) {
      alarm.raise(
          tables.get(name),
          "a session has logged only parts of its rows, under binlog_row_image or"
              + " binlog_row_value_options");
    }
    for (Watch watch : byParent.getOrDefault(name, List.of())) {
      boolean updates = rows.operation() == ChangeBatch.Operation.UPDATE;
      if (updates) {
        updated.add(name);
      }
      if (watch.cascade.isSetOffBy(rows) || (updates && upset.contains(watch.cascade))) {
        alarm.raise(watch.child, cascaded(watch));
      }
    }
  }

  void inspect(Effect effect, Alarm alarm) {
    tables.forEach(
        (name, table) -> {
          if (effect.concerns(name)) {
            cause(effect, table).ifPresent(cause -> alarm.raise(table, cause));
          }
        });
    byParent.forEach(
        (parent, watches) -> {
          // A statement that is logged as such may have cascaded too, from another database.
          boolean unseen =
              effect.kind() == Effect.Kind.SPOIL
                  && effect.table().table().isEmpty()
                  && effect.concerns(parent);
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

  private Optional<String> cause(Effect effect, MySqlTable table) {
    return Optional.ofNullable(
        switch (effect.kind()) {
          case SPOIL -> effect.detail();
          case DROP_INDEX ->
              effect.detail().equalsIgnoreCase(table.catalog().key().index())
                  ? "it was without its key for a while"
                  : null;
          case ADD_CASCADE ->
              logsCascades
                      || table.catalog().cascades().stream()
                          .anyMatch(cascade -> cascade.parent().toString().equals(effect.detail()))
                  ? null
                  : "a foreign key may have cascaded into it for a while";
          case TRUNCATE, ALTER_COLUMNS -> null;
        });
  }

  private static String cascaded(Watch watch) {
    return watch.cascade.describe() + CASCADED;
  }
}

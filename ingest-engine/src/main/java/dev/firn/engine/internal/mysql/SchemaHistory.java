package dev.firn.engine.internal.mysql;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * Describes tables, and keeps their schema history.
 *
 * <p>The lake has each table's definition as of its position, and the log has the DDL since; so
 * there is no history to store, or to fall behind. As long as the catalog agrees with the last
 * description, that stands. If not, or if a stream meets DDL that has left no trace in the catalog,
 * the log is read ahead for the table's statements, and {@link Timeline} takes it from there.
 */
final class SchemaHistory {
  private static final int MOST_ATTEMPTS = 5;

  /**
   * A table that cascades reach twice within this time is only copied for as long, at the engine's
   * pace.
   */
  private static final Duration RESPITE = Duration.ofHours(1);

  private final Server server;
  private final Catalog catalog;
  private final Supplier<Memory> memory;
  private final Predicate<SourcePosition> readable;
  private final Set<TableName> altered = new HashSet<>();
  private final Map<TableName, Instant> lastCascade = new HashMap<>();
  private final Map<TableName, Instant> unfollowedUntil = new HashMap<>();
  private Map<TableName, MySqlTable> described = new LinkedHashMap<>();

  /** Takes the test of whether the log can be read from a position. */
  SchemaHistory(
      Server server, Catalog catalog, Supplier<Memory> memory, Predicate<SourcePosition> readable) {
    this.server = server;
    this.catalog = catalog;
    this.memory = memory;
    this.readable = readable;
  }

  List<MySqlTable> describe(Predicate<TableName> wanted) {
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      Optional<Map<TableName, MySqlTable>> tables = attempt(wanted);
      if (tables.isPresent()) {
        described = tables.get();
        altered.clear();
        return last();
      }
    }
    throw new FirnException.OutsideFailure(
        "The tables of %s keep changing while Firn reads their definitions. Nothing is lost; try again."
            .formatted(server.settings()));
  }

  List<MySqlTable> last() {
    return List.copyOf(described.values());
  }

  /** Says that the log has DDL for a table that its description does not know. */
  void noteAltered(TableName table) {
    altered.add(table);
  }

  /**
   * Says that a table's rows have changed without row events. A later run meets the same in the
   * log.
   */
  void noteRewritten(TableName table, String cause) {
    if (cause.endsWith(Hazards.CASCADED)) {
      Instant now = Instant.now();
      Instant before = lastCascade.put(table, now);
      if (before != null && now.isBefore(before.plus(RESPITE))) {
        unfollowedUntil.put(table, now.plus(RESPITE));
      }
    }
    described.computeIfPresent(table, (unused, known) -> known.rewritten(cause));
  }

  /**
   * What a stretch of the log does to the definitions of tables.
   *
   * @param alterations the statements that change each table's columns
   * @param replaced the tables whose name has passed to another
   */
  record LoggedDdl(
      Map<TableName, List<Timeline.Alteration>> alterations, Set<TableName> replaced) {}

  /** Reads the DDL of tables, each from its own position to a place in the log. */
  LoggedDdl ddl(Map<CatalogTable, Progress> from, Coordinates end) {
    LoggedDdl found = new LoggedDdl(new HashMap<>(), new HashSet<>());
    LogReader.Listener listener =
        new LogReader.Listener() {
          @Override
          public void effect(Begin transaction, Effect effect) {
            from.forEach(
                (table, position) -> {
                  if (!effect.concerns(table.logName()) || position.includes(transaction)) {
                    return;
                  }
                  if (effect.replacesTable()) {
                    found.replaced.add(table.name());
                  } else if (effect.kind() == Effect.Kind.ALTER_COLUMNS) {
                    found
                        .alterations
                        .computeIfAbsent(table.name(), unused -> new ArrayList<>())
                        .add(new Timeline.Alteration(transaction, effect.clauses()));
                  }
                });
          }
        };
    from.values().stream()
        .reduce(Progress::common)
        .ifPresent(
            start -> LogReader.scan(server, start, end, listener, PreparedXa.ignored(server)));
    return found;
  }

  /** Empty if DDL has come in between. */
  private Optional<Map<TableName, MySqlTable>> attempt(Predicate<TableName> wanted) {
    List<CatalogTable> today = read(wanted);
    Map<TableName, MySqlTable> tables = new LinkedHashMap<>();
    Map<CatalogTable, Progress> toTrace = new LinkedHashMap<>();
    Memory lake = null;
    for (CatalogTable table : today) {
      MySqlTable known = described.get(table.name());
      if (known == null || !known.catalog().equals(table) || altered.contains(table.name())) {
        lake = lake == null ? memory.get() : lake;
        Optional<Fingerprint> stored = stored(lake, table);
        Optional<MySqlTable> unchanged = stored.flatMap(print -> trace(print, List.of(), table));
        String position =
            lake.positions().getOrDefault(table.name(), List.of()).stream()
                .map(SourcePosition::text)
                .reduce(this::later)
                .orElse(null);
        boolean lostKey =
            server.logsOwnCascades()
                && unchanged.isPresent()
                && unchanged.get().print().lacksCascadesOf(stored.orElseThrow());
        if (position != null
            && (unchanged.isEmpty() || lostKey || altered.contains(table.name()))
            && readable.test(new SourcePosition(position))) {
          toTrace.put(table, server.progress(position));
        }
        known = unchanged.orElseGet(() -> Timeline.afresh(table, stored));
      }
      tables.put(table.name(), known);
    }
    if (lake == null || toTrace.isEmpty()) {
      return Optional.of(tables);
    }
    // The catalog is that of this place in the log if it is the same before and after.
    Coordinates end = server.end();
    server.awaitCommits(Server.COMMIT_PATIENCE);
    if (!read(wanted).containsAll(toTrace.keySet())) {
      return Optional.empty();
    }
    LoggedDdl ddl = ddl(toTrace, end);
    Map<Progress, Boolean> loggedCascades = new HashMap<>();
    for (Map.Entry<CatalogTable, Progress> entry : toTrace.entrySet()) {
      CatalogTable table = entry.getKey();
      Optional<Fingerprint> stored = stored(lake, table);
      List<Timeline.Alteration> own = ddl.alterations.getOrDefault(table.name(), List.of());
      MySqlTable traced =
          stored
              .filter(print -> !ddl.replaced.contains(table.name()))
              .flatMap(print -> trace(print, own, table))
              .orElseGet(() -> Timeline.afresh(table, stored));
      boolean harmless =
          stored.filter(traced.print()::lacksCascadesOf).isPresent()
              && loggedCascades.computeIfAbsent(
                  entry.getValue(), from -> LoggedCascades.areComplete(server, from, end));
      tables.put(table.name(), harmless ? traced.withLoggedCascades() : traced);
    }
    return Optional.of(tables);
  }

  private List<CatalogTable> read(Predicate<TableName> wanted) {
    unfollowedUntil.values().removeIf(Instant.now()::isAfter);
    return catalog.read(wanted).stream()
        .map(
            table ->
                unfollowedUntil.containsKey(table.name())
                    ? new CatalogTable(
                        table.name(),
                        table.logName(),
                        table.columns(),
                        table.key(),
                        table.cascades(),
                        Optional.of(
                            "foreign keys keep cascading into it, which the server does not log"))
                    : table)
        .toList();
  }

  private static Optional<Fingerprint> stored(Memory lake, CatalogTable table) {
    return Optional.ofNullable(lake.fingerprints().get(table.name()))
        .map(stored -> Fingerprint.fromJson(stored.text()));
  }

  private Optional<MySqlTable> trace(
      Fingerprint stored, List<Timeline.Alteration> alterations, CatalogTable table) {
    return Timeline.along(stored, alterations, table, column -> defaultOf(table, column));
  }

  /**
   * The catalog's own text of a default has lost digits and characters, so the server is asked for
   * the value.
   */
  private Optional<Row> defaultOf(CatalogTable table, CatalogTable.Column column) {
    Definition definition = column.definition();
    Row row = new Row(1);
    return switch (column.byDefault()) {
      case NULL -> Optional.of(row);
      case COMPUTED -> Optional.empty();
      case NONE ->
          definition
              .implicitDefault()
              .map(
                  text -> {
                    row.set(0, text);
                    return row;
                  });
      case CONSTANT -> {
        String value = definition.printed("DEFAULT(" + column.quoted() + ")");
        String sql =
            "SELECT CAST(%s AS BINARY) FROM %s LIMIT 1"
                .formatted(
                    definition.kind() == Definition.Kind.BINARY ? value : "CONCAT(" + value + ")",
                    Sql.name(table.name()));
        try {
          yield server
              .session()
              .query(sql, result -> Optional.ofNullable(result.getBytes(1)))
              .stream()
              .flatMap(Optional::stream)
              .findAny()
              .map(
                  bytes -> {
                    Printers.ofCopy(definition, server.charsets())
                        .print(bytes, 0, bytes.length, row, 0);
                    return row;
                  });
        } catch (FirnException e) {
          if (!Errors.isAfterDdl(e)) {
            throw e;
          }
          yield Optional.empty();
        }
      }
    };
  }

  private String later(String left, String right) {
    return Position.parse(right, server.isMariaDb())
            .covers(Position.parse(left, server.isMariaDb()))
        ? right
        : left;
  }
}

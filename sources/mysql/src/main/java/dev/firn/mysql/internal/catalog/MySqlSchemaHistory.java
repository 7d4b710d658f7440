package dev.firn.mysql.internal.catalog;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.log.reader.BinlogReader;
import dev.firn.mysql.internal.log.reader.CascadeLogScanner;
import dev.firn.mysql.internal.log.reader.PreparedXaTransactions;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.position.MySqlPosition;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.ColumnPrinters;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceState;
import dev.firn.source.table.TableName;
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
 * there is no history to store, or to fall behind. The last description is reused as long as the
 * catalog agrees with it. If not, or if a stream meets DDL that has left no trace in the catalog,
 * the log is read ahead for the table's statements, and {@link DdlReplayer} replays them on the
 * stored definition.
 */
public final class MySqlSchemaHistory {
  private static final int MAX_ATTEMPTS = 5;

  /**
   * A table that is hit by two cascades within this time is not followed for the same time. The
   * engine copies it periodically instead.
   */
  private static final Duration CASCADE_BACKOFF = Duration.ofHours(1);

  private final MySqlServer server;
  private final MySqlCatalog catalog;
  private final Supplier<SourceState> memory;
  private final Predicate<SourcePosition> readable;
  private final Set<TableName> altered = new HashSet<>();
  private final Map<TableName, Instant> lastCascade = new HashMap<>();
  private final Map<TableName, Instant> unfollowedUntil = new HashMap<>();
  private Map<TableName, MySqlTable> described = new LinkedHashMap<>();

  /**
   * @param readable whether the binlog can be read from a position
   */
  public MySqlSchemaHistory(
      MySqlServer server,
      MySqlCatalog catalog,
      Supplier<SourceState> memory,
      Predicate<SourcePosition> readable) {
    this.server = server;
    this.catalog = catalog;
    this.memory = memory;
    this.readable = readable;
  }

  public List<MySqlTable> describe(Predicate<TableName> wanted) {
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      Optional<Map<TableName, MySqlTable>> tables = tryDescribe(wanted);
      if (tables.isPresent()) {
        described = tables.get();
        altered.clear();
        return lastDescribed();
      }
    }
    throw new FirnException.OutsideFailure(
        "The tables of %s keep changing while Firn reads their definitions. Nothing is lost; try again."
            .formatted(server.settings()));
  }

  public List<MySqlTable> lastDescribed() {
    return List.copyOf(described.values());
  }

  /** Records that the binlog has DDL for a table that its last description does not include. */
  public void noteAltered(TableName table) {
    altered.add(table);
  }

  /**
   * Records that a table's rows have changed without row events. Nothing is stored, as a later run
   * would find the same in the binlog.
   */
  public void noteRewritten(TableName table, RecopyCause cause) {
    if (cause.cascade()) {
      Instant now = Instant.now();
      Instant before = lastCascade.put(table, now);
      if (before != null && now.isBefore(before.plus(CASCADE_BACKOFF))) {
        unfollowedUntil.put(table, now.plus(CASCADE_BACKOFF));
      }
    }
    described.computeIfPresent(table, (unused, known) -> known.rewritten(cause.text()));
  }

  /**
   * What a stretch of the log does to the definitions of tables.
   *
   * @param alterations the statements that change each table's columns
   * @param replaced the tables whose name has passed to another
   */
  public record LoggedDdl(
      Map<TableName, List<DdlReplayer.AlterTable>> alterations, Set<TableName> replaced) {}

  /** Reads the DDL of tables, each from its own position to the given end. */
  public LoggedDdl readDdl(Map<InformationSchemaTable, BinlogOffset> from, FileOffset end) {
    LoggedDdl found = new LoggedDdl(new HashMap<>(), new HashSet<>());
    BinlogReader.Listener listener =
        new BinlogReader.Listener() {
          @Override
          public void onEffect(BinlogTransaction transaction, StatementEffect effect) {
            from.forEach(
                (table, position) -> {
                  if (!effect.appliesTo(table.normalizedName()) || position.includes(transaction)) {
                    return;
                  }
                  if (effect.replacesTable()) {
                    found.replaced.add(table.name());
                  } else if (effect.kind() == StatementEffect.Kind.ALTER_COLUMNS) {
                    found
                        .alterations
                        .computeIfAbsent(table.name(), unused -> new ArrayList<>())
                        .add(new DdlReplayer.AlterTable(transaction, effect.clauses()));
                  }
                });
          }
        };
    from.values().stream()
        .reduce(BinlogOffset::intersect)
        .ifPresent(
            start ->
                BinlogReader.scan(
                    server, start, end, listener, PreparedXaTransactions.ignored(server)));
    return found;
  }

  /** Returns empty if DDL changed a table while it was being described. */
  private Optional<Map<TableName, MySqlTable>> tryDescribe(Predicate<TableName> wanted) {
    List<InformationSchemaTable> today = readCatalog(wanted);
    Map<TableName, MySqlTable> tables = new LinkedHashMap<>();
    Map<InformationSchemaTable, BinlogOffset> toReplay = new LinkedHashMap<>();
    SourceState lake = null;
    for (InformationSchemaTable table : today) {
      MySqlTable known = described.get(table.name());
      if (known == null || !known.catalog().equals(table) || altered.contains(table.name())) {
        lake = lake == null ? memory.get() : lake;
        Optional<MySqlFingerprint> stored = storedFingerprint(lake, table);
        Optional<MySqlTable> unchanged =
            stored.flatMap(fingerprint -> replay(fingerprint, List.of(), table));
        String position =
            lake.positions().getOrDefault(table.name(), List.of()).stream()
                .map(SourcePosition::text)
                .reduce(this::later)
                .orElse(null);
        boolean lostKey =
            server.logsCascades()
                && unchanged.isPresent()
                && unchanged.get().currentFingerprint().lacksCascadesOf(stored.orElseThrow());
        if (position != null
            && (unchanged.isEmpty() || lostKey || altered.contains(table.name()))
            && readable.test(new SourcePosition(position))) {
          toReplay.put(table, server.parseOffset(position));
        }
        known = unchanged.orElseGet(() -> DdlReplayer.newGeneration(table, stored));
      }
      tables.put(table.name(), known);
    }
    if (lake == null || toReplay.isEmpty()) {
      return Optional.of(tables);
    }
    // If the catalog is the same before and after reading the binlog's end, it is the catalog as of
    // that offset.
    FileOffset end = server.binlogEnd();
    server.awaitCommits(MySqlServer.COMMIT_TIMEOUT);
    if (!readCatalog(wanted).containsAll(toReplay.keySet())) {
      return Optional.empty();
    }
    LoggedDdl ddl = readDdl(toReplay, end);
    Map<BinlogOffset, Boolean> loggedCascades = new HashMap<>();
    for (Map.Entry<InformationSchemaTable, BinlogOffset> entry : toReplay.entrySet()) {
      InformationSchemaTable table = entry.getKey();
      Optional<MySqlFingerprint> stored = storedFingerprint(lake, table);
      List<DdlReplayer.AlterTable> own = ddl.alterations.getOrDefault(table.name(), List.of());
      MySqlTable replayed =
          stored
              .filter(fingerprint -> !ddl.replaced.contains(table.name()))
              .flatMap(fingerprint -> replay(fingerprint, own, table))
              .orElseGet(() -> DdlReplayer.newGeneration(table, stored));
      boolean harmless =
          stored.filter(replayed.currentFingerprint()::lacksCascadesOf).isPresent()
              && loggedCascades.computeIfAbsent(
                  entry.getValue(),
                  from -> CascadeLogScanner.areAllCascadesLogged(server, from, end));
      tables.put(table.name(), harmless ? replayed.withLoggedCascades() : replayed);
    }
    return Optional.of(tables);
  }

  private List<InformationSchemaTable> readCatalog(Predicate<TableName> wanted) {
    unfollowedUntil.values().removeIf(Instant.now()::isAfter);
    return catalog.read(wanted).stream()
        .map(
            table ->
                unfollowedUntil.containsKey(table.name())
                    ? new InformationSchemaTable(
                        table.name(),
                        table.normalizedName(),
                        table.columns(),
                        table.key(),
                        table.cascades(),
                        Optional.of(
                            "foreign keys keep cascading into it, which the server does not log"))
                    : table)
        .toList();
  }

  private static Optional<MySqlFingerprint> storedFingerprint(
      SourceState lake, InformationSchemaTable table) {
    return Optional.ofNullable(lake.fingerprints().get(table.name()))
        .map(stored -> MySqlFingerprint.fromJson(stored.text()));
  }

  private Optional<MySqlTable> replay(
      MySqlFingerprint stored,
      List<DdlReplayer.AlterTable> alterations,
      InformationSchemaTable table) {
    return DdlReplayer.replay(stored, alterations, table, column -> defaultOf(table, column));
  }

  /**
   * The catalog's own text of a default has lost digits and characters, so the server is asked for
   * the value.
   */
  private Optional<TextRow> defaultOf(
      InformationSchemaTable table, InformationSchemaTable.Column column) {
    ColumnDefinition definition = column.definition();
    TextRow row = new TextRow(1);
    return switch (column.defaultKind()) {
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
        String value = definition.selectExpression("DEFAULT(" + column.quotedName() + ")");
        String sql =
            "SELECT CAST(%s AS BINARY) FROM %s LIMIT 1"
                .formatted(
                    definition.kind() == ColumnDefinition.Kind.BINARY
                        ? value
                        : "CONCAT(" + value + ")",
                    MySqlQuoting.identifier(table.name()));
        try {
          yield server
              .session()
              .query(sql, result -> Optional.ofNullable(result.getBytes(1)))
              .stream()
              .flatMap(Optional::stream)
              .findAny()
              .map(
                  bytes -> {
                    ColumnPrinters.ofCopy(definition, server.charsets())
                        .print(bytes, 0, bytes.length, row, 0);
                    return row;
                  });
        } catch (FirnException e) {
          if (!MySqlErrors.isCausedByDdl(e)) {
            throw e;
          }
          yield Optional.empty();
        }
      }
    };
  }

  private String later(String left, String right) {
    return MySqlPosition.parse(right, server.isMariaDb())
            .isAtOrAfter(MySqlPosition.parse(left, server.isMariaDb()))
        ? right
        : left;
  }
}

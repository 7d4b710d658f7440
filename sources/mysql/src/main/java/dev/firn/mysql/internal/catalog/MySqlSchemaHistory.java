package dev.firn.mysql.internal.catalog;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.catalog.DdlReplayer.AlterTable;
import dev.firn.mysql.internal.catalog.InformationSchemaTable.Column;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.log.reader.BinlogReader;
import dev.firn.mysql.internal.log.reader.CascadeLogScanner;
import dev.firn.mysql.internal.log.reader.PreparedXaTransactions;
import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.ColumnPrinters;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceState;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.source.table.UnavailableTable;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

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
  private static final Comparator<SourceTable> BY_NAME =
      Comparator.comparing((SourceTable table) -> table.name().schema())
          .thenComparing(table -> table.name().table());

  /**
   * A table that is hit by two cascades within this time is not followed for the same time. The
   * engine copies it periodically instead.
   */
  private static final Duration CASCADE_BACKOFF = Duration.ofHours(1);

  private final MySqlServer server;
  private final MySqlCatalog catalog;
  private final Supplier<SourceState> storedState;
  private final Predicate<SourcePosition> readable;
  private final Set<TableName> altered = new HashSet<>();
  private final Map<TableName, Instant> lastCascade = new HashMap<>();
  private final Map<TableName, Instant> uncapturedUntil = new HashMap<>();
  private Map<TableName, MySqlTable> described = new LinkedHashMap<>();

  /** The tables of the last description. Before the first it is null, and the lake's count. */
  private @Nullable Set<TableName> expected;

  /**
   * @param readable whether the binlog can be read from a position
   */
  public MySqlSchemaHistory(
      MySqlServer server,
      MySqlCatalog catalog,
      Supplier<SourceState> storedState,
      Predicate<SourcePosition> readable) {
    this.server = server;
    this.catalog = catalog;
    this.storedState = storedState;
    this.readable = readable;
  }

  /** The wanted tables, also those that cannot be read now. */
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      Map<TableName, String> unavailable = new HashMap<>();
      Optional<Map<TableName, MySqlTable>> tables = tryDescribe(wanted, unavailable);
      if (tables.isPresent()) {
        described = tables.get();
        altered.retainAll(unavailable.keySet());
        List<SourceTable> all = new ArrayList<>(described.values());
        unavailable.forEach((name, reason) -> all.add(new UnavailableTable(name, reason)));
        all.sort(BY_NAME);
        expected = all.stream().map(SourceTable::name).collect(Collectors.toSet());
        return all;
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
        uncapturedUntil.put(table, now.plus(CASCADE_BACKOFF));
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
  public record LoggedDdl(Map<TableName, List<AlterTable>> alterations, Set<TableName> replaced) {}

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
                        .add(new AlterTable(transaction, effect.clauses()));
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

  /**
   * Returns empty if DDL changed a table while it was being described.
   *
   * @param unavailable gets the reason for each table that cannot be read
   */
  private Optional<Map<TableName, MySqlTable>> tryDescribe(
      Predicate<TableName> wanted, Map<TableName, String> unavailable) {
    SourceState lake = expected == null ? storedState.get() : null;
    MySqlCatalog.Listing today =
        readCatalog(wanted, lake == null ? requireNonNull(expected) : lake.fingerprints().keySet());
    unavailable.putAll(today.unreadable());
    Map<TableName, MySqlTable> tables = new LinkedHashMap<>();
    for (TableName name : today.locked()) {
      // Its DDL has yet to finish, and a stream stops when it meets that in the log.
      MySqlTable known = described.get(name);
      if (known != null && !altered.contains(name)) {
        tables.put(name, known);
      } else {
        unavailable.put(name, MySqlErrors.LOCKED);
      }
    }
    Map<InformationSchemaTable, BinlogOffset> toReplay = new LinkedHashMap<>();
    for (InformationSchemaTable table : today.tables()) {
      MySqlTable known = described.get(table.name());
      if (known == null || !known.catalog().equals(table) || altered.contains(table.name())) {
        lake = lake == null ? storedState.get() : lake;
        Optional<MySqlFingerprint> stored = storedFingerprint(lake, table);
        Optional<MySqlTable> unchanged =
            stored.flatMap(fingerprint -> replay(fingerprint, List.of(), table));
        SourcePosition position =
            lake.positions().getOrDefault(table.name(), List.of()).stream()
                .reduce(this::later)
                .orElse(null);
        boolean lostKey =
            server.logsCascades()
                && unchanged.isPresent()
                && unchanged.get().currentFingerprint().lacksCascadesOf(stored.orElseThrow());
        if (position != null
            && (unchanged.isEmpty() || lostKey || altered.contains(table.name()))
            && readable.test(position)) {
          toReplay.put(table, server.parsePosition(position).offset());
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
    if (!readCatalog(wanted, Set.of()).tables().containsAll(toReplay.keySet())) {
      return Optional.empty();
    }
    LoggedDdl ddl = readDdl(toReplay, end);
    Map<BinlogOffset, Boolean> loggedCascades = new HashMap<>();
    for (Map.Entry<InformationSchemaTable, BinlogOffset> entry : toReplay.entrySet()) {
      InformationSchemaTable table = entry.getKey();
      Optional<MySqlFingerprint> stored = storedFingerprint(lake, table);
      List<AlterTable> statements = ddl.alterations.getOrDefault(table.name(), List.of());
      MySqlTable replayed =
          stored.isEmpty() || ddl.replaced.contains(table.name())
              ? DdlReplayer.newGeneration(table, stored)
              : replay(stored.get(), statements, table)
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

  private MySqlCatalog.Listing readCatalog(Predicate<TableName> wanted, Set<TableName> former) {
    uncapturedUntil.values().removeIf(Instant.now()::isAfter);
    String problem = "foreign keys keep cascading into it, which the server does not log";
    MySqlCatalog.Listing listing = catalog.read(wanted, former);
    listing
        .tables()
        .replaceAll(
            table ->
                uncapturedUntil.containsKey(table.name()) ? table.withProblem(problem) : table);
    return listing;
  }

  private static Optional<MySqlFingerprint> storedFingerprint(
      SourceState lake, InformationSchemaTable table) {
    return Optional.ofNullable(lake.fingerprints().get(table.name()))
        .map(MySqlFingerprint::fromJson);
  }

  private Optional<MySqlTable> replay(
      MySqlFingerprint stored, List<AlterTable> alterations, InformationSchemaTable table) {
    return DdlReplayer.replay(stored, alterations, table, column -> defaultOf(table, column));
  }

  /** A column's default, if it is known, as a row of one value. */
  private Optional<TextRow> defaultOf(InformationSchemaTable table, Column column) {
    return switch (column.defaultKind()) {
      case NULL -> Optional.of(new TextRow(1));
      case COMPUTED -> Optional.empty();
      case NONE -> column.definition().implicitDefault().map(DdlReplayer::singleValue);
      case CONSTANT -> queryDefault(table.name(), column);
    };
  }

  /**
   * The catalog's text of a default loses digits and characters, so the server is asked for the
   * value.
   */
  private Optional<TextRow> queryDefault(TableName table, Column column) {
    ColumnDefinition definition = column.definition();
    String value = definition.selectExpression("DEFAULT(" + column.quotedName() + ")");
    String text =
        definition.kind() == ColumnDefinition.Kind.BINARY ? value : "CONCAT(" + value + ")";
    String sql =
        "SELECT CAST(%s AS BINARY) FROM %s LIMIT 1".formatted(text, MySqlQuoting.identifier(table));
    try {
      byte[] bytes =
          server
              .session()
              .queryFirst(sql, result -> Optional.ofNullable(result.getBytes(1)))
              .flatMap(found -> found)
              .orElse(null);
      if (bytes == null) {
        return Optional.empty();
      }
      TextRow row = new TextRow(1);
      ColumnPrinters.ofCopy(definition, server.charsets()).print(bytes, 0, bytes.length, row, 0);
      return Optional.of(row);
    } catch (FirnException e) {
      // Without the value the table is compared or copied, and that waits for it alone.
      if (!MySqlErrors.isCausedByDdl(e)
          && MySqlErrors.tableProblem(server.settings(), e).isEmpty()) {
        throw e;
      }
      return Optional.empty();
    }
  }

  private SourcePosition later(SourcePosition left, SourcePosition right) {
    return server.parsePosition(right).isAtOrAfter(server.parsePosition(left)) ? right : left;
  }
}

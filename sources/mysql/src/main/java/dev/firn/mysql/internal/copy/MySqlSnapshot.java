package dev.firn.mysql.internal.copy;

import static dev.firn.mysql.internal.sql.MySqlQuoting.identifier;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.mysql.internal.catalog.MySqlCatalog;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.MySqlSettings;
import dev.firn.mysql.internal.log.MySqlRowWriter;
import dev.firn.mysql.internal.log.reader.BinlogReader;
import dev.firn.mysql.internal.log.reader.PreparedXaTransactions;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.position.MySqlPosition;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.SqlTokens;
import dev.firn.mysql.internal.types.TextRow;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A consistent snapshot for several connections. MySQL cannot share a snapshot between connections,
 * and stopping all writes to take equal ones needs privileges and can stall the application. So
 * each connection takes its own, and a {@link SnapshotWindow} corrects their differences from the
 * binlog. A table for which that does not work, and that is written all the time, is locked against
 * writes for that moment.
 */
public final class MySqlSnapshot implements SourceSnapshot {
  private static final Logger LOG = LoggerFactory.getLogger(MySqlSnapshot.class);

  /** For how long to wait for commits while a table is locked, or while the stream stands still. */
  public static final Duration SHORT_COMMIT_TIMEOUT = Duration.ofSeconds(1);

  private static final int ATTEMPTS_WITHOUT_LOCKS = 3;
  private static final int MAX_ATTEMPTS = 6;

  /**
   * What kind of snapshot to take.
   *
   * @param workers how many threads copy. Their connections are opened at once, as a later one
   *     could not share the snapshot, with one more for a stream that reads rows back
   * @param commitTimeout how long to wait for a moment when no transaction is committing
   */
  public record Request(int epoch, boolean gtids, int workers, Duration commitTimeout) {}

  private final MySqlServer server;
  private final Set<TableName> needed;
  private final Set<TableName> neededAtStart;
  private final SnapshotSessions sessions = new SnapshotSessions();
  private final BlockedDdlDetector ddlDetector;
  private SnapshotWindow window;
  private String position = "";

  private MySqlSnapshot(MySqlServer server, Set<TableName> needed) {
    this.needed = needed;
    this.neededAtStart = Set.copyOf(needed);
    this.server = server;
    this.window = new SnapshotWindow(server, List.of());
    this.ddlDetector = new BlockedDdlDetector(openSession(server), sessions);
  }

  /**
   * Takes a snapshot of the tables.
   *
   * @param needed the tables that are certain to be read, which are the only ones that may be
   *     locked. If another table is read and turns out to need a lock, it is added for the next
   *     snapshot
   */
  public static MySqlSnapshot take(
      MySqlServer server, List<MySqlTable> tables, Set<TableName> needed, Request request) {
    MySqlSnapshot snapshot = new MySqlSnapshot(server, needed);
    try {
      for (int i = 0; i <= request.workers; i++) {
        MySqlSession session = openSession(server);
        snapshot.sessions.add(session);
        session.execute("SET SESSION character_set_results = NULL");
      }
      List<MySqlTable> followed =
          tables.stream().filter(table -> table.whyNotCaptured().isEmpty()).toList();
      Set<TableName> toLock = new HashSet<>();
      for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        boolean locks = attempt >= ATTEMPTS_WITHOUT_LOCKS;
        if (attempt > 0 && snapshot.window.isUsableFor(locks ? needed::contains : table -> true)) {
          break;
        }
        toLock.addAll(snapshot.window.tablesToLock(needed::contains));
        snapshot
            .beginTransactions(followed, locks ? toLock : Set.of(), request)
            .ifPresent(end -> snapshot.position = new MySqlPosition(request.epoch, end).toString());
        if (snapshot.position.isEmpty()) {
          throw new SnapshotUnavailableException(
              "Transactions in %s are committing all the time, so Firn cannot place a snapshot. A MySQL server that is never quiet needs gtid_mode = ON, and GTIDs as positions."
                  .formatted(server.settings()));
        }
      }
      return snapshot;
    } catch (RuntimeException e) {
      snapshot.close();
      throw e;
    }
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(position);
  }

  @Override
  public List<RowCondition> split(SourceTable table, int ranges) {
    return inSnapshot(
        table,
        session ->
            new MySqlRangeSplitter(session, server.charsets(), (MySqlTable) table).split(ranges));
  }

  @Override
  public long estimateRows(SourceTable table) {
    return MySqlCatalog.statistic(server.session(), table.name(), "TABLE_ROWS");
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    MySqlTable table = (MySqlTable) projection.table();
    requireUsableWindow(table.name());
    int[] indexes = MySqlRowWriter.columnIndexes(projection);
    Map<String, Optional<TextRow>> changes;
    try {
      changes = window.changedRows(table, indexes);
    } catch (IllegalArgumentException e) {
      throw new TableOutOfSyncException(table.name(), "in the log, " + e.getMessage());
    }
    inSnapshot(
        table,
        session -> {
          try (RowBatcher batches =
              RowBatcher.ofCopy(
                  projection.outputs(), RowBatcher.SMALL_BATCH_BYTES, first, receiver)) {
            MySqlRowWriter writer = new MySqlRowWriter(projection, batches);
            new MySqlCopyReader(session, server.charsets(), table, indexes)
                .read(
                    condition.text(),
                    changes,
                    row -> writer.write(row, false, ChangeBatch.Operation.INSERT, null));
            batches.flush();
            return true;
          }
        });
  }

  @Override
  public void close() {
    try (ddlDetector) {
      sessions.close();
    }
  }

  @Override
  public boolean isReadCancelled() {
    return sessions.isCancelled();
  }

  private static MySqlSession openSession(MySqlServer server) {
    try {
      return MySqlSession.open(server.settings());
    } catch (FirnException e) {
      if (!MySqlErrors.isTooManyConnections(e)) {
        throw e;
      }
      throw new SnapshotUnavailableException(
          "MySQL at %s allows no more connections for a copy. Lower copy.workers, or raise max_connections or the account's MAX_USER_CONNECTIONS."
              .formatted(server.settings()));
    }
  }

  private void requireUsableWindow(TableName table) {
    String problem = window.problem(table).orElse(null);
    if (problem == null) {
      return;
    }
    if (!neededAtStart.contains(table)) {
      needed.add(table);
      throw new TableOutOfSyncException(table, "its snapshot needs a moment's lock, as " + problem);
    }
    MySqlSettings settings = server.settings();
    throw new TableUnavailableException(
        table,
        "Firn could not take a snapshot of it at one position, because %s. If that is usual, give the table a primary key, or let Firn lock it for a moment: GRANT LOCK TABLES ON %s TO %s."
            .formatted(problem, MySqlErrors.grantScope(settings), MySqlErrors.account(settings)));
  }

  /**
   * Starts a new snapshot on each connection, and returns the offset at the end of their window.
   * Returns empty, and keeps the old snapshots, if no start for the window was found in time.
   */
  private Optional<BinlogOffset> beginTransactions(
      List<MySqlTable> tables, Set<TableName> toLock, Request request) {
    List<MySqlSession> locks = new ArrayList<>();
    BinlogOffset start;
    FileOffset end;
    try {
      // One connection for several locks could deadlock with the application, which would lose.
      toLock.forEach(table -> locks.add(openSession(server)));
      Iterator<MySqlSession> holders = locks.iterator();
      toLock.forEach(table -> tryLock(holders.next(), table));
      Optional<BinlogOffset> visible =
          server.visibleOffset(
              request.gtids, toLock.isEmpty() ? request.commitTimeout : SHORT_COMMIT_TIMEOUT);
      if (visible.isEmpty()) {
        return visible;
      }
      start = visible.get();
      for (MySqlSession session : sessions.all()) {
        session.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
        session.execute("SAVEPOINT unlocked");
      }
      end = server.binlogEnd();
    } finally {
      locks.forEach(MySqlSession::close);
    }
    window = new SnapshotWindow(server, tables);
    return Optional.of(
        BinlogReader.scan(
            server,
            start,
            end,
            window,
            PreparedXaTransactions.forRows(server, window::wantsRowsOf)));
  }

  private static void tryLock(MySqlSession session, TableName table) {
    try {
      session.execute("SET SESSION lock_wait_timeout = 1, wait_timeout = 10");
      session.execute("LOCK TABLES " + identifier(table) + " READ");
    } catch (FirnException e) {
      // The table may yet be quiet, or not be read at all.
      LOG.debug("Could not lock {}", table, e);
    }
  }

  /** Runs a read on a free connection. */
  private <T> T inSnapshot(SourceTable table, Function<MySqlSession, T> work) {
    MySqlSession session = sessions.borrow();
    try {
      // The catalog hides the columns that the user may not read, which this does not.
      session.execute("SELECT * FROM " + identifier(table.name()) + " LIMIT 0");
      sessions.locked(session, table.name());
      requireSameColumns(session, table);
      T result = work.apply(session);
      sessions.requireOpen(session);
      return result;
    } catch (RuntimeException e) {
      sessions.requireOpen(session);
      throw e instanceof FirnException failure ? explain(table.name(), failure) : e;
    } finally {
      sessions.giveBack(session);
    }
  }

  private RuntimeException explain(TableName table, FirnException failure) {
    if (MySqlErrors.isCausedByDdl(failure)) {
      return new TableOutOfSyncException(table, "it was rebuilt during its copy");
    }
    if (MySqlErrors.isLockTimeout(failure)) {
      return new SnapshotUnavailableException(
          "Another session holds a metadata lock on %s, or waits for one. SHOW PROCESSLIST shows the sessions."
              .formatted(table));
    }
    return MySqlErrors.tableProblem(server.settings(), failure)
        .<RuntimeException>map(problem -> new TableUnavailableException(table, problem))
        .orElse(failure);
  }

  /**
   * Columns are read by name, so after a rename a hidden one could be read as a stored one. Once
   * the table is opened no DDL can finish, and its columns are checked.
   */
  private static void requireSameColumns(MySqlSession session, SourceTable table) {
    List<String> names = new ArrayList<>();
    // Unlike information_schema, this shows the current definition, not the snapshot's.
    for (SqlTokens part : MySqlCatalog.showCreateTable(session, table.name())) {
      if (part.peek().quote() != 0) {
        names.add(part.next());
      }
    }
    List<String> described = table.columns().stream().map(SourceColumn::name).toList();
    if (names.size() < described.size() || !names.subList(0, described.size()).equals(described)) {
      throw new TableOutOfSyncException(table.name(), "its columns changed during its copy");
    }
  }
}

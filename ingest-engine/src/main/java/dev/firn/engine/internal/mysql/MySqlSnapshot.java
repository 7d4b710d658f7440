package dev.firn.engine.internal.mysql;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.RowCondition;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import dev.firn.source.column.RowBatcher;
import dev.firn.writer.internal.ChangeBatch;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The database as of one position, for several connections. MySQL cannot share a snapshot, and
 * stopping all writes to take equal ones needs privileges and can stall the application. So each
 * connection takes its own, and a {@link Window} of the log makes them equal. Only a table that the
 * window cannot serve, and that is never quiet, is locked against writes for that moment.
 */
final class MySqlSnapshot implements SourceSnapshot {
  private static final Logger LOG = LoggerFactory.getLogger(MySqlSnapshot.class);

  /** As many as the engine has readers. None can join later. */
  private static final int CONNECTIONS =
      Math.max(3, Math.min(8, Runtime.getRuntime().availableProcessors()));

  private static final int ATTEMPTS_WITHOUT_LOCKS = 3;
  private static final int ATTEMPTS = 6;

  private static final Duration LOCKED_PATIENCE = Duration.ofSeconds(1);

  private final Server server;
  private final Set<TableName> needed;
  private final Set<TableName> sought;
  private final List<Session> sessions = new ArrayList<>();
  private final Deque<Session> idle = new ArrayDeque<>();
  private Window window;
  private String position = "";
  private final DdlWatch watch;
  private @Nullable String whyClosed;

  private MySqlSnapshot(Server server, Set<TableName> needed) {
    this.needed = needed;
    this.sought = Set.copyOf(needed);
    this.server = server;
    this.window = new Window(server, List.of());
    this.watch = new DdlWatch(Session.open(server.settings()), this::giveWay);
  }

  /**
   * Takes the tables that may be read.
   *
   * @param needed those that are known to be read, for which alone it takes locks. It adds any
   *     other that it turns out not to serve
   */
  static MySqlSnapshot take(
      Server server, List<MySqlTable> tables, Set<TableName> needed, int era, boolean gtids) {
    MySqlSnapshot snapshot = new MySqlSnapshot(server, needed);
    try {
      for (int i = 0; i < CONNECTIONS; i++) {
        Session session = Session.open(server.settings());
        snapshot.sessions.add(session);
        snapshot.idle.add(session);
        session.execute("SET SESSION character_set_results = NULL");
      }
      List<MySqlTable> followed =
          tables.stream().filter(table -> table.whyNotFollowed().isEmpty()).toList();
      Set<TableName> busy = new HashSet<>();
      for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        boolean locks = attempt >= ATTEMPTS_WITHOUT_LOCKS;
        if (attempt > 0 && snapshot.window.serves(locks ? needed::contains : table -> true)) {
          break;
        }
        busy.addAll(snapshot.window.busy(needed::contains));
        snapshot
            .begin(followed, locks ? busy : Set.of(), gtids)
            .ifPresent(end -> snapshot.position = new Position(era, end).toString());
        if (snapshot.position.isEmpty()) {
          throw new FirnException.OutsideFailure(
              "Transactions in %s were committing all the time, so Firn could not place a snapshot. Nothing is lost; try again. A MySQL server that is never quiet needs gtid_mode = ON, and GTIDs as positions."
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
    return join(
            table,
            session -> new Ranges(session, server.charsets(), (MySqlTable) table).split(ranges))
        .stream()
        .map(RowCondition::new)
        .toList();
  }

  @Override
  public long estimateRows(SourceTable table) {
    return Catalog.statistic(server.session(), table.name(), "TABLE_ROWS");
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    MySqlTable table = (MySqlTable) projection.table();
    window
        .problem(table.name())
        .ifPresent(
            problem -> {
              if (!sought.contains(table.name())) {
                needed.add(table.name());
                throw new OutOfStep(
                    table.name(), "its snapshot needs a moment's lock, as " + problem);
              }
              throw new FirnException.OutsideFailure(
                  "Firn could not take a snapshot of %s at one position, because %s. Nothing is lost; try again. If that is usual, give the table a primary key, or let Firn lock it for a moment: GRANT LOCK TABLES ON %s TO %s."
                      .formatted(
                          table.name(),
                          problem,
                          Errors.databases(server.settings()),
                          Errors.account(server.settings())));
            });
    int[] places = RowWriter.places(projection);
    Map<String, Optional<Row>> changes;
    try {
      changes = window.changes(table, places);
    } catch (IllegalArgumentException e) {
      throw new OutOfStep(table.name(), "in the log, " + e.getMessage());
    }
    join(
        table,
        session -> {
          try (RowBatcher batches =
              RowBatcher.ofCopy(
                  projection.outputs(), RowBatcher.SMALL_BATCH_BYTES, first, receiver)) {
            RowWriter writer = new RowWriter(projection, batches);
            new CopyReader(session, server.charsets(), table, places)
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
    close("The copy was stopped.");
  }

  private void giveWay(TableName table) {
    close(
        "DDL was waiting for %s, and the application behind it, so Firn ended its snapshot. Nothing is lost; try again, and a copy goes on from its finished ranges."
            .formatted(table));
  }

  private synchronized void close(String why) {
    if (whyClosed != null) {
      return;
    }
    whyClosed = why;
    for (Session session : sessions) {
      if (idle.remove(session)) {
        session.close();
      } else {
        session.abort();
      }
    }
    sessions.clear();
    notifyAll();
    watch.close();
  }

  /** Takes new snapshots, and returns the position of their window's end; or keeps the old ones. */
  private Optional<Progress> begin(List<MySqlTable> tables, Set<TableName> toLock, boolean gtids) {
    List<Session> locks = new ArrayList<>();
    Progress start;
    Coordinates end;
    try {
      // One connection for several locks could deadlock with the application, which would lose.
      toLock.forEach(table -> locks.add(Session.open(server.settings())));
      Iterator<Session> holders = locks.iterator();
      toLock.forEach(table -> lock(holders.next(), table));
      Optional<Progress> visible =
          server.visible(gtids, toLock.isEmpty() ? Server.COMMIT_PATIENCE : LOCKED_PATIENCE);
      if (visible.isEmpty()) {
        return visible;
      }
      start = visible.get();
      for (Session session : sessions) {
        session.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
        session.execute("SAVEPOINT unlocked");
      }
      end = server.end();
    } finally {
      locks.forEach(Session::close);
    }
    window = new Window(server, tables);
    return Optional.of(
        LogReader.scan(server, start, end, window, PreparedXa.forRows(server, window::wants)));
  }

  private static void lock(Session session, TableName table) {
    try {
      session.execute("SET SESSION lock_wait_timeout = 1, wait_timeout = 10");
      session.execute("LOCK TABLES " + Sql.name(table) + " READ");
    } catch (FirnException e) {
      // The table may yet be quiet, or not be read at all.
      LOG.debug("Could not lock {}", table, e);
    }
  }

  /**
   * On MySQL a read's lock on the table's definition ends with it. MariaDB keeps it to the
   * snapshot's end.
   */
  private <T> T join(SourceTable table, Function<Session, T> work) {
    Session session = borrow();
    watch.locked(table.name());
    try {
      lockDefinition(session, table);
      return work.apply(session);
    } catch (FirnException e) {
      if (Errors.isAfterDdl(e)) {
        throw new OutOfStep(table.name(), "it was rebuilt during its copy");
      }
      throw explained(e);
    } finally {
      giveBack(session);
      if (!server.isMariaDb()) {
        watch.released(table.name());
      }
    }
  }

  /**
   * Columns are read by name, so after a rename a hidden one could be read as a stored one. Once
   * the table is opened no DDL can finish, and its columns are checked.
   */
  private static void lockDefinition(Session session, SourceTable table) {
    // The catalog hides the columns that the user may not read, which this does not.
    session.execute("SELECT * FROM " + Sql.name(table.name()) + " LIMIT 0");
    List<String> names = new ArrayList<>();
    // Unlike information_schema, this does not go by the snapshot.
    for (Tokens part : Catalog.declaration(session, table.name())) {
      if (part.peek().quote() != 0) {
        names.add(part.next());
      }
    }
    List<String> described = table.columns().stream().map(SourceColumn::name).toList();
    if (names.size() < described.size() || !names.subList(0, described.size()).equals(described)) {
      throw new OutOfStep(table.name(), "its columns changed during its copy");
    }
  }

  private synchronized Session borrow() {
    try {
      while (idle.isEmpty() && !sessions.isEmpty()) {
        wait();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    Session session = idle.poll();
    if (session == null) {
      throw explained(
          new FirnException.OutsideFailure(
              "The copy has lost its connections to %s. Nothing is lost; try again."
                  .formatted(server.settings())));
    }
    return session;
  }

  private void giveBack(Session session) {
    boolean usable = true;
    try {
      session.execute("ROLLBACK TO SAVEPOINT unlocked");
    } catch (FirnException e) {
      usable = false;
      session.close();
    }
    synchronized (this) {
      if (usable && whyClosed == null) {
        idle.push(session);
      } else {
        sessions.remove(session);
      }
      notifyAll();
    }
  }

  private synchronized FirnException explained(FirnException failure) {
    return whyClosed == null ? failure : new FirnException.OutsideFailure(whyClosed, failure);
  }
}

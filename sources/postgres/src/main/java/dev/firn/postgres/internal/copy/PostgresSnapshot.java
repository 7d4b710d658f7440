package dev.firn.postgres.internal.copy;

import static dev.firn.postgres.internal.connection.PostgresSql.textArray;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PostgresErrors;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.postgres.internal.rows.LakeValuePrinter;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.ability.SupportsRowFilter;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The snapshot that PostgreSQL exports when it creates a slot. It holds exactly the transactions
 * before the slot's start, and any number of connections can join it as long as the connection that
 * created it runs no other command.
 */
public final class PostgresSnapshot implements SourceSnapshot, SupportsRowFilter {
  private static final Logger LOG = LoggerFactory.getLogger(PostgresSnapshot.class);

  private final PostgresServer server;
  private final PostgresSession exportingSession;
  private final String position;
  private final String snapshotName;
  private final Deque<PostgresSession> idle = new ArrayDeque<>();
  private final Set<PostgresSession> busy = new HashSet<>();
  private boolean closed;

  private PostgresSnapshot(
      PostgresServer server,
      PostgresSession exportingSession,
      String position,
      String snapshotName) {
    this.server = server;
    this.exportingSession = exportingSession;
    this.position = position;
    this.snapshotName = snapshotName;
  }

  /** Creates a slot, which waits for the transactions that are writing to end. */
  public static PostgresSnapshot export(PostgresServer server, String slot) {
    PostgresSession exportingSession = server.openForReplication();
    CompletableFuture<Void> notice =
        CompletableFuture.runAsync(
            () ->
                LOG.info(
                    "Waiting for the transactions that are open in {} to end, as a snapshot must.",
                    server),
            CompletableFuture.delayedExecutor(5, TimeUnit.SECONDS));
    try {
      return exportingSession
          .query(
              "CREATE_REPLICATION_SLOT " + slot + " LOGICAL pgoutput EXPORT_SNAPSHOT",
              row ->
                  new PostgresSnapshot(
                      server,
                      exportingSession,
                      row.getString("consistent_point"),
                      row.getString("snapshot_name")))
          .get(0);
    } catch (RuntimeException e) {
      exportingSession.abort();
      throw e;
    } finally {
      notice.cancel(false);
    }
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(position);
  }

  @Override
  public List<RowCondition> split(SourceTable table, int ranges) {
    return ranges == 1
        ? List.of(RowCondition.ALL_ROWS)
        : inSnapshot(
            session -> PostgresRangeSplitter.split(session, (PostgresTable) table, ranges));
  }

  @Override
  public long estimateRows(SourceTable table) {
    return inSnapshot(
        session -> PostgresRangeSplitter.estimateRows(session, (PostgresTable) table));
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    inSnapshotWithCondition(
        (PostgresTable) projection.table(),
        condition.text(),
        session -> {
          requireSameNames(session, projection);
          return new PostgresCopyReader(session, projection)
              .read(condition.text(), first, receiver);
        });
  }

  @Override
  public IntPredicate test(
      Projection projection, SchemaDiff.RowFilter filter, List<FieldVector> vectors) {
    PostgresTable table = (PostgresTable) projection.table();
    FieldVector rescued = vectors.get(vectors.size() - 1);
    InlineRelation rows =
        new InlineRelation(filter.columnIds().stream().map(table::column).toList());
    for (int row = 0; row < rescued.getValueCount(); row++) {
      List<@Nullable String> texts = new ArrayList<>();
      for (int column = 0; column < filter.columnIds().size(); column++) {
        int number = filter.columnIds().get(column);
        Type type = projection.outputs().get(projection.indexOf(number)).type();
        texts.add(
            LakeValuePrinter.print(table.column(number), type, vectors.get(column), rescued, row));
      }
      rows.add(texts);
    }
    BitSet matching = new BitSet();
    String sql =
        "SELECT %s FROM %s WHERE %s"
            .formatted(InlineRelation.INDEX_COLUMN, rows.fromItem("given"), filter.condition());
    inSnapshotWithCondition(
            table, filter.condition().text(), session -> session.query(sql, row -> row.getInt(1)))
        .forEach(matching::set);
    return matching::get;
  }

  @Override
  public synchronized boolean isReadCancelled() {
    return closed;
  }

  @Override
  public synchronized void close() {
    closed = true;
    busy.forEach(PostgresSession::abort);
    idle.forEach(PostgresSession::close);
    idle.clear();
    exportingSession.close();
  }

  /**
   * A query resolves names in the current catalog, whatever its snapshot, so after a rename it
   * could read a hidden column in place of a stored one. The first statement takes a lock that
   * prevents further renames.
   */
  private static void requireSameNames(PostgresSession session, Projection projection) {
    PostgresTable table = (PostgresTable) projection.table();
    List<SourceColumn> columns =
        projection.outputs().stream().map(Projection.Output::column).toList();
    session.execute("SELECT FROM ONLY " + PostgresSql.identifier(table.name()) + " LIMIT 0");
    String renamed =
        """
        SELECT FROM unnest(%s::int[], %s) described(number, name)
        WHERE (pg_identify_object_as_address('pg_class'::regclass, %s, number)).object_names
          IS DISTINCT FROM %s || name
        """
            .formatted(
                textArray(columns.stream().map(column -> Integer.toString(column.id())).toList()),
                textArray(columns.stream().map(SourceColumn::name).toList()),
                table.oid(),
                textArray(List.of(table.name().schema(), table.name().table())));
    if (session.hasRows(renamed)) {
      throw new TableOutOfSyncException(
          table.name(), "it or a column was renamed while it was being read");
    }
  }

  /** A stored condition may name a type, label or function that has since been renamed. */
  private <T> T inSnapshotWithCondition(
      PostgresTable table, String condition, Function<PostgresSession, T> work) {
    try {
      return inSnapshot(work);
    } catch (FirnException e) {
      if (PostgresErrors.isDataError(e) && !parses(table, condition)) {
        throw new TableOutOfSyncException(
            table.name(), "a partition's former bounds can no longer be read");
      }
      throw e;
    }
  }

  private boolean parses(PostgresTable table, String condition) {
    String sql =
        "SELECT FROM %s%s LIMIT 0".formatted(table.fromItem(), table.whereClause(condition));
    try {
      return !inSnapshot(session -> session.hasRows(sql));
    } catch (FirnException e) {
      return !PostgresErrors.isDataError(e);
    }
  }

  /** Each use is a transaction of its own, so no lock on a table outlasts one range. */
  private <T> T inSnapshot(Function<PostgresSession, T> work) {
    PostgresSession session = borrowSession();
    boolean reusable = false;
    try {
      session.execute(
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
              + PostgresSql.literal(snapshotName));
      T result = work.apply(session);
      session.execute("COMMIT");
      reusable = true;
      return result;
    } finally {
      synchronized (this) {
        busy.remove(session);
        if (reusable && !closed) {
          idle.push(session);
        } else {
          session.abort();
        }
      }
    }
  }

  private PostgresSession borrowSession() {
    PostgresSession session;
    synchronized (this) {
      session = idle.poll();
    }
    session = session == null ? server.open() : session;
    synchronized (this) {
      if (closed) {
        session.close();
        throw new FirnException.OutsideFailure("The copy was stopped.");
      }
      busy.add(session);
    }
    return session;
  }
}

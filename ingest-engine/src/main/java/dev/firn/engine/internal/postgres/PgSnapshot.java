package dev.firn.engine.internal.postgres;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.RowCondition;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsRowFilter;
import dev.firn.writer.internal.ChangeBatch;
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
 * before the slot's start, and any number of connections can join it while the creating one stays
 * silent.
 */
final class PgSnapshot implements SourceSnapshot, SupportsRowFilter {
  private static final Logger LOG = LoggerFactory.getLogger(PgSnapshot.class);

  private final PostgresSettings settings;
  private final Session exporter;
  private final String position;
  private final String snapshotName;
  private final Deque<Session> idle = new ArrayDeque<>();
  private final Set<Session> busy = new HashSet<>();
  private boolean closed;

  private PgSnapshot(
      PostgresSettings settings, Session exporter, String position, String snapshotName) {
    this.settings = settings;
    this.exporter = exporter;
    this.position = position;
    this.snapshotName = snapshotName;
  }

  /** Creates a slot, which waits for the transactions that are writing to end. */
  static PgSnapshot export(PostgresSettings settings, String slot) {
    Session exporter = Session.openForReplication(settings);
    CompletableFuture<Void> notice =
        CompletableFuture.runAsync(
            () ->
                LOG.info(
                    "Waiting for the transactions that are open in {} to end, as a snapshot must.",
                    settings),
            CompletableFuture.delayedExecutor(5, TimeUnit.SECONDS));
    try {
      return exporter
          .query(
              "CREATE_REPLICATION_SLOT " + slot + " LOGICAL pgoutput EXPORT_SNAPSHOT",
              row ->
                  new PgSnapshot(
                      settings,
                      exporter,
                      row.getString("consistent_point"),
                      row.getString("snapshot_name")))
          .get(0);
    } catch (RuntimeException e) {
      exporter.close();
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
        : join(session -> Ranges.split(session, (PgTable) table, ranges)).stream()
            .map(RowCondition::new)
            .toList();
  }

  @Override
  public long estimateRows(SourceTable table) {
    return join(session -> Ranges.estimateRows(session, (PgTable) table));
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    joinWhere(
        (PgTable) projection.table(),
        condition.text(),
        session -> {
          requireSameNames(session, projection);
          return new CopyReader(session, projection).read(condition.text(), first, receiver);
        });
  }

  @Override
  public IntPredicate test(
      Projection projection, Drift.RowFilter filter, List<FieldVector> vectors) {
    PgTable table = (PgTable) projection.table();
    FieldVector rescued = vectors.get(vectors.size() - 1);
    GivenRows rows = new GivenRows(filter.columnIds().stream().map(table::column).toList());
    for (int row = 0; row < rescued.getValueCount(); row++) {
      List<@Nullable String> texts = new ArrayList<>();
      for (int column = 0; column < filter.columnIds().size(); column++) {
        int number = filter.columnIds().get(column);
        Type type = projection.outputs().get(projection.indexOf(number)).type();
        texts.add(StoredText.of(table.column(number), type, vectors.get(column), rescued, row));
      }
      rows.add(texts);
    }
    BitSet matching = new BitSet();
    String sql =
        "SELECT %s FROM %s WHERE %s"
            .formatted(GivenRows.INDEX, rows.relation("given"), filter.condition());
    joinWhere(table, filter.condition().text(), session -> session.query(sql, row -> row.getInt(1)))
        .forEach(matching::set);
    return matching::get;
  }

  @Override
  public synchronized void close() {
    closed = true;
    busy.forEach(Session::close);
    idle.forEach(Session::quit);
    idle.clear();
    exporter.quit();
  }

  /**
   * A query goes by today's names, whatever its snapshot, so after a rename it could read a hidden
   * column in place of a stored one. The lock of the first statement keeps the names as they are.
   */
  private static void requireSameNames(Session session, Projection projection) {
    PgTable table = (PgTable) projection.table();
    List<SourceColumn> columns =
        projection.outputs().stream().map(Projection.Output::column).toList();
    session.execute("SELECT FROM ONLY " + Sql.name(table.name()) + " LIMIT 0");
    String renamed =
        """
        SELECT FROM unnest(%s::int[], %s) described(number, name)
        WHERE (pg_identify_object_as_address('pg_class'::regclass, %s, number)).object_names
          IS DISTINCT FROM %s || name
        """
            .formatted(
                Sql.textArray(
                    columns.stream().map(column -> Integer.toString(column.id())).toList()),
                Sql.textArray(columns.stream().map(SourceColumn::name).toList()),
                table.oid(),
                Sql.textArray(List.of(table.name().schema(), table.name().table())));
    if (!session.query(renamed, row -> true).isEmpty()) {
      throw new OutOfStep(table.name(), "it or a column was renamed while it was being read");
    }
  }

  /** A stored condition may name a type, label or function that has since been renamed. */
  private <T> T joinWhere(PgTable table, String condition, Function<Session, T> work) {
    try {
      return join(work);
    } catch (FirnException e) {
      if (PgErrors.isAboutData(e) && !parses(table, condition)) {
        throw new OutOfStep(table.name(), "a partition's former bounds can no longer be read");
      }
      throw e;
    }
  }

  private boolean parses(PgTable table, String condition) {
    String sql = "SELECT FROM %s%s LIMIT 0".formatted(table.relation(), table.where(condition));
    try {
      return join(session -> session.query(sql, row -> true)).isEmpty();
    } catch (FirnException e) {
      return !PgErrors.isAboutData(e);
    }
  }

  /** Each use is a transaction of its own, so no lock on a table outlasts one range. */
  private <T> T join(Function<Session, T> work) {
    Session session = take();
    boolean reusable = false;
    try {
      session.execute(
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
              + Sql.literal(snapshotName));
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
          session.close();
        }
      }
    }
  }

  private Session take() {
    Session session;
    synchronized (this) {
      session = idle.poll();
    }
    session = session == null ? Session.open(settings) : session;
    synchronized (this) {
      if (closed) {
        session.quit();
        throw new FirnException.OutsideFailure("The copy was stopped.");
      }
      busy.add(session);
    }
    return session;
  }
}

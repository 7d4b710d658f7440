package dev.firn.postgres.internal.copy;

import static dev.firn.postgres.internal.connection.PostgresSql.textArray;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.PostgresErrors;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.postgres.internal.rows.LakeValuePrinter;
import dev.firn.postgres.internal.rows.TableFailures;
import dev.firn.postgres.internal.snapshot.ExportedSnapshot;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsRowFilter;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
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
 * Reads tables in an exported snapshot. A read gives way to DDL that waits for its lock, and then
 * goes on where it was. What goes wrong with one table is thrown as that table's failure.
 */
public final class PostgresSnapshot implements SourceSnapshot, SupportsRowFilter {
  private static final Logger LOG = LoggerFactory.getLogger(PostgresSnapshot.class);
  private static final Duration MAX_LOCK_TIMEOUT = Duration.ofMinutes(1);

  private final ExportedSnapshot exported;
  private final ServerEncoding encoding;
  private final SnapshotSessions sessions;

  /** By a table's oid, the time that has gone into reading it. */
  private final Map<Long, Duration> timeSpent = new ConcurrentHashMap<>();

  public PostgresSnapshot(ExportedSnapshot exported, ServerEncoding encoding) {
    this.exported = exported;
    this.encoding = encoding;
    this.sessions = new SnapshotSessions(exported);
  }

  @Override
  public SourcePosition position() {
    return exported.position();
  }

  @Override
  public List<RowCondition> split(SourceTable source, int ranges) {
    PostgresTable table = requireReadable(source);
    // A table without a key is split by its ctid.
    return ranges == 1 || (table.key().isEmpty() && !table.access().hasSystemColumns())
        ? List.of(RowCondition.ALL_ROWS)
        : run(table, "", session -> splitIn(session, table, ranges));
  }

  @Override
  public long estimateRows(SourceTable source) {
    PostgresTable table = requireReadable(source);
    return run(table, "", session -> PostgresRangeSplitter.estimateRows(session, table));
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    PostgresTable table = requireReadable(projection.table());
    try (PostgresCopyReader reader =
        new PostgresCopyReader(projection, condition.text(), first, receiver)) {
      try {
        run(table, condition.text(), session -> readOn(session, projection, reader));
      } catch (BadRowException bad) {
        BadRowFinder finder = new BadRowFinder(projection, encoding, bad);
        throw run(table, "", session -> finder.explain(session, reader));
      }
      reader.flush();
    } catch (PostgresCopyReader.ReceiverException e) {
      throw e.failure();
    }
  }

  @Override
  public void setResumable(boolean resumable) {
    sessions.setResumable(resumable);
  }

  @Override
  public boolean isReadCancelled() {
    return sessions.isCancelled();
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
    run(table, filter.condition().text(), session -> session.query(sql, row -> row.getInt(1)))
        .forEach(matching::set);
    return matching::get;
  }

  @Override
  public void close() {
    sessions.close();
  }

  private PostgresTable requireReadable(SourceTable source) {
    PostgresTable table = (PostgresTable) source;
    Optional<String> reason = table.whyUnavailable();
    if (reason.isPresent()) {
      throw new TableUnavailableException(table.name(), reason.get());
    }
    exported.guard().accept(table);
    return table;
  }

  private static List<RowCondition> splitIn(
      PostgresSession session, PostgresTable table, int ranges) {
    try {
      return PostgresRangeSplitter.split(session, table, ranges);
    } catch (FirnException e) {
      if (StatementErrors.isEncodingError(e)) {
        // The read will meet that key too, and can name its row.
        return List.of(RowCondition.ALL_ROWS);
      }
      throw e;
    }
  }

  @SuppressWarnings("try") // the wait only has to be closed
  private boolean readOn(
      PostgresSession session, Projection projection, PostgresCopyReader reader) {
    SourceMonitor monitor = reader.hasBegun() ? session.server().monitor() : SourceMonitor.NONE;
    try (SourceMonitor.Wait ignored =
        monitor.waiting(
            projection.table().name(), "Its copy has given way to DDL, and goes on after that.")) {
      requireSameNames(session, projection);
    }
    reader.readOn(session);
    return true;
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

  /** Does some work on a table, again for as long as it has to give way. */
  private <T> T run(PostgresTable table, String condition, Function<PostgresSession, T> work) {
    while (true) {
      long started = System.nanoTime();
      Optional<T> result =
          sessions.tryRun(lockTimeout(table), work, e -> failureOf(table, condition, e));
      timeSpent.merge(table.oid(), Duration.ofNanos(System.nanoTime() - started), Duration::plus);
      if (result.isPresent()) {
        return result.get();
      }
      LOG.info("DDL was waiting for {}, so its copy has given way, and goes on.", table.name());
    }
  }

  /**
   * A waiting read takes a worker from the other tables, and one that gives up may lose all that
   * was read. So it waits for as long as the table has been read, within limits.
   */
  private Duration lockTimeout(PostgresTable table) {
    Duration spent = TableLocks.BRIEF_WAIT.plus(timeSpent.getOrDefault(table.oid(), Duration.ZERO));
    return spent.compareTo(MAX_LOCK_TIMEOUT) < 0 ? spent : MAX_LOCK_TIMEOUT;
  }

  private RuntimeException failureOf(PostgresTable table, String condition, FirnException failure) {
    // A stored condition may name a type, label or function that has since been renamed.
    if (!condition.isEmpty() && PostgresErrors.isDataError(failure) && !parses(table, condition)) {
      return new TableOutOfSyncException(
          table.name(), "a partition's former bounds can no longer be read");
    }
    return TableFailures.of(table, "read it", failure);
  }

  private boolean parses(PostgresTable table, String condition) {
    String sql =
        "SELECT FROM %s%s LIMIT 0".formatted(table.fromItem(), table.whereClause(condition));
    try {
      return !sessions
          .tryRun(TableLocks.BRIEF_WAIT, session -> session.hasRows(sql), e -> e)
          .orElse(false);
    } catch (FirnException e) {
      return !PostgresErrors.isDataError(e);
    }
  }
}

package com.example.sqlite;

import static com.example.sqlite.Sqlite.quote;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.support.PipelineFileLock;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Triggers write each change to a log table, and a position is the number of a row there. */
final class SqliteSource implements Source, SupportsTableCapture {
  private static final Map<String, String> TYPES =
      Map.of(
          "INTEGER", "long", "INT", "long", "BIGINT", "long", "REAL", "double", "BLOB", "binary");

  private final SourceContext context;
  private final Sqlite database;
  private final String log;
  private Runnable unlock = () -> {};

  SqliteSource(Sqlite database, SourceContext context) {
    this.context = context;
    this.database = database;
    this.log = "firn_" + context.name();
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    return number(position) >= number(other);
  }

  @Override
  public void lock() {
    unlock = PipelineFileLock.acquire(context.lockFolder(), context.name())::close;
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    return database.run("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1").stream()
        .map(row -> new TableName("main", (String) row.get(0)))
        .filter(name -> !name.table().matches("(sqlite|firn)_.*") && wanted.test(name))
        .map(this::describe)
        .toList();
  }

  private SourceTable describe(TableName name) {
    List<SourceColumn> columns = new ArrayList<>();
    List<Integer> key = new ArrayList<>();
    for (List<Object> row : database.run("PRAGMA table_info(" + quote(name.table()) + ")")) {
      String declared = ((String) row.get(2)).toUpperCase(Locale.ROOT);
      Type type = Types.fromPrimitiveString(TYPES.getOrDefault(declared, "string"));
      int id = columns.size() + 1;
      columns.add(new SourceColumn(id, (String) row.get(1), declared, type, true, false));
      if (!row.get(5).equals(0L)) {
        key.add(id);
      }
    }
    return new Table(name, name + " " + triggers(triggerPrefix(name, columns)), columns, key);
  }

  /** The triggers' random names are the table's identity, so new ones have it copied again. */
  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    database.run("PRAGMA journal_mode = WAL");
    database.run("BEGIN IMMEDIATE");
    String sql = "CREATE TABLE IF NOT EXISTS %s (n INTEGER PRIMARY KEY AUTOINCREMENT, t, o, s, %s)";
    database.run(sql.formatted(log, logColumns(100)));
    List<String> before = triggers(log + ":");
    List<String> stale = new ArrayList<>(before);
    for (SourceTable table : tables) {
      String prefix = triggerPrefix(table.name(), table.columns());
      if (!stale.removeAll(triggers(prefix))) {
        addTrigger(table, prefix, "INSERT", append(table, "INSERT", "new."));
        addTrigger(table, prefix, "DELETE", append(table, "DELETE", "old."));
        String update = append(table, "BEFORE", "old.") + append(table, "UPDATE", "new.");
        addTrigger(table, prefix, "UPDATE", update);
      }
    }
    stale.forEach(trigger -> database.run("DROP TRIGGER " + quote(trigger)));
    database.run("COMMIT");
    return !triggers(log + ":").equals(before);
  }

  private List<String> triggers(String prefix) {
    String sql = "SELECT name FROM sqlite_schema WHERE name GLOB '" + prefix + "*'  ORDER BY 1";
    return database.run(sql).stream().map(row -> (String) row.get(0)).toList();
  }

  private String triggerPrefix(TableName name, List<SourceColumn> columns) {
    return log + ":" + (name + " " + columns).hashCode() + ":";
  }

  private void addTrigger(SourceTable table, String prefix, String event, String body) {
    String sql = "CREATE TRIGGER '%s' AFTER %s ON %s BEGIN %s END";
    database.run(
        sql.formatted(prefix + UUID.randomUUID(), event, quote(table.name().table()), body));
  }

  private String append(SourceTable table, String operation, String row) {
    String name = table.name().table().replace("'", "''");
    String columns = logColumns(table.columns().size());
    return "INSERT INTO %s (t, o, s, %s) VALUES ('%s', '%s', unixepoch(), %s);"
        .formatted(log, columns, name, operation, columnList(table, row));
  }

  @Override
  public Optional<LogState> logState() {
    if (database.run("PRAGMA table_info(" + log + ")").isEmpty()) {
      return Optional.empty();
    }
    SourcePosition start = query(database, "(SELECT min(n) - 1 FROM " + log + ")");
    return Optional.of(new LogState(start, currentPosition(), -1, Optional.empty()));
  }

  @Override
  public SourceSnapshot restartLog() {
    acknowledge(currentPosition());
    return openSnapshot();
  }

  @Override
  public SourceSnapshot openSnapshot() {
    Sqlite reader = Sqlite.open(database.file());
    reader.run("BEGIN");
    return new Snapshot(reader, query(reader, "NULL"));
  }

  @Override
  public SourcePosition currentPosition() {
    return query(database, "NULL");
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    return new LogStream(from, tables);
  }

  @Override
  public void acknowledge(SourcePosition position) {
    database.run("DELETE FROM " + log + " WHERE n <= " + number(position));
  }

  @Override
  public void close() {
    unlock.run();
    database.close();
  }

  /** The position that an expression gives, or if that is null the log's end. */
  private SourcePosition query(Sqlite in, String expression) {
    String sql = "SELECT coalesce(%s, (SELECT seq FROM sqlite_sequence WHERE name = '%s'), 0)";
    return new SourcePosition(in.run(sql.formatted(expression, log)).get(0).get(0).toString());
  }

  private static long number(SourcePosition position) {
    return Long.parseLong(position.text());
  }

  private static String logColumns(int count) {
    return IntStream.range(0, count).mapToObj(i -> "c" + i).collect(joining(", "));
  }

  private static String columnList(SourceTable table, String prefix) {
    return table.columns().stream().map(c -> prefix + quote(c.name())).collect(joining(", "));
  }

  /** Takes all the table's columns. The writers fit, rescue and mask each value. */
  private static void write(
      List<Object> row, Projection to, RowBatcher rows, Operation op, @Nullable ChangeOrigin in) {
    rows.startRow(in);
    for (int i = 0; i < to.outputs().size(); i++) {
      rows.column(i).writeObject(row.get(to.outputs().get(i).column().id() - 1));
    }
    rows.endRow(op, row.toString().length());
  }

  private record Table(
      TableName name, String identity, List<SourceColumn> columns, List<Integer> key)
      implements SourceTable {}

  /** An open read transaction, which sees no later change. */
  private record Snapshot(Sqlite reader, SourcePosition position) implements SourceSnapshot {
    @Override
    public synchronized void read(
        Projection projection,
        RowCondition all,
        Supplier<ChangeBatch> first,
        UnaryOperator<ChangeBatch> receiver) {
      SourceTable table = projection.table();
      String sql = "SELECT " + columnList(table, "") + " FROM " + quote(table.name().table());
      String order = table.key().stream().map(String::valueOf).collect(joining(", "));
      try (RowBatcher rows = RowBatcher.ofCopy(projection.outputs(), 8 << 20, first, receiver)) {
        sql += order.isEmpty() ? "" : " ORDER BY " + order;
        reader.forEachRow(sql, row -> write(row, projection, rows, Operation.INSERT, null));
        rows.flush();
      }
    }

    @Override
    public void close() {
      reader.close();
    }
  }

  /** SQLite has one writer at a time, so the last change that a reader sees ends a transaction. */
  private final class LogStream implements ChangeStream {
    private record Sink(TableSubscription table, RowBatcher rows) {}

    private final Map<String, Sink> sinks = new HashMap<>();
    private long position;
    private long limit = Long.MAX_VALUE;
    private long changes;

    LogStream(SourcePosition from, List<TableSubscription> tables) {
      position = number(from);
      for (TableSubscription table : tables) {
        RowBatcher rows = RowBatcher.ofLog(table.projection().outputs(), 4 << 20, table.receiver());
        sinks.put(table.projection().table().name().table(), new Sink(table, rows));
      }
    }

    @Override
    public void stopAt(@Nullable SourcePosition newLimit) {
      limit = newLimit == null ? Long.MAX_VALUE : number(newLimit);
    }

    @Override
    public ReadState advance(Duration wait) {
      long end = Math.min(limit, number(currentPosition()));
      LockSupport.parkNanos(position >= end && position < limit ? wait.toNanos() : 0);
      String sql = "SELECT * FROM " + log + " WHERE n > " + position + " AND n <= " + end;
      database.forEachRow(sql + " ORDER BY n", this::deliver);
      if (position < end) {
        throw new FirnException.OutsideFailure("The log has lost changes after " + position + ".");
      }
      return position >= limit ? ReadState.AT_LIMIT : ReadState.BETWEEN_TRANSACTIONS;
    }

    /** A row of the log has its number, table, operation and time, and then the values. */
    private void deliver(List<Object> row) {
      Sink sink = sinks.get((String) row.get(1));
      Operation operation = Operation.valueOf((String) row.get(2));
      // Counting the rows, and not taking their numbers, shows if one is missing.
      position++;
      boolean isNew = sink != null && position > number(sink.table.from());
      if (isNew && sink.table.receiver().wants(operation)) {
        ChangeOrigin origin = new ChangeOrigin((Long) row.get(3) * 1_000_000, null, position, null);
        write(row.subList(4, row.size()), sink.table.projection(), sink.rows, operation, origin);
        changes += operation == Operation.BEFORE ? 0 : 1;
      }
    }

    @Override
    public SourcePosition position() {
      return new SourcePosition(Long.toString(position));
    }

    @Override
    public long changeCount() {
      return changes;
    }

    @Override
    public void flush() {
      sinks.values().forEach(sink -> sink.rows.flush());
    }

    @Override
    public void acknowledge(SourcePosition upTo) {
      SqliteSource.this.acknowledge(upTo);
    }

    @Override
    public void close() {
      sinks.values().forEach(sink -> sink.rows.close());
    }
  }
}

package dev.firn.benchmarks.soak;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Writes to every table at a steady rate, and migrates one table after another. */
public final class Application {
  public static final int CHANGES_PER_WRITE = 10;

  private static final int CONNECTIONS = 4;

  /**
   * Updates eight rows, deletes the oldest and inserts one. The new row is a copy of another, so
   * that it has a value for each column that a migration has added.
   */
  private static final String WRITE =
      """
      WITH u AS (UPDATE %1$s SET qty = qty + 1, price = price + 0.01 WHERE id IN (%2$s) RETURNING 1),
        d AS (DELETE FROM %1$s WHERE id = %3$s RETURNING 1),
        i AS (INSERT INTO %1$s SELECT r.* FROM %1$s o, jsonb_populate_record(o, '{"id": %4$s}') r
          WHERE o.id = %3$s RETURNING 1)
      SELECT pg_current_wal_insert_lsn() - '0/0', count(*) FROM (TABLE u UNION ALL TABLE d UNION ALL TABLE i) c
      """;

  /**
   * A transaction, with times from {@link System#nanoTime}.
   *
   * @param position the log's position between its last change and its commit; 0 for a migration
   */
  public record Transaction(String table, long started, long committed, long position) {
    public double seconds() {
      return (committed - started) / 1e9;
    }
  }

  /** What a run has done. */
  public record History(List<Transaction> writes, List<Transaction> migrations) {}

  /** Throws if there is no point in going on. */
  public interface Check {
    void run() throws IOException, InterruptedException;
  }

  private final SoakDatabase database;

  /** How often each table was written to. Only one connection writes to a table. */
  private final int[] writeCounts;

  public Application(SoakDatabase database) {
    this.database = database;
    this.writeCounts = new int[database.tables().size()];
  }

  /** Writes to each table once. */
  public List<Transaction> writeToAll() throws SQLException {
    List<Transaction> writes = new ArrayList<>();
    Random random = new Random(0);
    try (Connection connection = database.connect();
        Statement session = connection.createStatement()) {
      for (int table = 0; table < writeCounts.length; table++) {
        writes.add(write(session, table, random));
      }
    }
    return writes;
  }

  /** Writes to each of these tables once, all in one transaction. */
  public void writeTogether(List<String> tables) throws SQLException {
    try (Connection connection = database.connect();
        Statement session = connection.createStatement()) {
      connection.setAutoCommit(false);
      for (String table : tables) {
        int index = database.tables().indexOf(table);
        write(session, index, new Random(writeCounts[index]));
      }
      connection.commit();
    }
  }

  /**
   * Keeps up the load for a time. The first statement that fails ends it.
   *
   * @param rate changes a second
   * @param check runs every second
   */
  public History run(Duration length, int rate, Duration betweenMigrations, Check check)
      throws IOException, SQLException, InterruptedException {
    long start = System.nanoTime();
    long end = start + length.toNanos();
    long gap = SECONDS.toNanos(CHANGES_PER_WRITE) / rate;
    List<Callable<History>> tasks = new ArrayList<>();
    for (int connection = 0; connection < CONNECTIONS; connection++) {
      int own = connection;
      tasks.add(() -> new History(writeSteadily(own, start, end, gap), List.of()));
    }
    tasks.add(() -> new History(List.of(), migrate(start, end, betweenMigrations.toNanos())));
    ExecutorService threads = Executors.newFixedThreadPool(tasks.size());
    try {
      CompletionService<History> results = new ExecutorCompletionService<>(threads);
      tasks.forEach(results::submit);
      History all = new History(new ArrayList<>(), new ArrayList<>());
      for (int left = tasks.size(); left > 0; ) {
        check.run();
        var finished = results.poll(1, SECONDS);
        if (finished != null) {
          all.writes.addAll(finished.get().writes);
          all.migrations.addAll(finished.get().migrations);
          left--;
        }
      }
      return all;
    } catch (ExecutionException e) {
      throw new SQLException("A statement of the application failed: " + e.getCause(), e);
    } finally {
      threads.shutdownNow();
    }
  }

  /** Write number n is due at n gaps from the start, and goes to the next table in turn. */
  private List<Transaction> writeSteadily(int own, long start, long end, long gap)
      throws SQLException, InterruptedException {
    List<Transaction> writes = new ArrayList<>();
    Random random = new Random(own);
    try (Connection connection = database.connect();
        Statement session = connection.createStatement()) {
      for (long n = 0; n * gap < end - start; n++) {
        int table = (int) (n % writeCounts.length);
        if (table % CONNECTIONS == own) {
          NANOSECONDS.sleep(start + n * gap - System.nanoTime());
          writes.add(write(session, table, random));
        }
      }
    }
    return writes;
  }

  private List<Transaction> migrate(long start, long end, long gap)
      throws SQLException, InterruptedException {
    List<Transaction> done = new ArrayList<>();
    Migrations migrations = new Migrations(database.healthyTables());
    try (Connection connection = database.connect();
        Statement session = connection.createStatement()) {
      for (long due = 0; due < end - start; due += gap) {
        NANOSECONDS.sleep(start + due - System.nanoTime());
        Migrations.Migration migration = migrations.next();
        long started = System.nanoTime();
        session.execute(migration.sql());
        done.add(new Transaction(migration.table(), started, System.nanoTime(), 0));
      }
    }
    return done;
  }

  private Transaction write(Statement session, int index, Random random) throws SQLException {
    String table = database.tables().get(index);
    int oldest = ++writeCounts[index];
    String updated =
        random
            .ints(oldest + 1, oldest + database.rows())
            .distinct()
            .limit(CHANGES_PER_WRITE - 2)
            .mapToObj(Integer::toString)
            .collect(joining(","));
    long started = System.nanoTime();
    try (ResultSet result =
        session.executeQuery(WRITE.formatted(table, updated, oldest, oldest + database.rows()))) {
      result.next();
      if (result.getInt(2) != CHANGES_PER_WRITE) {
        throw new SQLException("A write to " + table + " changed " + result.getInt(2) + " rows");
      }
      return new Transaction(table, started, System.nanoTime(), result.getLong(1));
    }
  }
}

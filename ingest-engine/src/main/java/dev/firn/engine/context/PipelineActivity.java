package dev.firn.engine.context;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.publish.PublishingState;
import dev.firn.source.SourceMonitor;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What an engine knows of itself: its counters since it was created, its health, its tables and its
 * waits. Thread-safe, and reading it never waits for the source or the lake.
 */
public final class PipelineActivity {
  /**
   * How far a copy, or all that are under way, have come. The total is an estimate, and 0 until
   * there is one.
   *
   * @param resumedRows those of the rows that an earlier session has read
   */
  public record CopyProgress(long rows, long totalRows, long resumedRows, Duration elapsed) {}

  /** The commits of changes, each of which covers all the tables that had some. */
  public record CommitStats(long count, long changes, Duration time, Duration last) {}

  private static final class CopyCounter {
    private final long started = System.nanoTime();
    private long rows;
    private long expected;
    private long resumed;
    private boolean estimated;

    CopyProgress progress() {
      return new CopyProgress(
          resumed + rows,
          estimated ? resumed + Math.max(rows, expected) : 0,
          resumed,
          Duration.ofNanos(System.nanoTime() - started));
    }
  }

  private final PipelineHealth health;
  private final TableConditions tables;
  private final PipelineWaits waits;
  private final Map<String, RowCounts> rowCounts = new TreeMap<>();
  private final Map<String, CopyCounter> copies = new TreeMap<>();
  private final PublishingState publishing = new PublishingState();
  private CopyCounter allCopies = new CopyCounter();
  private long rowsRead;
  private long changesRead;
  private CommitStats commits = new CommitStats(0, 0, Duration.ZERO, Duration.ZERO);
  private @Nullable Instant currentAsOf;

  public PipelineActivity() {
    this(InstantSource.system());
  }

  public PipelineActivity(InstantSource clock) {
    this.health = new PipelineHealth(clock);
    this.tables = new TableConditions(clock);
    this.waits = new PipelineWaits(clock);
  }

  public PipelineHealth health() {
    return health;
  }

  public TableConditions tables() {
    return tables;
  }

  public PipelineWaits waits() {
    return waits;
  }

  /** For the source of a session to report to. */
  public SourceMonitor sourceMonitor() {
    return new SourceMonitor() {
      @Override
      public void progressed() {
        health.progressed();
      }

      @Override
      public Wait waiting(String reason) {
        return waits.begin(reason);
      }

      @Override
      public Wait waiting(TableName table, String reason) {
        return waits.begin(Optional.of(table), reason);
      }
    };
  }

  /** Says that the engine is about to connect for a session. */
  public void sessionStarting() {
    health.attemptStarted();
  }

  public void sessionEnded() {
    health.attemptEnded();
    waits.clearAll();
    tables.release();
  }

  /** The committed rows, by their tables' names in the lake. */
  public synchronized Map<String, RowCounts> rowCounts() {
    return new TreeMap<>(rowCounts);
  }

  public synchronized CommitStats commits() {
    return commits;
  }

  /** All copies together, if any is under way. */
  public synchronized Optional<CopyProgress> copyProgress() {
    return copies.isEmpty() ? Optional.empty() : Optional.of(allCopies.progress());
  }

  public synchronized Optional<CopyProgress> copyProgress(String table) {
    return Optional.ofNullable(copies.get(table)).map(CopyCounter::progress);
  }

  /** The rows that copies have read, committed or not. */
  public synchronized long rowsRead() {
    return rowsRead;
  }

  /** The changes that streams have read, committed or not. Some may have been read twice. */
  public synchronized long changesRead() {
    return changesRead;
  }

  /** The latest time up to which the live tables are known to have every change. */
  public synchronized Optional<Instant> currentAsOf() {
    return Optional.ofNullable(currentAsOf);
  }

  /** Why the service's last attempt failed, until another gets as far as a commit. */
  public Optional<String> failure() {
    return health.failure().map(PipelineHealth.Failure::message);
  }

  public PublishingState publishing() {
    return publishing;
  }

  public synchronized void copyStarted(String table) {
    if (copies.isEmpty()) {
      allCopies = new CopyCounter();
    }
    copies.put(table, new CopyCounter());
    TableConditions.TableCondition condition = tables.get(table);
    if (condition != null) {
      waits.clear(condition.source());
    }
  }

  /** Counts the rows that a copy which has just started has from an earlier session. */
  public synchronized void copyResumed(String table, long rows) {
    allCopies.resumed += rows;
    requireNonNull(copies.get(table)).resumed += rows;
  }

  public synchronized void copyEnded(String table) {
    copies.remove(table);
  }

  public synchronized void addExpectedRows(String table, long rows) {
    for (CopyCounter counter : List.of(allCopies, requireNonNull(copies.get(table)))) {
      counter.expected += rows;
      counter.estimated = true;
    }
  }

  public synchronized void addRowsRead(String table, long rows) {
    rowsRead += rows;
    allCopies.rows += rows;
    requireNonNull(copies.get(table)).rows += rows;
    health.rowsArrived();
  }

  public synchronized void addChangesRead(long changes) {
    changesRead += changes;
    health.rowsArrived();
  }

  public synchronized void committed(String table, RowCounts rows) {
    rowCounts.merge(table, rows, RowCounts::plus);
    publishing.committed(table);
    tables.committed(table);
    health.progressed();
  }

  public synchronized void committed(long changes, Duration took) {
    commits =
        new CommitStats(
            commits.count + 1, commits.changes + changes, commits.time.plus(took), took);
    health.succeeded();
  }

  public synchronized void caughtUpTo(Instant time) {
    currentAsOf = currentAsOf == null || time.isAfter(currentAsOf) ? time : currentAsOf;
    health.succeeded();
  }
}

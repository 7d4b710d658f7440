package dev.firn.engine.context;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.publish.PublishingState;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The progress and counters of an engine since it was created. Other threads may read them. */
public final class PipelineActivity {
  /** How far a copy, or all that are under way, have come. The total is an estimate. */
  public record CopyProgress(long rows, long totalRows, Duration elapsed) {}

  /** The commits of changes, each of which covers all the tables that had some. */
  public record CommitStats(long count, long changes, Duration time, Duration last) {}

  private static final class CopyCounter {
    private final long started = System.nanoTime();
    private long rows;
    private long expected;

    CopyProgress progress() {
      return new CopyProgress(
          rows, Math.max(rows, expected), Duration.ofNanos(System.nanoTime() - started));
    }
  }

  private final Map<String, RowCounts> rowCounts = new TreeMap<>();
  private final Map<String, CopyCounter> copies = new TreeMap<>();
  private final PublishingState publishing = new PublishingState();
  private CopyCounter allCopies = new CopyCounter();
  private long rowsRead;
  private CommitStats commits = new CommitStats(0, 0, Duration.ZERO, Duration.ZERO);
  private @Nullable Instant currentAsOf;
  private @Nullable String failure;
  private @Nullable Instant nextSync;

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

  /** The latest time up to which the live tables are known to have every change. */
  public synchronized Optional<Instant> currentAsOf() {
    return Optional.ofNullable(currentAsOf);
  }

  /** Why the service's last attempt failed, until another gets as far as a commit. */
  public synchronized Optional<String> failure() {
    return Optional.ofNullable(failure);
  }

  /** When the next scheduled sync starts, while the service waits for it. */
  public synchronized Optional<Instant> nextSync() {
    return Optional.ofNullable(nextSync);
  }

  public PublishingState publishing() {
    return publishing;
  }

  public synchronized void copyStarted(String table) {
    if (copies.isEmpty()) {
      allCopies = new CopyCounter();
    }
    copies.put(table, new CopyCounter());
  }

  public synchronized void copyEnded(String table) {
    copies.remove(table);
  }

  public synchronized void addExpectedRows(String table, long rows) {
    allCopies.expected += rows;
    requireNonNull(copies.get(table)).expected += rows;
  }

  public synchronized void addRowsRead(String table, long rows) {
    rowsRead += rows;
    allCopies.rows += rows;
    requireNonNull(copies.get(table)).rows += rows;
  }

  public synchronized void committed(String table, RowCounts rows) {
    rowCounts.merge(table, rows, RowCounts::plus);
    publishing.committed(table);
    failure = null;
  }

  public synchronized void committed(long changes, Duration took) {
    commits =
        new CommitStats(
            commits.count + 1, commits.changes + changes, commits.time.plus(took), took);
  }

  public synchronized void caughtUpTo(Instant time) {
    currentAsOf = currentAsOf == null || time.isAfter(currentAsOf) ? time : currentAsOf;
    failure = null;
  }

  public synchronized void setFailure(@Nullable String reason) {
    failure = reason;
  }

  public synchronized void setNextSync(@Nullable Instant sync) {
    nextSync = sync;
  }
}

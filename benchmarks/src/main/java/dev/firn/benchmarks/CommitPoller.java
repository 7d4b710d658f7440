package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;

import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.catalog.table.CommittedPosition;
import java.io.IOException;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import org.apache.iceberg.Table;
import org.postgresql.replication.LogSequenceNumber;

/** Polls the catalog as a reader would, and notes when it first shows each source position. */
final class CommitPoller implements AutoCloseable {
  private static final long POLL_MILLISECONDS = 20;
  private static final long PATIENCE_NANOS = MINUTES.toNanos(2);

  private final NavigableMap<Long, Long> nanosByPosition = new ConcurrentSkipListMap<>();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private final RunningService writer;
  private final Future<?> polling;

  CommitPoller(Table table, RunningService writer) {
    this.writer = writer;
    this.polling =
        timer.scheduleWithFixedDelay(() -> poll(table), 0, POLL_MILLISECONDS, MILLISECONDS);
  }

  /** Waits until the table is past a position. */
  void await(long position) throws IOException, InterruptedException {
    long start = System.nanoTime();
    while (nanosByPosition.higherKey(position) == null) {
      writer.requireAlive();
      if (polling.isDone()) {
        try {
          polling.get();
        } catch (ExecutionException e) {
          throw new IOException("Cannot read the lake: " + e.getCause(), e);
        }
      }
      if (System.nanoTime() - start > PATIENCE_NANOS) {
        throw writer.failure("did not commit a change");
      }
      Thread.sleep(POLL_MILLISECONDS);
    }
  }

  /** The {@link System#nanoTime} at which the table was first seen past a position. */
  long firstPast(long position) {
    return requireNonNull(nanosByPosition.higherEntry(position)).getValue();
  }

  @Override
  public void close() {
    timer.shutdownNow();
  }

  private void poll(Table table) {
    table.refresh();
    String position =
        requireNonNull(table.currentSnapshot().summary().get(CommittedPosition.POSITION));
    nanosByPosition.putIfAbsent(LogSequenceNumber.valueOf(position).asLong(), System.nanoTime());
  }
}

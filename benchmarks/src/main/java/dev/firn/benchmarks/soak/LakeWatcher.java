package dev.firn.benchmarks.soak;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.catalog.Lake;
import dev.firn.catalog.table.CommittedPosition;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalLong;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import org.apache.iceberg.Table;
import org.postgresql.replication.LogSequenceNumber;

/** Polls tables as a reader would, and notes when each first shows each source position. */
public final class LakeWatcher implements AutoCloseable {
  /** A lag is overstated by up to this, and a shorter pause would take CPU from the service. */
  private static final Duration PAUSE = Duration.ofMillis(500);

  private record Watched(Table table, NavigableMap<Long, Long> nanosByPosition) {}

  private final Map<String, Watched> tables = new HashMap<>();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private final Future<?> polling;

  public LakeWatcher(Lake lake, List<String> names) {
    for (String name : names) {
      tables.put(name, new Watched(RowChecksums.table(lake, name), new ConcurrentSkipListMap<>()));
    }
    this.polling =
        timer.scheduleWithFixedDelay(
            () -> tables.values().forEach(LakeWatcher::poll), 0, PAUSE.toMillis(), MILLISECONDS);
  }

  /** The {@link System#nanoTime} at which a write was first seen in the lake, if it was. */
  public OptionalLong arrival(Application.Transaction write) {
    Map.Entry<Long, Long> first =
        requireNonNull(tables.get(write.table())).nanosByPosition.higherEntry(write.position());
    return first == null ? OptionalLong.empty() : OptionalLong.of(first.getValue());
  }

  /** Throws what has ended the polling, if something has. */
  public void requireAlive() throws InterruptedException {
    if (polling.isDone()) {
      try {
        polling.get();
      } catch (ExecutionException e) {
        throw new IllegalStateException("Cannot read the lake: " + e.getCause(), e);
      }
    }
  }

  @Override
  public void close() {
    timer.shutdownNow();
  }

  private static void poll(Watched watched) {
    watched.table.refresh();
    String position =
        requireNonNull(watched.table.currentSnapshot().summary().get(CommittedPosition.POSITION));
    watched.nanosByPosition.putIfAbsent(
        LogSequenceNumber.valueOf(position).asLong(), System.nanoTime());
  }
}

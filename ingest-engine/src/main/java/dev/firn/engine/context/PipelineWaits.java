package dev.firn.engine.context;

import dev.firn.source.SourceMonitor;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.time.InstantSource;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What the pipeline, or one of its tables, is waiting for. Thread-safe. */
public final class PipelineWaits {
  /**
   * One wait.
   *
   * @param table empty if the whole pipeline waits
   * @param reason whole sentences, with what a person can do
   * @param forOwnWork whether it waits only for Firn's own work on it, which needs nobody
   */
  public record Wait(Optional<TableName> table, String reason, Instant since, boolean forOwnWork) {}

  /** Keyed by the table for {@link #set}, and by the handle for {@link #begin}. */
  private final Map<Object, Wait> waits = new LinkedHashMap<>();

  private final InstantSource clock;

  PipelineWaits(InstantSource clock) {
    this.clock = clock;
  }

  /** The longest first. */
  public synchronized List<Wait> all() {
    return List.copyOf(waits.values());
  }

  /** Says that a table waits, until {@link #clear}. Saying so again keeps the start. */
  public synchronized void set(TableName table, String reason) {
    put(table, reason, false);
  }

  /** The same for a table that is out of the stream while Firn works on it. */
  public synchronized void setWorking(TableName table, String doing) {
    put(table, doing, true);
  }

  public synchronized void clear(TableName table) {
    waits.remove(table);
  }

  /** Says that the whole pipeline waits, until the result is closed. */
  public SourceMonitor.Wait begin(String reason) {
    return begin(Optional.empty(), reason);
  }

  synchronized SourceMonitor.Wait begin(Optional<TableName> table, String reason) {
    Handle handle = new Handle();
    waits.put(handle, new Wait(table, reason, clock.instant(), false));
    return handle;
  }

  synchronized void clearAll() {
    waits.clear();
  }

  private void put(TableName table, String reason, boolean forOwnWork) {
    Wait before = waits.get(table);
    Instant since = before == null ? clock.instant() : before.since;
    waits.put(table, new Wait(Optional.of(table), reason, since, forOwnWork));
  }

  private final class Handle implements SourceMonitor.Wait {
    @Override
    public void explain(String reason) {
      synchronized (PipelineWaits.this) {
        waits.computeIfPresent(
            this, (key, wait) -> new Wait(wait.table, reason, wait.since, false));
      }
    }

    @Override
    public void close() {
      synchronized (PipelineWaits.this) {
        waits.remove(this);
      }
    }
  }
}

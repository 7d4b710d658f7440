package dev.firn.events.internal.stream;

import dev.firn.events.format.ChangeEvent;
import dev.firn.events.schema.EventRowBatcher;
import dev.firn.source.TableSubscription;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The bad events that second readers have found. Only the pipeline's own stream has the dead-letter
 * table, and no table may commit past a bad event before that table has it. So a pass that finds
 * new ones only collects them, and is made again once they have been recorded.
 */
public final class DeadLetterBacklog {
  private static final long MAX_BYTES = 32 << 20;

  /** The memory that a dead letter takes besides its record's bytes. */
  private static final int OVERHEAD_BYTES = 512;

  private record Letter(ChangeEvent row, int bytes) {}

  /** By their locations, as is {@link #recorded}. */
  private final Map<String, Letter> unrecorded = new LinkedHashMap<>();

  private final Set<String> recorded = new HashSet<>();
  private long bytes;

  public boolean isEmpty() {
    return unrecorded.isEmpty();
  }

  /** Has the dead-letter table take all, and commit. */
  public void record(Consumer<Consumer<TableSubscription>> commit) {
    commit.accept(
        table -> {
          try (EventRowBatcher rows = new EventRowBatcher(table.projection(), table.receiver())) {
            unrecorded.values().forEach(letter -> rows.write(letter.row, letter.bytes));
            rows.flush();
          }
        });
    recorded.addAll(unrecorded.keySet());
    unrecorded.clear();
  }

  /** An empty one for a second reader, which knows what has been recorded. */
  DeadLetterBacklog lend() {
    DeadLetterBacklog lent = new DeadLetterBacklog();
    lent.recorded.addAll(recorded);
    return lent;
  }

  /** Takes what a second reader has found, and returns whether any of that is news. */
  boolean addAll(DeadLetterBacklog lent) {
    int before = unrecorded.size();
    unrecorded.putAll(lent.unrecorded);
    return unrecorded.size() > before;
  }

  /** Returns false if it has been recorded already. */
  boolean add(String location, ChangeEvent row, int size) {
    if (recorded.contains(location)) {
      return false;
    }
    unrecorded.put(location, new Letter(row, size));
    bytes += size + OVERHEAD_BYTES;
    return true;
  }

  boolean isFull() {
    return bytes >= MAX_BYTES;
  }
}

package dev.firn.engine.internal.events;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Daemons;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs a feed on a thread of its own, so that parsing overlaps merging, within a bound in bytes.
 */
final class ReadAhead implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(50);
  private static final Duration CLOSE_PATIENCE = Duration.ofSeconds(2);

  /**
   * Small enough for the events to die young. With more, collecting them costs more than waiting.
   */
  private static final int CAPACITY = 4 << 20;

  /** What an item costs besides its record's bytes. */
  private static final int OVERHEAD = 512;

  /**
   * Items in order.
   *
   * @param failure what ended the feed after them
   */
  private record Chunk(List<Item> items, int bytes, boolean last, @Nullable Throwable failure) {}

  private final BlockingQueue<Chunk> chunks = new LinkedBlockingQueue<>();
  private final Semaphore room = new Semaphore(CAPACITY);
  private final Thread thread;
  private volatile boolean closed;
  private Chunk chunk = new Chunk(List.of(), 0, false, null);
  private int next;

  ReadAhead(Supplier<Feed> feeds) {
    thread = Daemons.thread("firn-events", () -> fill(feeds));
    thread.start();
  }

  /** The next item, or null if none comes in time or the feed {@link #hasEnded}. */
  @Nullable Item take(Duration wait) {
    if (next == chunk.items.size() && !chunk.last) {
      try {
        Chunk fresh = chunks.poll(wait.toNanos(), TimeUnit.NANOSECONDS);
        if (fresh != null) {
          room.release(chunk.bytes);
          chunk = fresh;
          next = 0;
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new FirnException.OutsideFailure(
            "Reading the events was interrupted. Nothing is lost.", e);
      }
    }
    return next < chunk.items.size() ? chunk.items.get(next++) : null;
  }

  boolean hasEnded() {
    return chunk.last && next == chunk.items.size();
  }

  /** Why the feed has ended, unless it reached its bound. */
  Optional<Throwable> failure() {
    return Optional.ofNullable(chunk.failure);
  }

  /** A thread that waits for a server ends by itself when that wait does. */
  @Override
  public void close() {
    closed = true;
    room.release(CAPACITY);
    try {
      thread.join(CLOSE_PATIENCE.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void fill(Supplier<Feed> feeds) {
    List<Item> items = new ArrayList<>();
    try (Feed feed = feeds.get()) {
      boolean more = true;
      while (more && !closed) {
        more = feed.poll(POLL, items);
        if (!items.isEmpty() || !more) {
          long bytes = 0;
          for (Item item : items) {
            bytes += OVERHEAD + item.bytes();
          }
          // The chunk in use is released only when the next is taken, so two must always fit.
          int share = (int) Math.min(bytes, CAPACITY / 2);
          room.acquireUninterruptibly(share);
          chunks.add(new Chunk(items, share, !more, null));
          items = new ArrayList<>(items.size());
        }
      }
    } catch (RuntimeException | Error e) {
      chunks.add(new Chunk(items, 0, true, e));
    }
  }
}

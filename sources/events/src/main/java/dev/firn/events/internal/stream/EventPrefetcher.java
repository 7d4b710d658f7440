package dev.firn.events.internal.stream;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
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
 * Runs a reader on a thread of its own, so that parsing overlaps merging. It buffers a bounded
 * number of bytes.
 */
final class EventPrefetcher implements AutoCloseable {
  private static final Duration POLL_TIMEOUT = Duration.ofMillis(50);
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(2);

  /**
   * Small enough for the events to be collected in the young generation. With more, garbage
   * collection costs more than waiting does.
   */
  private static final int MAX_BUFFERED_BYTES = 4 << 20;

  /** The memory that a decoded record takes besides its bytes. */
  private static final int RECORD_OVERHEAD_BYTES = 512;

  /**
   * Records in order.
   *
   * @param failure what ended the reader after them
   */
  private record Chunk(
      List<DecodedRecord> items, int bytes, boolean last, @Nullable Throwable failure) {}

  private final BlockingQueue<Chunk> chunks = new LinkedBlockingQueue<>();
  private final Semaphore freeBytes = new Semaphore(MAX_BUFFERED_BYTES);
  private final Thread thread;
  private volatile boolean closed;
  private Chunk chunk = new Chunk(List.of(), 0, false, null);
  private int next;

  EventPrefetcher(Supplier<EventReader> feeds) {
    thread = DaemonThreads.newThread("firn-events", () -> fill(feeds));
    thread.start();
  }

  /** The next record, or null if none comes in time or the reader {@link #hasEnded}. */
  @Nullable DecodedRecord take(Duration wait) {
    if (next == chunk.items.size() && !chunk.last) {
      try {
        Chunk fresh = chunks.poll(wait.toNanos(), TimeUnit.NANOSECONDS);
        if (fresh != null) {
          freeBytes.release(chunk.bytes);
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

  /** Why the reader has ended, unless it reached its bound. */
  Optional<Throwable> failure() {
    return Optional.ofNullable(chunk.failure);
  }

  /** A thread that waits for a server ends by itself when that wait does. */
  @Override
  public void close() {
    closed = true;
    freeBytes.release(MAX_BUFFERED_BYTES);
    try {
      thread.join(CLOSE_TIMEOUT.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void fill(Supplier<EventReader> feeds) {
    List<DecodedRecord> items = new ArrayList<>();
    try (EventReader reader = feeds.get()) {
      boolean more = true;
      while (more && !closed) {
        more = reader.poll(POLL_TIMEOUT, items);
        if (!items.isEmpty() || !more) {
          long bytes = 0;
          for (DecodedRecord item : items) {
            bytes += RECORD_OVERHEAD_BYTES + item.bytes();
          }
          // The chunk in use is released only when the next is taken, so two must always fit.
          int share = (int) Math.min(bytes, MAX_BUFFERED_BYTES / 2);
          freeBytes.acquireUninterruptibly(share);
          chunks.add(new Chunk(items, share, !more, null));
          items = new ArrayList<>(items.size());
        }
      }
    } catch (RuntimeException | Error e) {
      chunks.add(new Chunk(items, 0, true, e));
    }
  }
}

package dev.firn.postgres.internal.slot;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * A queue of chunks of log messages, from the replication connection to the engine, bounded in
 * bytes. A chunk is counted before it enters Debezium's own queue, so one bound covers both queues,
 * and Debezium's polling thread, which also acknowledges, never waits.
 */
public final class ChunkQueue {
  /** What a chunk costs besides its content, which matters when transactions are tiny. */
  static final int CHUNK_OVERHEAD_BYTES = 96;

  static final long MAX_BYTES = Math.min(128L << 20, Runtime.getRuntime().maxMemory() / 16);

  private final Deque<ByteBuffer> chunks = new ArrayDeque<>();
  private long bytes;
  private int takenBytes;
  private volatile boolean discarding;
  private @Nullable Throwable failure;

  /** Counts a chunk that is about to be sent. */
  public synchronized void reserve(int length) {
    bytes += CHUNK_OVERHEAD_BYTES + length;
  }

  /** Holds the replication connection back until there is room for more. */
  public synchronized void awaitCapacity() throws InterruptedException {
    while (bytes >= MAX_BYTES && !discarding) {
      wait();
    }
  }

  public synchronized void put(ByteBuffer chunk) {
    if (!discarding) {
      chunks.add(chunk);
      notifyAll();
    }
  }

  /**
   * Returns the next chunk, or empty after the timeout. The chunk counts towards the bound until
   * the next call.
   */
  @SuppressWarnings("WaitNotInLoop") // returning early with nothing is allowed
  public synchronized Optional<ByteBuffer> take(Duration timeout) throws ExecutionException {
    bytes -= takenBytes;
    takenBytes = 0;
    notifyAll();
    if (chunks.isEmpty() && failure == null) {
      try {
        wait(Math.max(1, timeout.toMillis()));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new ExecutionException(e);
      }
    }
    ByteBuffer chunk = chunks.poll();
    if (chunk == null && failure != null) {
      throw new ExecutionException(failure);
    }
    takenBytes = chunk == null ? 0 : CHUNK_OVERHEAD_BYTES + chunk.remaining();
    return Optional.ofNullable(chunk);
  }

  /** Makes {@link #take} throw once the queued chunks have been taken. */
  public synchronized void fail(Throwable cause) {
    failure = failure == null ? cause : failure;
    notifyAll();
  }

  public synchronized void discard() {
    discarding = true;
    chunks.clear();
    notifyAll();
  }

  boolean isDiscarded() {
    return discarding;
  }
}

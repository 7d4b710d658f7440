package dev.firn.engine.internal.postgres.debezium;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * Chunks on their way from the replication connection to the engine. They are counted from before
 * they enter Debezium's own queue, so one bound in bytes covers both, and Debezium's polling
 * thread, which also acknowledges, never waits.
 */
final class ChunkQueue {
  /** What a chunk costs besides its content, which matters when transactions are tiny. */
  private static final int OVERHEAD = 96;

  private final long capacity;
  private final Deque<ByteBuffer> chunks = new ArrayDeque<>();
  private long bytes;
  private int inUse;
  private boolean discarding;
  private @Nullable Throwable failure;

  ChunkQueue(long capacity) {
    this.capacity = capacity;
  }

  /** Counts a chunk that is about to be sent. */
  synchronized void admit(int length) {
    bytes += OVERHEAD + length;
  }

  /** Holds the replication connection back until there is room for more. */
  synchronized void awaitRoom() throws InterruptedException {
    while (bytes >= capacity && !discarding) {
      wait();
    }
  }

  synchronized void put(ByteBuffer chunk) {
    if (!discarding) {
      chunks.add(chunk);
      notifyAll();
    }
  }

  /** The chunk counts until the next call. */
  @SuppressWarnings("WaitNotInLoop") // returning early with nothing is allowed
  synchronized Optional<ByteBuffer> take(Duration patience)
      throws ExecutionException, InterruptedException {
    bytes -= inUse;
    inUse = 0;
    notifyAll();
    if (chunks.isEmpty() && failure == null) {
      wait(Math.max(1, patience.toMillis()));
    }
    ByteBuffer chunk = chunks.poll();
    if (chunk == null && failure != null) {
      throw new ExecutionException(failure);
    }
    inUse = chunk == null ? 0 : OVERHEAD + chunk.remaining();
    return Optional.ofNullable(chunk);
  }

  /** Ends the queue after the chunks that it has. */
  synchronized void fail(Throwable cause) {
    failure = failure == null ? cause : failure;
    notifyAll();
  }

  synchronized void discard() {
    discarding = true;
    chunks.clear();
    notifyAll();
  }
}

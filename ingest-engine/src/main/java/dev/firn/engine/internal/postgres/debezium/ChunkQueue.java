package dev.firn.engine.internal.postgres.debezium;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** Chunks on their way from Debezium's thread to the engine's, bounded in bytes. */
final class ChunkQueue {
  /** What a chunk costs besides its content, which matters when transactions are tiny. */
  private static final int OVERHEAD = 96;

  private final long capacity;
  private final Deque<ByteBuffer> chunks = new ArrayDeque<>();
  private long bytes;
  private boolean discarding;
  private @Nullable Throwable failure;

  ChunkQueue(long capacity) {
    this.capacity = capacity;
  }

  synchronized void put(ByteBuffer chunk) throws InterruptedException {
    while (bytes >= capacity && !discarding) {
      wait();
    }
    if (!discarding) {
      chunks.add(chunk);
      bytes += OVERHEAD + chunk.remaining();
      notifyAll();
    }
  }

  @SuppressWarnings("WaitNotInLoop") // returning early with nothing is allowed
  synchronized Optional<ByteBuffer> take(Duration patience)
      throws ExecutionException, InterruptedException {
    if (chunks.isEmpty() && failure == null) {
      wait(Math.max(1, patience.toMillis()));
    }
    ByteBuffer chunk = chunks.poll();
    if (chunk == null && failure != null) {
      throw new ExecutionException(failure);
    }
    if (chunk != null) {
      bytes -= OVERHEAD + chunk.remaining();
      notifyAll();
    }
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

package dev.firn.postgres.internal.slot;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The latest chunks of one {@link SlotReader}, from which a stream can start again.
 *
 * <p>The server describes a table only once per connection. So of the chunks that it forgets, this
 * keeps each table's last Relation message, and the last keep-alive.
 */
final class ChunkHistory {
  /** No table has this oid. */
  private static final int KEEPALIVE_KEY = 0;

  private final Deque<ByteBuffer> chunks = new ArrayDeque<>();
  private final Map<Integer, ByteBuffer> kept = new LinkedHashMap<>();
  private long bytes;
  private long start;

  /** Takes the position at which the reader has started. */
  ChunkHistory(long start) {
    this.start = start;
  }

  void add(ByteBuffer chunk) {
    chunks.add(chunk.duplicate());
    bytes += ChunkQueue.CHUNK_OVERHEAD_BYTES + chunk.remaining();
  }

  /** Forgets the oldest chunks until the others fit. */
  void trimTo(long maxBytes) {
    while (bytes > maxBytes) {
      ByteBuffer chunk = chunks.remove();
      bytes -= ChunkQueue.CHUNK_OVERHEAD_BYTES + chunk.remaining();
      forget(chunk);
    }
  }

  /** Whether it has all that the reader has delivered of the transactions after a position. */
  boolean reaches(long position) {
    return position >= start;
  }

  /** The chunks in their order. They may begin inside a transaction. */
  Deque<ByteBuffer> replay() {
    Deque<ByteBuffer> all = new ArrayDeque<>();
    kept.values().forEach(chunk -> all.add(chunk.duplicate()));
    chunks.forEach(chunk -> all.add(chunk.duplicate()));
    return all;
  }

  private void forget(ByteBuffer chunk) {
    for (int at = chunk.position(); at < chunk.limit(); ) {
      int message = at + Integer.BYTES;
      int next = message + chunk.getInt(at);
      switch (chunk.get(message)) {
        case 'B' -> start = Math.max(start, chunk.getLong(message + 1) + 1);
        case 'R' -> kept.put(chunk.getInt(message + 1), copy(chunk, at, next));
        case SlotReader.KEEPALIVE -> kept.put(KEEPALIVE_KEY, copy(chunk, at, next));
        default -> {}
      }
      at = next;
    }
  }

  private static ByteBuffer copy(ByteBuffer chunk, int from, int to) {
    return ByteBuffer.allocate(to - from).put(0, chunk, from, to - from);
  }
}

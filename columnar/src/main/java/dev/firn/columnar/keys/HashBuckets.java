package dev.firn.columnar.keys;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.SpillFile;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Entries of a 128-bit hash and a tag, divided by one byte of the hash and kept on local disk. Only
 * the last chunk of each bucket is in memory. Each chunk starts with the place of the one before
 * it. Not thread-safe.
 */
final class HashBuckets implements AutoCloseable {
  static final int ENTRY_BYTES = 3 * Long.BYTES;
  private static final int MAX_BUCKETS = 256;
  private static final int CHUNK_BYTES = Long.BYTES + 2048 * ENTRY_BYTES;
  private static final long NO_CHUNK = -1;

  /** Takes an entry, and says whether it wants the next. */
  @FunctionalInterface
  interface Visitor {
    boolean visit(long high, long low, long tag) throws IOException;
  }

  private final Path folder;
  private final int level;
  private final ByteBuffer[] lastChunks;
  private final long[] sizes;
  private @Nullable SpillFile file;
  private long fileBytes;

  /**
   * @param level which byte of the hash picks the bucket
   * @param wanted about how many buckets
   */
  HashBuckets(Path folder, int level, long wanted) {
    this.folder = folder;
    this.level = level;
    int count = Integer.highestOneBit((int) Math.min(MAX_BUCKETS, Math.max(1, 2 * wanted - 1)));
    this.sizes = new long[count];
    this.lastChunks = new ByteBuffer[count];
    Arrays.setAll(lastChunks, unused -> ByteBuffer.allocate(CHUNK_BYTES).putLong(NO_CHUNK));
  }

  int count() {
    return sizes.length;
  }

  int level() {
    return level;
  }

  long size(int bucket) {
    return sizes[bucket];
  }

  void add(long high, long low, long tag) throws IOException {
    int bucket = (int) (high >>> (Byte.SIZE * level)) & (sizes.length - 1);
    ByteBuffer chunk = lastChunks[bucket];
    if (!chunk.hasRemaining()) {
      long start = write(chunk.duplicate().flip());
      chunk.clear().putLong(start);
    }
    chunk.putLong(high).putLong(low).putLong(tag);
    sizes[bucket]++;
  }

  /** Returns false if the visitor stopped early. */
  boolean forEach(int bucket, Visitor visitor) throws IOException {
    ByteBuffer stored = ByteBuffer.allocate(CHUNK_BYTES);
    ByteBuffer chunk = lastChunks[bucket].duplicate().flip();
    while (true) {
      long previous = chunk.getLong();
      while (chunk.hasRemaining()) {
        if (!visitor.visit(chunk.getLong(), chunk.getLong(), chunk.getLong())) {
          return false;
        }
      }
      if (previous == NO_CHUNK) {
        return true;
      }
      requireNonNull(file).readFully(stored.clear(), previous);
      chunk = stored.flip();
    }
  }

  @Override
  public void close() {
    if (file != null) {
      file.close();
    }
  }

  private long write(ByteBuffer chunk) throws IOException {
    if (file == null) {
      file = new SpillFile(folder);
    }
    long start = fileBytes;
    file.writeFully(chunk, start);
    fileBytes += CHUNK_BYTES;
    return start;
  }
}

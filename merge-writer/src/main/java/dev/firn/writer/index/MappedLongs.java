package dev.firn.writer.index;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * A file of longs, mapped into memory. Each block has a checksum that is tested when the block is
 * first touched. That finds damage and writes lost in a power cut, and it costs neither an fsync
 * nor a read of the whole file.
 */
final class MappedLongs implements Closeable {
  private static final int BLOCK_SHIFT = 13;
  private static final int BLOCK_BYTES = Long.BYTES << BLOCK_SHIFT;
  private static final int SEGMENT_SHIFT = 27;
  private static final long SEGMENT_MASK = (1L << SEGMENT_SHIFT) - 1;

  private static final byte UNCHECKED = 0;
  private static final byte CHECKED = 1;
  private static final byte CHANGED = 2;

  private final Path path;
  private final FileChannel channel;
  private ByteBuffer[] segments = new ByteBuffer[0];
  private int[] checksums;
  private byte[] states;

  /** Opens a file that has the given checksums, or with none starts an empty one. */
  MappedLongs(Path path, int[] checksums) throws IOException {
    this.path = path;
    this.checksums = checksums;
    this.states = new byte[checksums.length];
    this.channel =
        FileChannel.open(
            path, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
    if (checksums.length == 0) {
      channel.truncate(0);
    }
    // Mapping lengthens a file that was cut short, and the checksums then give it away.
    map();
  }

  long get(long index) {
    int block = (int) (index >>> BLOCK_SHIFT);
    if (states[block] == UNCHECKED) {
      check(block);
    }
    return segments[(int) (index >>> SEGMENT_SHIFT)].getLong((int) (index & SEGMENT_MASK) << 3);
  }

  void set(long index, long value) {
    int block = (int) (index >>> BLOCK_SHIFT);
    if (states[block] == UNCHECKED) {
      check(block);
    }
    states[block] = CHANGED;
    segments[(int) (index >>> SEGMENT_SHIFT)].putLong((int) (index & SEGMENT_MASK) << 3, value);
  }

  long length() {
    return (long) states.length << BLOCK_SHIFT;
  }

  /** Lengthens the file with zeros. They are written, so a full disk fails here and cleanly. */
  void grow(long length) throws IOException {
    int from = states.length;
    int blocks = Math.toIntExact((length + (1 << BLOCK_SHIFT) - 1) >>> BLOCK_SHIFT);
    ByteBuffer zeros = ByteBuffer.allocate(BLOCK_BYTES);
    for (long block = from; block < blocks; block++) {
      zeros.clear();
      while (zeros.hasRemaining()) {
        channel.write(zeros, block * BLOCK_BYTES + zeros.position());
      }
    }
    checksums = Arrays.copyOf(checksums, blocks);
    states = Arrays.copyOf(states, blocks);
    Arrays.fill(states, from, blocks, CHANGED);
    map();
  }

  int[] checksums() {
    for (int block = 0; block < states.length; block++) {
      if (states[block] == CHANGED) {
        checksums[block] = checksum(block);
        states[block] = CHECKED;
      }
    }
    return checksums.clone();
  }

  /** Truncation gives the pages back now; the mapping itself lasts until it is collected. */
  void delete() throws IOException {
    segments = new ByteBuffer[0];
    try (channel) {
      channel.truncate(0);
    }
    Files.deleteIfExists(path);
  }

  @Override
  public void close() throws IOException {
    segments = new ByteBuffer[0];
    channel.close();
  }

  private void map() throws IOException {
    long length = length();
    int whole = Math.max(0, segments.length - 1);
    segments = Arrays.copyOf(segments, (int) ((length + SEGMENT_MASK) >>> SEGMENT_SHIFT));
    for (int segment = whole; segment < segments.length; segment++) {
      long first = (long) segment << SEGMENT_SHIFT;
      long count = Math.min(SEGMENT_MASK + 1, length - first);
      segments[segment] =
          channel
              .map(FileChannel.MapMode.READ_WRITE, first * Long.BYTES, count * Long.BYTES)
              .order(ByteOrder.LITTLE_ENDIAN);
    }
  }

  private void check(int block) {
    if (checksum(block) != checksums[block]) {
      throw new KeyIndex.DamagedException(path);
    }
    states[block] = CHECKED;
  }

  private int checksum(int block) {
    long first = (long) block << BLOCK_SHIFT;
    CRC32C crc = new CRC32C();
    crc.update(
        segments[(int) (first >>> SEGMENT_SHIFT)].slice(
            (int) (first & SEGMENT_MASK) << 3, BLOCK_BYTES));
    return (int) crc.getValue();
  }
}

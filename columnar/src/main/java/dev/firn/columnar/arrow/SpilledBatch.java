package dev.firn.columnar.arrow;

import com.github.luben.zstd.Zstd;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;

/**
 * A small batch in a {@link SpillFile}, which is written and read in one call each. Several threads
 * may read from one file at once.
 *
 * @param storedBytes less than {@code bytes} if it is compressed
 */
public record SpilledBatch(SpillFile file, long start, int storedBytes, int bytes) {
  private static final int ZSTD_LEVEL = 1;

  /** Writes sealed vectors at a position. */
  public static SpilledBatch write(
      SpillFile file, long start, List<FieldVector> vectors, boolean compress) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    SpillFile.write(vectors, Channels.newChannel(out));
    byte[] plain = out.toByteArray();
    byte[] compressed = compress ? Zstd.compress(plain, ZSTD_LEVEL) : plain;
    byte[] stored = compressed.length < plain.length ? compressed : plain;
    file.writeFully(ByteBuffer.wrap(stored), start);
    return new SpilledBatch(file, start, stored.length, plain.length);
  }

  /** Replaces the vectors' content with this batch. */
  public void readInto(List<FieldVector> vectors, BufferAllocator allocator) throws IOException {
    byte[] stored = new byte[storedBytes];
    file.readFully(ByteBuffer.wrap(stored), start);
    byte[] plain = storedBytes < bytes ? Zstd.decompress(stored, bytes) : stored;
    SpillFile.read(Channels.newChannel(new ByteArrayInputStream(plain)), vectors, allocator);
  }
}

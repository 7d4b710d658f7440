package dev.firn.catalog.storage;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.SeekableInputStream;

/**
 * Reads parts of one file. Ask for as many at once as are known: an object store then joins near
 * ones and fetches the rest side by side. Not thread-safe.
 */
public interface RangeReader extends AutoCloseable {
  static RangeReader open(InputFile file) {
    SeekableInputStream stream = file.newStream();
    return stream instanceof RemoteInputStream remote
        ? remote.ranges()
        : new SeekingRangeReader(stream);
  }

  /**
   * Returns a heap buffer for each range, in the same order. Their bytes may be shared with a
   * cache, and must not be changed.
   */
  List<ByteBuffer> read(List<ByteRange> ranges);

  @Override
  void close();
}

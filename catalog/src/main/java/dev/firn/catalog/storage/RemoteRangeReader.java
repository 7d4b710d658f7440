package dev.firn.catalog.storage;

import com.github.benmanes.caffeine.cache.Cache;
import dev.firn.catalog.concurrent.Overlap;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads ranges of a file in an object store, with near ones joined and all requests side by side.
 *
 * <p>The file's tail is read at once and kept, as it has the footer, often the page indexes, or the
 * whole of a small file. Other small ranges are cached too, since the next commit is likely to ask
 * for the same indexes and dictionaries. A file never changes, so no entry goes stale.
 */
final class RemoteRangeReader implements RangeReader {
  /** A new file up to this size is cached whole as it is written. */
  static final int MAX_WRITTEN_BYTES = 512 << 10;

  static final int TAIL_BYTES = 32 << 10;
  static final int SMALL_FILE_BYTES = 128 << 10;

  /**
   * The most unwanted bytes that are read to spare a request. Ranges at random places then cost at
   * most about one request for every 45 KB of the file, however many they are.
   */
  static final int MAX_GAP_BYTES = 16 << 10;

  /** A larger range is neither joined to others nor cached. */
  static final int MAX_SMALL_RANGE_BYTES = 1 << 20;

  static final int MAX_REQUEST_BYTES = 8 << 20;

  /** Reads a range of the file with one request. Several threads call it at once. */
  interface Store {
    void read(long position, byte[] target, int offset, int length);
  }

  /** A range that is not cached, and the array that is to hold it. */
  @SuppressWarnings("ArrayRecordComponent") // never compared
  private record Missing(ByteRange range, byte[] target) {}

  /** A request, with the memory that it takes beside its targets. */
  private record Request(long extraBytes, Runnable send) {}

  private final String location;
  private final long fileBytes;
  private final Store store;
  private final Cache<String, byte[]> cache;
  private byte @Nullable [] tail;

  /**
   * @param cache has a file's tail under its location alone
   */
  RemoteRangeReader(String location, long fileBytes, Store store, Cache<String, byte[]> cache) {
    this.location = location;
    this.fileBytes = fileBytes;
    this.store = store;
    this.cache = cache;
    this.tail = cache.getIfPresent(location);
  }

  long fileBytes() {
    return fileBytes;
  }

  @Override
  public List<ByteBuffer> read(List<ByteRange> ranges) {
    List<ByteBuffer> buffers = new ArrayList<>();
    List<Missing> small = new ArrayList<>();
    List<Request> requests = new ArrayList<>();
    for (ByteRange range : ranges) {
      ByteBuffer buffer = fromTailOrCache(range);
      if (buffer == null) {
        byte[] target = new byte[range.length()];
        buffer = ByteBuffer.wrap(target);
        if (range.length() > MAX_SMALL_RANGE_BYTES) {
          split(range, target, requests);
        } else {
          small.add(new Missing(range, target));
        }
      }
      buffers.add(buffer);
    }
    join(small, requests);
    Overlap.forEach(requests, Request::extraBytes, request -> request.send.run());
    return buffers;
  }

  @Override
  public void close() {}

  private @Nullable ByteBuffer fromTailOrCache(ByteRange range) {
    int tailBytes = fileBytes <= SMALL_FILE_BYTES ? (int) fileBytes : TAIL_BYTES;
    if (tail == null && range.offset() >= fileBytes - tailBytes) {
      byte[] bytes = new byte[tailBytes];
      store.read(fileBytes - tailBytes, bytes, 0, tailBytes);
      cache.put(location, bytes);
      tail = bytes;
    }
    if (tail != null && range.offset() >= fileBytes - tail.length) {
      int start = (int) (range.offset() - (fileBytes - tail.length));
      return ByteBuffer.wrap(tail, start, range.length()).slice();
    }
    byte[] cached = cache.getIfPresent(cacheKey(range));
    return cached == null ? null : ByteBuffer.wrap(cached);
  }

  private void split(ByteRange range, byte[] target, List<Request> requests) {
    for (long at = 0; at < target.length; at += MAX_REQUEST_BYTES) {
      int start = (int) at;
      int length = Math.min(MAX_REQUEST_BYTES, target.length - start);
      requests.add(new Request(0, () -> store.read(range.offset() + start, target, start, length)));
    }
  }

  private void join(List<Missing> ranges, List<Request> requests) {
    ranges.sort(Comparator.comparingLong(missing -> missing.range.offset()));
    int from = 0;
    while (from < ranges.size()) {
      long start = ranges.get(from).range.offset();
      long end = start;
      int to = from;
      while (to < ranges.size()
          && ranges.get(to).range.offset() - end <= MAX_GAP_BYTES
          && ranges.get(to).range.end() - start <= MAX_REQUEST_BYTES) {
        end = Math.max(end, ranges.get(to++).range.end());
      }
      ByteRange whole = ByteRange.between(start, end);
      List<Missing> parts = ranges.subList(from, to);
      requests.add(new Request(whole.length(), () -> fetch(whole, parts)));
      from = to;
    }
  }

  /** The parts are copied out, so that the gaps between them do not stay in memory. */
  private void fetch(ByteRange whole, List<Missing> parts) {
    byte[] bytes = new byte[whole.length()];
    store.read(whole.offset(), bytes, 0, bytes.length);
    for (Missing part : parts) {
      int start = (int) (part.range.offset() - whole.offset());
      System.arraycopy(bytes, start, part.target, 0, part.target.length);
      cache.put(cacheKey(part.range), part.target);
    }
  }

  private String cacheKey(ByteRange range) {
    return location + "#" + range.offset() + "+" + range.length();
  }
}

package dev.firn.writer.internal.recordindex;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.storage.ByteRange;
import dev.firn.catalog.storage.RangeReader;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.UncommittedFiles;
import it.unimi.dsi.fastutil.ints.Int2ObjectMap;
import it.unimi.dsi.fastutil.ints.Int2ObjectOpenHashMap;
import it.unimi.dsi.fastutil.longs.Long2IntOpenHashMap;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads one file of the {@link RecordIndex}. After any failure to read it, it is <i>lost</i>, and
 * no longer used. A merge may read it on another thread than the writer's.
 */
public final class IndexFile {
  private static final Logger LOG = LoggerFactory.getLogger(IndexFile.class);

  /** 2 MB, which is too large a range to displace anything from the cache. */
  private static final int BLOCKS_PER_READ = 256;

  /** A large commit searches the whole file several times, mostly from the cache. */
  private static final long MAX_PASSES = 8;

  /** A key's share of a search's hash table and arrays. */
  private static final long SEARCH_BYTES_PER_KEY = 40;

  private final IndexFileRef ref;
  private final String location;
  private final Supplier<FileIO> io;
  private volatile @Nullable IndexFooter footer;
  private volatile boolean lost;
  private long blocksSearched;

  IndexFile(IndexFileRef ref, String location, Supplier<FileIO> io) {
    this.ref = ref;
    this.location = location;
    this.io = io;
  }

  public IndexFileRef ref() {
    return ref;
  }

  public boolean isLost() {
    return lost;
  }

  /** The ids of the data files that it covers, by their number. */
  public List<UUID> dataFiles() {
    return footer().dataFiles();
  }

  /** Reads the footer, unless that has been tried. */
  void open() {
    if (footer == null && !lost) {
      ByteRange range = new ByteRange(ref.footerOffset(), ref.footerBytes());
      read(List.of(range))
          .map(buffers -> buffers.get(0))
          .filter(bytes -> isIntact(bytes, ref.checksum()))
          .ifPresent(bytes -> footer = IndexFooter.parse(bytes));
    }
  }

  boolean isUsableFor(UUID keyType) {
    return !lost && footer().keyType().equals(keyType);
  }

  /**
   * Whether searches have cost more than reading the keys of all its data files would. The writer
   * then does that instead. It fills the key index, after which lookups cost no request.
   */
  boolean hasCostEnough() {
    return blocksSearched > MAX_PASSES * footer().blocks() + dataFiles().size();
  }

  /** About how much memory a {@link #search} for so many keys holds. */
  static long bytesToSearch(int keys) {
    return SEARCH_BYTES_PER_KEY * keys
        + (long) Math.min(keys, BLOCKS_PER_READ) * IndexEntries.PER_BLOCK * Long.BYTES;
  }

  /**
   * For the number of each data file that may hold any of some keys, the positions of those keys in
   * {@code wanted}. Empty if this file is lost.
   */
  Optional<Int2ObjectMap<RoaringBitmap>> search(KeyList keys, int[] wanted) {
    // Keys with the same hash form a chain.
    Long2IntOpenHashMap lastWithHash = new Long2IntOpenHashMap(wanted.length);
    lastWithHash.defaultReturnValue(-1);
    int[] earlier = new int[wanted.length];
    BitSet needed = new BitSet();
    for (int i = 0; i < wanted.length; i++) {
      long hash = IndexEntries.hashOf(keys, wanted[i]);
      earlier[i] = lastWithHash.put(hash, i);
      needed.set(
          Math.max(0, footer().blocksUpTo(hash - 1) - 1),
          footer().blocksUpTo(hash + IndexEntries.MAX_FILE_NUMBER));
    }
    int[] blocks = needed.stream().toArray();
    blocksSearched += blocks.length;
    Int2ObjectMap<RoaringBitmap> found = new Int2ObjectOpenHashMap<>();
    for (int from = 0; from < blocks.length; from += BLOCKS_PER_READ) {
      int[] some =
          Arrays.copyOfRange(blocks, from, Math.min(blocks.length, from + BLOCKS_PER_READ));
      List<ByteBuffer> contents =
          read(IntStream.of(some).mapToObj(block -> range(block, block + 1)).toList()).orElse(null);
      for (int i = 0; i < some.length; i++) {
        if (contents == null || !isIntact(contents.get(i), footer().checksums().getInt(some[i]))) {
          return Optional.empty();
        }
        LongBuffer entries = contents.get(i).slice().asLongBuffer();
        while (entries.hasRemaining()) {
          long entry = entries.get();
          for (int at = lastWithHash.get(IndexEntries.hashIn(entry)); at >= 0; at = earlier[at]) {
            found.computeIfAbsent(IndexEntries.fileIn(entry), file -> new RoaringBitmap()).add(at);
          }
        }
      }
    }
    return Optional.of(found);
  }

  /**
   * All entries, with other file numbers.
   *
   * @param newNumbers by old number, ascending, but for -1 where a file is to be left out
   */
  SortedEntries entries(int[] newNumbers) {
    return new SortedEntries() {
      private LongBuffer chunk = LongBuffer.allocate(0);
      private int nextBlock;

      @Override
      public long next() {
        while (chunk.hasRemaining() || nextBlock < footer().blocks()) {
          if (!chunk.hasRemaining()) {
            int end = Math.min(footer().blocks(), nextBlock + BLOCKS_PER_READ);
            chunk = readBlocks(nextBlock, end);
            nextBlock = end;
          }
          long entry = chunk.get();
          int number = newNumbers[IndexEntries.fileIn(entry)];
          if (number >= 0) {
            return IndexEntries.hashIn(entry) + number;
          }
        }
        return END;
      }
    };
  }

  private LongBuffer readBlocks(int from, int to) {
    ByteRange whole = range(from, to);
    ByteBuffer bytes = read(List.of(whole)).map(buffers -> buffers.get(0).slice()).orElse(null);
    for (int block = from; block < to; block++) {
      ByteRange part = range(block, block + 1);
      if (bytes == null
          || !isIntact(
              bytes.slice((int) (part.offset() - whole.offset()), part.length()),
              footer().checksums().getInt(block))) {
        throw new UncheckedIOException(new IOException(location + " cannot be read"));
      }
    }
    return requireNonNull(bytes).asLongBuffer();
  }

  private ByteRange range(int fromBlock, int toBlock) {
    long blockBytes = (long) IndexEntries.PER_BLOCK * Long.BYTES;
    return ByteRange.between(
        fromBlock * blockBytes, Math.min(ref.footerOffset(), toBlock * blockBytes));
  }

  private Optional<List<ByteBuffer>> read(List<ByteRange> ranges) {
    long length = ref.footerOffset() + ref.footerBytes();
    try (RangeReader reader = RangeReader.open(io.get().newInputFile(location, length))) {
      return Optional.of(reader.read(ranges));
    } catch (NotFoundException e) {
      // Another engine takes it for an orphan, and another pipeline may have merged it.
      lost = true;
    } catch (UncheckedIOException e) {
      LOG.warn("Could not read {}: {}. Firn does without it.", location, Failures.describe(e));
      lost = true;
    }
    return Optional.empty();
  }

  /** A damaged file is deleted, or maintenance in a later run would see only its sound footer. */
  private boolean isIntact(ByteBuffer bytes, int checksum) {
    if (IndexEntries.checksum(bytes) == checksum) {
      return true;
    }
    LOG.warn("{} is damaged. Firn does without it, and maintenance replaces it.", location);
    lost = true;
    UncommittedFiles.delete(io.get(), location);
    return false;
  }

  private IndexFooter footer() {
    return requireNonNull(footer);
  }
}

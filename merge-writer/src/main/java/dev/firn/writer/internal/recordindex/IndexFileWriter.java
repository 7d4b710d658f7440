package dev.firn.writer.internal.recordindex;

import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.MergeContext;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import it.unimi.dsi.fastutil.longs.LongHeapIndirectPriorityQueue;
import it.unimi.dsi.fastutil.longs.LongIterator;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.io.OutputFile;
import org.jspecify.annotations.Nullable;

/**
 * Makes one index file from data files and earlier index files. Entries that do not fit in memory
 * wait on local disk in sorted runs. Several threads may add data files at once.
 */
public final class IndexFileWriter implements AutoCloseable {
  /** 8 MB. */
  private static final int ENTRIES_PER_RUN = 1 << 20;

  private static final int RUN_BUFFER_BYTES = 64 << 10;

  private final MergeContext work;
  private final Path spillFolder;
  private final Runnable heartbeat;
  private final int entriesPerRun;
  private final List<UUID> dataFiles = new ArrayList<>();
  private final List<SortedEntries> sources = new ArrayList<>();
  private final LongArrayList unsorted = new LongArrayList();
  private @Nullable SpillFile spill;
  private long spilledBytes;
  private long rows;

  /**
   * @param heartbeat is called often, and may throw to end the work
   */
  public IndexFileWriter(MergeContext work, Path spillFolder, Runnable heartbeat) {
    this(work, spillFolder, heartbeat, ENTRIES_PER_RUN);
  }

  IndexFileWriter(MergeContext work, Path spillFolder, Runnable heartbeat, int entriesPerRun) {
    this.work = work;
    this.spillFolder = spillFolder;
    this.heartbeat = heartbeat;
    this.entriesPerRun = entriesPerRun;
  }

  /** Reads a file's keys. Those of deleted rows count too, so that no snapshot matters. */
  public void add(DataFile file) {
    int number = number(IndexEntries.idOf(file), file.recordCount());
    work.readKeys(file, keys -> add(keys, number));
  }

  /**
   * Takes over what an index file has of the data files that are left.
   *
   * @param liveFiles the rows of each, by id
   */
  public synchronized void add(IndexFile earlier, Map<UUID, Long> liveFiles) {
    int[] numbers = new int[earlier.dataFiles().size()];
    for (int old = 0; old < numbers.length; old++) {
      UUID id = earlier.dataFiles().get(old);
      Long count = liveFiles.get(id);
      numbers[old] = count == null ? -1 : number(id, count);
    }
    sources.add(earlier.entries(numbers));
  }

  /** The rows of the data files so far. */
  public synchronized long rows() {
    return rows;
  }

  public synchronized IndexFileRef write(String id, OutputFile target) {
    sortInMemory();
    LongIterator last = unsorted.iterator();
    sources.add(() -> last.hasNext() ? last.nextLong() : SortedEntries.END);
    IndexFooter footer =
        IndexFooter.withoutBlocks(IndexEntries.keyTypeOf(work.layout()), dataFiles);
    try (OutputStream out = target.create()) {
      long written = writeBlocks(out, footer);
      // A file that lacked an entry would hide a row.
      if (written != rows) {
        throw new IllegalStateException("Found " + written + " keys for " + rows + " rows");
      }
      ByteBuffer bytes = footer.toBytes();
      out.write(bytes.array(), bytes.arrayOffset(), bytes.limit());
      return new IndexFileRef(id, rows, bytes.limit(), IndexEntries.checksum(bytes));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public synchronized void close() {
    if (spill != null) {
      spill.close();
    }
  }

  private synchronized int number(UUID id, long fileRows) {
    if (dataFiles.size() > IndexEntries.MAX_FILE_NUMBER) {
      throw new IllegalStateException("Too many data files for one index file");
    }
    dataFiles.add(id);
    rows += fileRows;
    return dataFiles.size() - 1;
  }

  private synchronized void add(KeyList keys, int number) {
    heartbeat.run();
    for (int key = 0; key < keys.size(); key++) {
      if (unsorted.size() == entriesPerRun) {
        spillRun();
      }
      unsorted.add(IndexEntries.hashOf(keys, key) + number);
    }
  }

  private void sortInMemory() {
    Arrays.sort(unsorted.elements(), 0, unsorted.size());
  }

  private void spillRun() {
    sortInMemory();
    long start = spilledBytes;
    ByteBuffer bytes = ByteBuffer.allocate(RUN_BUFFER_BYTES);
    try {
      if (spill == null) {
        spill = new SpillFile(spillFolder);
      }
      for (int i = 0; i < unsorted.size(); i++) {
        bytes.putLong(unsorted.getLong(i));
        if (!bytes.hasRemaining() || i == unsorted.size() - 1) {
          spill.writeFully(bytes.flip(), spilledBytes);
          spilledBytes += bytes.limit();
          bytes.clear();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    unsorted.clear();
    sources.add(new SpilledRun(spill, start, spilledBytes));
  }

  /** Merges the sources, and returns the number of entries. */
  private long writeBlocks(OutputStream out, IndexFooter footer) throws IOException {
    long[] heads = new long[sources.size()];
    LongHeapIndirectPriorityQueue queue = new LongHeapIndirectPriorityQueue(heads);
    for (int source = 0; source < heads.length; source++) {
      heads[source] = sources.get(source).next();
      if (heads[source] != SortedEntries.END) {
        queue.enqueue(source);
      }
    }
    ByteBuffer block = ByteBuffer.allocate(IndexEntries.PER_BLOCK * Long.BYTES);
    long written = 0;
    while (!queue.isEmpty()) {
      int source = queue.first();
      block.putLong(heads[source]);
      written++;
      heads[source] = sources.get(source).next();
      if (heads[source] == SortedEntries.END) {
        queue.dequeue();
      } else {
        queue.changed();
      }
      if (!block.hasRemaining() || queue.isEmpty()) {
        heartbeat.run();
        footer.firstEntries().add(block.getLong(0));
        footer.checksums().add(IndexEntries.checksum(block.flip()));
        out.write(block.array(), 0, block.limit());
        block.clear();
      }
    }
    return written;
  }

  private static final class SpilledRun implements SortedEntries {
    private final ByteBuffer buffer = ByteBuffer.allocate(RUN_BUFFER_BYTES).limit(0);
    private final SpillFile file;
    private final long end;
    private long position;

    SpilledRun(SpillFile file, long start, long end) {
      this.file = file;
      this.position = start;
      this.end = end;
    }

    @Override
    public long next() {
      if (!buffer.hasRemaining() && position < end) {
        try {
          file.readFully(
              buffer.clear().limit((int) Math.min(RUN_BUFFER_BYTES, end - position)), position);
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
        position += buffer.flip().limit();
      }
      return buffer.hasRemaining() ? buffer.getLong() : END;
    }
  }
}

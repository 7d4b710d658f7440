package dev.firn.writer.internal.load;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.arrow.SpilledBatch;
import dev.firn.writer.internal.files.CopySpace;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.StructLike;

/**
 * Holds the rows of a partitioned load on local disk, so that those of many parts make one file per
 * partition. Thread-safe.
 *
 * <p>Partitions are dealt out to a fixed number of groups, and each part stores its rows by group.
 * A group has few enough partitions for a file to be open for each, so one thread writes it in one
 * pass over the finished parts. Memory therefore depends neither on the order of the rows nor on
 * their number.
 *
 * <p>Half of the disk space is for the finished parts, and half for those being read. When either
 * is used up, those rows are written, which costs one more file per partition.
 */
public final class LoadSpill implements AutoCloseable {
  private static final int GROUPS = 128;

  /** Each holds a row group in the heap. */
  private static final int THREADS =
      (int)
          Math.max(
              1,
              Math.min(
                  Math.min(8, Runtime.getRuntime().availableProcessors()),
                  Runtime.getRuntime().maxMemory() >> 28));

  /** Shared by all loads, since several tables may be written at once. */
  private static final Semaphore WRITERS = new Semaphore(THREADS, true);

  /** About how many times smaller rows are in Parquet than in Arrow. */
  private static final int PARQUET_RATIO = 4;

  private final Path folder;
  private final BufferAllocator allocator;
  private final Map<StructLike, Integer> groups = new ConcurrentHashMap<>();
  private final AtomicInteger partitions = new AtomicInteger();
  private final AtomicInteger startedParts = new AtomicInteger();
  private final AtomicInteger openParts = new AtomicInteger();
  private final CopySpace space;
  private final List<SpilledRows> finished = new ArrayList<>();

  public LoadSpill(Path folder, BufferAllocator allocator) {
    this.folder = folder;
    this.allocator = allocator;
    this.space = new CopySpace(folder);
  }

  /** Starts a part, which the caller must pass to {@link #finish} or {@link #abandon}. */
  public SpilledRows newPart(WriteLayout layout) {
    openParts.incrementAndGet();
    return new SpilledRows(this, startedParts.getAndIncrement(), layout);
  }

  public synchronized void finish(SpilledRows part) {
    part.seal();
    openParts.decrementAndGet();
    if (part.diskBytes() == 0) {
      part.close();
    } else {
      finished.add(part);
    }
  }

  public void abandon(SpilledRows part) {
    openParts.decrementAndGet();
    part.close();
  }

  /** Whether any finished part has rows here. */
  public synchronized boolean hasRows() {
    return !finished.isEmpty();
  }

  /** Whether the finished parts have used up their share of the disk. */
  public synchronized boolean isFull() {
    return hasRows() && finished.stream().mapToLong(SpilledRows::diskBytes).sum() > maxBytes() / 2;
  }

  /** Moves the rows of an unfinished part to files of its own, on the calling thread. */
  public void drain(SpilledRows part, PartitionedFileWriter sink, Runnable heartbeat) {
    part.seal();
    for (int group = 0; group < GROUPS; group++) {
      SpilledRowWriter.write(part.batchesOf(group), sink, allocator, heartbeat);
    }
    part.close();
  }

  /** Moves the rows of the finished parts to files. If that fails, they all stay here. */
  public synchronized List<DataFile> writeFinished(
      WriteLayout layout, UncommittedFiles newFiles, Runnable heartbeat) {
    Queue<DataFile> written = new ConcurrentLinkedQueue<>();
    AtomicBoolean failed = new AtomicBoolean();
    ParallelTasks.forEach(
        writeTasks(layout),
        THREADS,
        batches -> {
          WRITERS.acquireUninterruptibly();
          try (PartitionedFileWriter sink =
              new PartitionedFileWriter(layout, layout.schema(), newFiles, allocator)) {
            if (!failed.get()) {
              SpilledRowWriter.write(batches, sink, allocator, heartbeat);
              written.addAll(sink.finish());
            }
          } catch (RuntimeException | Error e) {
            failed.set(true);
            throw e;
          } finally {
            WRITERS.release();
          }
        });
    close();
    return List.copyOf(written);
  }

  /** Forgets the finished parts. */
  @Override
  public synchronized void close() {
    finished.forEach(SpilledRows::close);
    finished.clear();
  }

  int groupOf(StructLike partition) {
    return groups.computeIfAbsent(partition, unused -> partitions.getAndIncrement() % GROUPS);
  }

  Path folder() {
    return folder;
  }

  BufferAllocator allocator() {
    return allocator;
  }

  void addDiskBytes(long bytes) {
    space.add(bytes);
  }

  /** Compression takes time, so a load that needs little of its space does without. */
  boolean compresses() {
    return space.usedByAll() > space.limit() / 16;
  }

  /** Looked up anew each time, because other loads and programs fill the same disk. */
  long maxBytes() {
    long limit = space.limit();
    // With no space at all, each batch would make a file per partition.
    long left = Math.max(limit / 16, limit - space.usedByAll() + space.used());
    return Math.min(left, (SpillFile.usableBytes(folder) + space.used()) / 2);
  }

  long maxBytesOfPart() {
    return maxBytes() / 2 / Math.max(1, openParts.get());
  }

  /** One task for each group, or several if it has enough rows to fill several sets of files. */
  private List<List<SpilledBatch>> writeTasks(WriteLayout layout) {
    // Parts are started in key order, though they end in any.
    finished.sort(Comparator.comparingInt(SpilledRows::number));
    double taskBytes =
        Math.ceil((double) partitions.get() / GROUPS) * PARQUET_RATIO * layout.targetFileBytes();
    List<List<SpilledBatch>> tasks = new ArrayList<>();
    for (int group = 0; group < GROUPS; group++) {
      double bytes = taskBytes;
      for (SpilledRows part : finished) {
        for (SpilledBatch batch : part.batchesOf(group)) {
          if (bytes >= taskBytes) {
            tasks.add(new ArrayList<>());
            bytes = 0;
          }
          tasks.get(tasks.size() - 1).add(batch);
          bytes += batch.bytes();
        }
      }
    }
    return tasks;
  }
}

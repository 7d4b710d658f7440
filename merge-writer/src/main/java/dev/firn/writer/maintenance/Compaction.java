package dev.firn.writer.maintenance;

import dev.firn.writer.internal.commit.FileReplacement;
import dev.firn.writer.internal.files.FileRewrite;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.PeekableIntIterator;
import org.roaringbitmap.RoaringBitmap;

/**
 * The rewrite of some of a table's files, which runs on a thread of its own while the table takes
 * commits.
 *
 * <p>It writes the rows that were live when it was planned, and remembers where each went. The
 * commits in between go on deleting from the old files. When it is committed, by the writer's own
 * thread and between two of those commits, whatever the old files have lost since is deleted from
 * the new ones. So neither waits for the other, and neither has to be done again. Only if an old
 * file has left the table in the meantime is the work thrown away.
 */
public final class Compaction implements Runnable, FileReplacement, AutoCloseable {
  /**
   * A budget apart from ingestion's, so that a compaction cannot make ingestion run out of memory.
   */
  private static final long MAX_OFF_HEAP_BYTES = 1L << 30;

  /** The new files could not be written. The table and its writer are as they were. */
  public static final class FailedException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private FailedException(Throwable cause) {
      super(cause);
    }
  }

  private final FileRewrite rewrite;
  private final UncommittedFiles newFiles;
  private final Runnable onClose;
  private final BufferAllocator allocator = new RootAllocator(MAX_OFF_HEAP_BYTES);

  /** For each row, the number of its new file in the high 32 bits, and its position in the low. */
  private final BigIntVector newPositions = new BigIntVector("places", allocator);

  private List<DataFile> written = List.of();
  private @Nullable Throwable failure = new IllegalStateException("The compaction has not run");
  private volatile boolean hasRun;
  private volatile boolean closing;
  private volatile boolean mayBeCommitted;

  Compaction(FileRewrite rewrite, UncommittedFiles newFiles, Runnable onClose) {
    this.rewrite = rewrite;
    this.newFiles = newFiles;
    this.onClose = onClose;
  }

  /** Writes the new files. A failure is kept for {@link TableMaintenance#commit}. */
  @Override
  public synchronized void run() {
    if (closing) {
      return;
    }
    try {
      long rows =
          rewrite.inputs().stream().mapToLong(input -> input.rows().getLongCardinality()).sum();
      newPositions.allocateNew(Math.toIntExact(rows));
      written =
          rewrite.run(
              newFiles,
              allocator,
              () -> closing,
              (row, file, position) ->
                  newPositions.set((int) row, (long) file << Integer.SIZE | position));
      failure = null;
    } catch (RuntimeException | Error e) {
      failure = e;
    }
    hasRun = true;
  }

  /** Whether {@link #run} has ended, with or without success. */
  public boolean hasRun() {
    return hasRun;
  }

  /** The size of the files that are rewritten. */
  public long bytes() {
    return rewrite.inputs().stream().mapToLong(input -> input.file().fileSizeInBytes()).sum();
  }

  /** Stops the work, waits for that, and removes the files unless they were committed. */
  @Override
  public void close() {
    closing = true;
    synchronized (this) {
      try (allocator;
          newPositions) {
        newFiles.deleteExcept(location -> mayBeCommitted);
        onClose.run();
      }
    }
  }

  @Override
  public synchronized boolean applyTo(MergeContext work) {
    List<RoaringBitmap> lost = new ArrayList<>();
    for (FileRewrite.Input input : rewrite.inputs()) {
      RoaringBitmap live =
          work.files().find(input.file().location()).map(work::liveRows).orElse(null);
      if (live == null || !input.rows().contains(live)) {
        return false;
      }
      lost.add(RoaringBitmap.andNot(input.rows(), live));
    }
    // Iceberg lets a rewrite add delete files only if it removes some, and a shared one has to
    // stay.
    if (lost.stream().anyMatch(rows -> !rows.isEmpty())
        && inputs().stream()
            .allMatch(location -> work.files().get(location).ownDeletes().isEmpty())) {
      return false;
    }
    if (failure != null) {
      throw new FailedException(failure);
    }
    List<LiveDataFile> fresh = work.files().addAll(written);
    int first = 0;
    for (int i = 0; i < lost.size(); i++) {
      FileRewrite.Input input = rewrite.inputs().get(i);
      // Both bitmaps are walked in step, as a rank would count from the start for every row.
      PeekableIntIterator rows = input.rows().getIntIterator();
      int number = first;
      for (int row : lost.get(i).toArray()) {
        while (rows.next() != row) {
          number++;
        }
        long place = newPositions.get(number++);
        fresh.get((int) (place >>> Integer.SIZE)).delete((int) place);
      }
      first += input.rows().getCardinality();
      work.files().remove(work.files().get(input.file().location()));
    }
    return true;
  }

  List<String> inputs() {
    return rewrite.inputs().stream().map(input -> input.file().location()).toList();
  }

  public synchronized List<DataFile> written() {
    return written;
  }

  @Override
  public void setMayBeCommitted(boolean maybe) {
    mayBeCommitted = maybe;
  }

  @Override
  public void committed(Set<String> used) {
    newFiles.deleteExcept(used::contains);
  }
}

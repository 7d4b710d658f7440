package dev.firn.writer.maintenance;

import dev.firn.writer.internal.files.FileRewrite;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.PeekableIntIterator;
import org.roaringbitmap.RoaringBitmap;

/**
 * The part of a {@link Compaction} that rewrites some files of one partition. It lands or is
 * dropped as a whole, whatever becomes of the others.
 */
final class CompactionTask implements AutoCloseable {
  private final FileRewrite rewrite;
  private final BufferAllocator allocator;

  /** For each row, the number of its new file in the high 32 bits, and its position in the low. */
  private final BigIntVector newPositions;

  private @Nullable List<DataFile> written;
  private @Nullable Throwable failure;

  CompactionTask(FileRewrite rewrite, BufferAllocator allocator) {
    this.rewrite = rewrite;
    this.allocator = allocator;
    this.newPositions = new BigIntVector("positions", allocator);
  }

  /** Writes the new files, and says whether it could. */
  boolean run(UncommittedFiles newFiles, BooleanSupplier cancelled) {
    try {
      long rows =
          rewrite.inputs().stream().mapToLong(input -> input.rows().getLongCardinality()).sum();
      newPositions.allocateNew(Math.toIntExact(rows));
      written =
          rewrite.run(
              newFiles,
              allocator,
              cancelled,
              (row, file, position) ->
                  newPositions.set((int) row, (long) file << Integer.SIZE | position));
      return true;
    } catch (RuntimeException | Error e) {
      failure = e;
      return false;
    }
  }

  long memoryBytes() {
    return rewrite.memoryBytes();
  }

  List<DataFile> inputs() {
    return rewrite.inputs().stream().map(FileRewrite.Input::file).toList();
  }

  List<DataFile> written() {
    return written == null ? List.of() : written;
  }

  Optional<Throwable> failure() {
    return Optional.ofNullable(failure);
  }

  /**
   * Puts the new files in the place of the old. Returns false, having changed no file, if it has
   * none, or if an old file has left the table or changed too much.
   */
  boolean applyTo(MergeContext work) {
    if (written == null) {
      // That an old file has left the table explains any failure.
      if (inputs().stream().anyMatch(file -> work.files().find(file.location()).isEmpty())) {
        failure = null;
      }
      return false;
    }
    List<RoaringBitmap> lost = new ArrayList<>();
    boolean removesDeleteFile = false;
    for (FileRewrite.Input input : rewrite.inputs()) {
      LiveDataFile file = work.files().find(input.file().location()).orElse(null);
      if (file == null) {
        return false;
      }
      RoaringBitmap live = work.liveRows(file);
      if (!input.rows().contains(live)) {
        return false;
      }
      lost.add(RoaringBitmap.andNot(input.rows(), live));
      removesDeleteFile |= !file.ownDeletes().isEmpty();
    }
    // Iceberg lets a rewrite add delete files only if it removes some, and a shared one has to
    // stay.
    boolean mayAddDeletes = removesDeleteFile && !work.layout().copiesOnWrite();
    if (!mayAddDeletes && lost.stream().anyMatch(rows -> !rows.isEmpty())) {
      return false;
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

  @Override
  public void close() {
    newPositions.close();
  }
}

package dev.firn.writer.internal.files;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.firn.columnar.deletes.DeleteFileReader;
import dev.firn.columnar.keys.ColumnBounds;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.ContentFileUtil;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** A data file of the table, or of the next commit, with the rows deleted from it. */
public final class LiveDataFile {
  /** The sequence number of a file that is not committed. */
  static final long UNCOMMITTED = Long.MAX_VALUE;

  private final DataFile file;
  private final List<DeleteFile> deletes;
  private final long sequence;
  private final RoaringBitmap newlyDeleted = new RoaringBitmap();
  private @Nullable RoaringBitmap deletedBefore;

  /**
   * A delete file that another writer of the job has made, and that is to replace the file's own.
   */
  private @Nullable DeleteFile adopted;

  /** Null until the file has been seen in a manifest. */
  private @Nullable RowLineage lineage;

  private @Nullable String writerId;

  LiveDataFile(DataFile file, List<DeleteFile> deletes, long sequence) {
    this.file = file;
    this.deletes = deletes;
    this.sequence = sequence;
  }

  public static LiveDataFile uncommitted(DataFile file) {
    return new LiveDataFile(file, List.of(), UNCOMMITTED);
  }

  public DataFile file() {
    return file;
  }

  public String location() {
    return file.location();
  }

  public boolean isCommitted() {
    return sequence != UNCOMMITTED;
  }

  /** The sequence number of the commit that added it. */
  public long sequence() {
    return sequence;
  }

  public @Nullable RowLineage lineage() {
    return lineage;
  }

  void setLineage(RowLineage inherited) {
    lineage = inherited;
  }

  /** Whose rows it holds, as {@link UncommittedFiles#writerIdOf} tells. */
  public String writerId() {
    if (writerId == null) {
      writerId = UncommittedFiles.writerIdOf(location());
    }
    return writerId;
  }

  boolean hasDeletes() {
    return hasNewDeletes() || !deletes.isEmpty();
  }

  /**
   * The live rows according to the manifests. Delete files that also serve other data files are not
   * counted.
   */
  public long liveRowCount() {
    long dead = newlyDeleted.getLongCardinality();
    for (DeleteFile delete : ownDeletes()) {
      dead += delete.recordCount();
    }
    return Math.max(0, file.recordCount() - dead);
  }

  /** Whether {@link #liveRowCount} is exact. */
  public boolean isCountedExactly() {
    return deletes.isEmpty()
        || (deletes.size() == 1 && ContentFileUtil.isFileScoped(deletes.get(0)));
  }

  public long liveBytes() {
    return (long)
        ((double) file.fileSizeInBytes() * liveRowCount() / Math.max(1, file.recordCount()));
  }

  public void delete(int row) {
    newlyDeleted.add(row);
  }

  /** The rows that the next commit deletes. The bitmap is not a copy. */
  RoaringBitmap newlyDeleted() {
    return newlyDeleted;
  }

  /** Has the next commit delete these rows, in place of those so far. */
  void setNewlyDeleted(RoaringBitmap rows) {
    newlyDeleted.clear();
    newlyDeleted.or(rows);
    newlyDeleted.runOptimize();
  }

  public boolean hasNewDeletes() {
    return adopted != null || !newlyDeleted.isEmpty();
  }

  /** Takes a delete file that has every row that is deleted so far. */
  public void adoptDeleteFile(DeleteFile whole) {
    adopted = whole;
    deletedBefore = null;
    newlyDeleted.clear();
  }

  /** The delete file that it has adopted, unless it has lost more rows since. */
  @Nullable DeleteFile adopted() {
    return newlyDeleted.isEmpty() ? adopted : null;
  }

  /** Exactly how many rows are deleted, with or without those that no delete file has yet. */
  public long deletedRowCount(FileIO io, BufferAllocator allocator, boolean withNew) {
    List<DeleteFile> written = currentDeletes();
    if (written.size() > 1
        || !written.stream().allMatch(ContentFileUtil::isFileScoped)
        || (withNew && !newlyDeleted.isEmpty())) {
      return (withNew ? deletedRows(io, allocator) : deletedBefore(io, allocator))
          .getLongCardinality();
    }
    return written.isEmpty() ? 0 : written.get(0).recordCount();
  }

  /** The delete files that serve this data file alone, and so go when it or its deletes change. */
  public List<DeleteFile> ownDeletes() {
    return deletes.stream().filter(ContentFileUtil::isFileScoped).toList();
  }

  /** This file after a commit, which wrote all of its deletes anew if it had new ones. */
  LiveDataFile afterCommit(@Nullable DeleteFile written, long commit) {
    if (written == null) {
      deletedBefore = null;
      return isCommitted() ? this : new LiveDataFile(file, deletes, commit);
    }
    // Readers ignore position delete files once there is a deletion vector.
    Stream<DeleteFile> shared =
        deletes.stream()
            .filter(
                delete -> !ContentFileUtil.isDV(written) && !ContentFileUtil.isFileScoped(delete));
    LiveDataFile next =
        new LiveDataFile(
            file, Stream.concat(shared, Stream.of(written)).toList(), Math.min(sequence, commit));
    next.lineage = lineage;
    // Only a file that has just had a delete keeps its bitmap, as it is likely to get the next.
    next.deletedBefore =
        deletedBefore == null ? null : RoaringBitmap.or(deletedBefore, newlyDeleted);
    return next;
  }

  /** Every deleted row, committed or not. */
  public RoaringBitmap deletedRows(FileIO io, BufferAllocator allocator) {
    return RoaringBitmap.or(deletedBefore(io, allocator), newlyDeleted);
  }

  public RoaringBitmap liveRowPositions(FileIO io, BufferAllocator allocator) {
    return RoaringBitmap.flip(deletedRows(io, allocator), 0, file.recordCount());
  }

  /**
   * A hash of the names of the file's delete files. Null while the file has changes that are not
   * committed.
   */
  public @Nullable String deletesFingerprint() {
    if (!isCommitted() || hasNewDeletes()) {
      return null;
    }
    byte[] names =
        deletes.stream()
            .map(delete -> delete.location() + "@" + delete.contentOffset())
            .sorted()
            .collect(joining(" "))
            .getBytes(UTF_8);
    return UUID.nameUUIDFromBytes(names).toString();
  }

  /** The manifest's bounds on the leading fields, as far as they can be trusted. */
  public List<ColumnBounds> bounds(List<NestedField> fields) {
    List<ColumnBounds> bounds = new ArrayList<>();
    for (NestedField field : fields) {
      int own = UuidBounds.idOf(field);
      int id = lookUp(file.lowerBounds(), own) != null ? own : field.fieldId();
      ByteBuffer lower = lookUp(file.lowerBounds(), id);
      ByteBuffer upper = lookUp(file.upperBounds(), id);
      boolean hasNulls = !Objects.equals(lookUp(file.nullValueCounts(), field.fieldId()), 0L);
      // Some writers order UUIDs as signed numbers.
      boolean doubtful =
          field.type().typeId() == Type.TypeID.UUID
              && !UncommittedFiles.isWrittenByFirn(location());
      if (lower == null || upper == null || hasNulls || doubtful) {
        break;
      }
      bounds.add(new ColumnBounds(lower, upper));
    }
    return bounds;
  }

  private RoaringBitmap deletedBefore(FileIO io, BufferAllocator allocator) {
    if (deletedBefore == null) {
      deletedBefore = DeleteFileReader.readPositions(io, location(), currentDeletes(), allocator);
    }
    return deletedBefore;
  }

  private List<DeleteFile> currentDeletes() {
    return adopted == null ? deletes : List.of(adopted);
  }

  private static <T> @Nullable T lookUp(@Nullable Map<Integer, T> metrics, int id) {
    return metrics == null ? null : metrics.get(id);
  }
}

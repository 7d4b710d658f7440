package dev.firn.writer.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.firn.feed.internal.ColumnBounds;
import dev.firn.feed.internal.DeletedRows;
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
final class LiveFile {
  /** The sequence number of a file that is not committed. */
  static final long UNCOMMITTED = Long.MAX_VALUE;

  private final DataFile file;
  private final List<DeleteFile> deletes;
  private final long sequence;
  private final RoaringBitmap newlyDeleted = new RoaringBitmap();
  private @Nullable RoaringBitmap deletedBefore;

  /** A delete file that a share's writer has made, and that is to replace the file's own. */
  private @Nullable DeleteFile adopted;

  /** Null until the file has been seen in a manifest. */
  private @Nullable RowLineage lineage;

  private @Nullable String writer;

  LiveFile(DataFile file, List<DeleteFile> deletes, long sequence) {
    this.file = file;
    this.deletes = deletes;
    this.sequence = sequence;
  }

  DataFile file() {
    return file;
  }

  String location() {
    return file.location();
  }

  boolean isCommitted() {
    return sequence != UNCOMMITTED;
  }

  /** The sequence number of the commit that added it. */
  long sequence() {
    return sequence;
  }

  @Nullable RowLineage lineage() {
    return lineage;
  }

  void inherit(RowLineage inherited) {
    lineage = inherited;
  }

  /** Whose rows it holds, as {@link NewFiles#writerOf} tells. */
  String writer() {
    if (writer == null) {
      writer = NewFiles.writerOf(location());
    }
    return writer;
  }

  boolean hasDeletes() {
    return hasNewDeletes() || !deletes.isEmpty();
  }

  /** As far as manifests tell, which count no deletes that are shared with other files. */
  long liveRows() {
    long dead = newlyDeleted.getLongCardinality();
    for (DeleteFile delete : ownDeletes()) {
      dead += delete.recordCount();
    }
    return Math.max(0, file.recordCount() - dead);
  }

  /** Whether {@link #liveRows} is exact. */
  boolean isCountedExactly() {
    return deletes.isEmpty()
        || (deletes.size() == 1 && ContentFileUtil.isFileScoped(deletes.get(0)));
  }

  long liveBytes() {
    return (long) ((double) file.fileSizeInBytes() * liveRows() / Math.max(1, file.recordCount()));
  }

  void delete(int row) {
    newlyDeleted.add(row);
  }

  boolean hasNewDeletes() {
    return adopted != null || !newlyDeleted.isEmpty();
  }

  /** Takes a delete file that has every row that is deleted so far. */
  void adopt(DeleteFile whole) {
    adopted = whole;
    deletedBefore = null;
    newlyDeleted.clear();
  }

  /** The delete file that it has adopted, unless it has lost more rows since. */
  @Nullable DeleteFile adopted() {
    return newlyDeleted.isEmpty() ? adopted : null;
  }

  /** Exactly how many rows are deleted, with or without those that no delete file has yet. */
  long deadRows(FileIO io, BufferAllocator allocator, boolean withNew) {
    List<DeleteFile> written = written();
    if (written.size() > 1
        || !written.stream().allMatch(ContentFileUtil::isFileScoped)
        || (withNew && !newlyDeleted.isEmpty())) {
      return (withNew ? deleted(io, allocator) : deletedBefore(io, allocator)).getLongCardinality();
    }
    return written.isEmpty() ? 0 : written.get(0).recordCount();
  }

  /** The delete files that serve this data file alone, and so go when it or its deletes change. */
  List<DeleteFile> ownDeletes() {
    return deletes.stream().filter(ContentFileUtil::isFileScoped).toList();
  }

  /** This file after a commit, which wrote all of its deletes anew if it had new ones. */
  LiveFile afterCommit(@Nullable DeleteFile written, long commit) {
    if (written == null) {
      deletedBefore = null;
      return isCommitted() ? this : new LiveFile(file, deletes, commit);
    }
    // Readers ignore position delete files once there is a deletion vector.
    Stream<DeleteFile> shared =
        deletes.stream()
            .filter(
                delete -> !ContentFileUtil.isDV(written) && !ContentFileUtil.isFileScoped(delete));
    LiveFile next =
        new LiveFile(
            file, Stream.concat(shared, Stream.of(written)).toList(), Math.min(sequence, commit));
    next.lineage = lineage;
    // Only a file that has just had a delete keeps its bitmap, as it is likely to get the next.
    next.deletedBefore =
        deletedBefore == null ? null : RoaringBitmap.or(deletedBefore, newlyDeleted);
    return next;
  }

  /** Every deleted row, committed or not. */
  RoaringBitmap deleted(FileIO io, BufferAllocator allocator) {
    return RoaringBitmap.or(deletedBefore(io, allocator), newlyDeleted);
  }

  RoaringBitmap live(FileIO io, BufferAllocator allocator) {
    return RoaringBitmap.flip(deleted(io, allocator), 0, file.recordCount());
  }

  /** Names the file's deletes, or is null while it has changes that are not committed. */
  @Nullable String stamp() {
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
  List<ColumnBounds> bounds(List<NestedField> fields) {
    List<ColumnBounds> bounds = new ArrayList<>();
    for (NestedField field : fields) {
      int own = UuidBounds.idOf(field);
      int id = lookUp(file.lowerBounds(), own) != null ? own : field.fieldId();
      ByteBuffer lower = lookUp(file.lowerBounds(), id);
      ByteBuffer upper = lookUp(file.upperBounds(), id);
      boolean hasNulls = !Objects.equals(lookUp(file.nullValueCounts(), field.fieldId()), 0L);
      // Some writers order UUIDs as signed numbers.
      boolean doubtful = field.type().typeId() == Type.TypeID.UUID && !NewFiles.isFirns(location());
      if (lower == null || upper == null || hasNulls || doubtful) {
        break;
      }
      bounds.add(new ColumnBounds(lower, upper));
    }
    return bounds;
  }

  private RoaringBitmap deletedBefore(FileIO io, BufferAllocator allocator) {
    if (deletedBefore == null) {
      deletedBefore = DeletedRows.load(io, location(), written(), allocator);
    }
    return deletedBefore;
  }

  private List<DeleteFile> written() {
    return adopted == null ? deletes : List.of(adopted);
  }

  private static <T> @Nullable T lookUp(@Nullable Map<Integer, T> metrics, int id) {
    return metrics == null ? null : metrics.get(id);
  }
}

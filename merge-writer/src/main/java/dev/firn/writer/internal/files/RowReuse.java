package dev.firn.writer.internal.files;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.writer.internal.files.RowComparison.FileRows;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types.NestedField;
import org.roaringbitmap.RoaringBitmap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reduces the commit of a new copy to what differs. Where the commit would remove a row and add an
 * equal one, the old row stays where it is, with its lineage and its metadata columns, and the new
 * one is left out.
 *
 * <p>It is the last step before the commit, and works on files alone. So it does not matter how the
 * new rows came about: from a load, a resumed load with the log's changes, a replay, or a merge
 * over softly deleted rows. A copy is staged and resumed like the first one, and nothing stored
 * refers to old rows, which another engine may move meanwhile. If that engine commits during the
 * comparison, the comparison is made again.
 *
 * <p>The commit is right without this step, so whatever stands in its way only leaves it out.
 */
public final class RowReuse {
  private static final Logger LOG = LoggerFactory.getLogger(RowReuse.class);

  /** With fewer equal rows than one in so many, new files are better than nearly empty old ones. */
  private static final int MIN_EQUAL_ONE_IN = 10;

  /**
   * A comparison is slow, so one that keeps losing to other writers gives way to a quick commit.
   */
  private static final int MAX_COMPARISONS = 4;

  private final String name;
  private final Path spillFolder;
  private final Runnable heartbeat;
  private int comparisons;

  /**
   * @param heartbeat is called often, by several threads, and may throw to end the work
   */
  public RowReuse(String name, Path spillFolder, Runnable heartbeat) {
    this.name = name;
    this.spillFolder = spillFolder;
    this.heartbeat = heartbeat;
  }

  /**
   * Whether a table's files may stay under a new layout. They must go if they have values that are
   * now hidden or of another type, or if the table treats its rows in another way from now on.
   */
  public static boolean isPossible(TableMetadata table, WriteLayout layout) {
    Schema before = table.schema();
    Schema after = layout.schema();
    return table.currentSnapshot() != null
        && !layout.properties().containsKey(TableSpec.PURGE_PENDING)
        && !layout.isEventLog()
        && table.spec(layout.partitionSpec().specId()) != null
        && FirnColumns.metadataFieldIds(before).equals(FirnColumns.metadataFieldIds(after))
        && hasSoftDeletes(before) == hasSoftDeletes(after)
        && after.columns().stream().allMatch(field -> canRead(before, after, field));
  }

  /**
   * Changes the commit's files.
   *
   * @param table the table with the commit's layout
   * @param mayStay tests an old file for being one that could hold the new rows
   */
  public void apply(MergeContext work, TableMetadata table, Predicate<LiveDataFile> mayStay) {
    List<FileRows> removed = new ArrayList<>();
    List<FileRows> added = new ArrayList<>();
    long oldRows = 0;
    long newRows = 0;
    int specId = work.layout().partitionSpec().specId();
    for (LiveDataFile file : work.files().removed()) {
      if (file.file().specId() == specId && mayStay.test(file)) {
        removed.add(new FileRows(file, true, () -> work.liveRows(file)));
        oldRows += file.liveRowCount();
      }
    }
    for (LiveDataFile file : work.files().live()) {
      if (!file.isCommitted()) {
        added.add(new FileRows(file, false, () -> work.liveRows(file)));
        newRows += file.liveRowCount();
      } else if (file.hasNewDeletes() && file.file().specId() == specId && mayStay.test(file)) {
        removed.add(new FileRows(file, true, file::newlyDeleted));
        oldRows += file.newlyDeleted().getLongCardinality();
      }
    }
    long needed = Math.max(1, Math.max(oldRows, newRows) / MIN_EQUAL_ONE_IN);
    if (Math.min(oldRows, newRows) < needed) {
      return;
    }
    if (++comparisons > MAX_COMPARISONS) {
      LOG.warn("{} is written whole: other writers kept committing while it was compared.", name);
      return;
    }
    if (new RowComparison(name, work, removed, added, spillFolder, heartbeat).run(oldRows + newRows)
        && added.stream().mapToLong(FileRows::equalRows).sum() >= needed) {
      removed.stream()
          .filter(rows -> rows.equalRows() > 0)
          .forEach(rows -> work.files().restore(rows.file(), rows.differing()));
      leaveOutEqualRows(work, table, added);
    }
  }

  /** No new file gets a delete file: its other rows are written again, together with others'. */
  private void leaveOutEqualRows(MergeContext work, TableMetadata table, List<FileRows> added) {
    List<LiveDataFile> thinned = new ArrayList<>();
    for (FileRows rows : added) {
      LiveDataFile file = rows.file();
      if (rows.differing().isEmpty()) {
        work.files().remove(file);
      } else if (rows.equalRows() > 0 || file.hasNewDeletes()) {
        file.setNewlyDeleted(RoaringBitmap.flip(rows.differing(), 0, file.file().recordCount()));
        thinned.add(file);
      }
    }
    CopyOnWrite.rewrite(work, table, thinned, spillFolder, heartbeat);
  }

  private static boolean hasSoftDeletes(Schema schema) {
    return schema.asStruct().field(TableSpec.DELETED) != null;
  }

  /** Whether files of the earlier schema can be read with a field, and are not stale for it. */
  private static boolean canRead(Schema before, Schema after, NestedField field) {
    NestedField old = before.asStruct().field(field.fieldId());
    if (old == null) {
      // A column starts over under a new id when its type or its mask changes.
      NestedField namesake = before.asStruct().field(field.name());
      return field.isOptional()
          && (namesake == null || after.findField(namesake.fieldId()) != null);
    }
    Type type = field.type();
    return (field.isOptional() || old.isRequired())
        && (type.equals(old.type())
            || (type.isPrimitiveType()
                && TypeUtil.isPromotionAllowed(old.type(), type.asPrimitiveType())));
  }
}

package dev.firn.writer.internal.merge;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Role;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.merge.RowLocator.RowLocations;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Comparators;
import org.jspecify.annotations.Nullable;

/**
 * Picks the rows of a change log that a table with versions leaves out, by the rules of {@code
 * Versioning}. It goes through the log as if each change were a commit of its own, so the outcome
 * does not depend on where batches and commits end.
 */
final class LateChangeFilter {
  private final MergeContext work;
  private final ChangeLog log;
  private final int[] keyOf;
  private final int column;
  private final Comparator<@Nullable Object> order;
  private final BitSet skipped = new BitSet();

  /** By key: whether it has a row, that row's version, and the version of its newest delete. */
  private final BitSet live = new BitSet();

  private final @Nullable Object[] versions;
  private final @Nullable Object[] deletedAt;

  /** By key: the row of the log that gave it a delete to remember, or -1. */
  private final int[] deleteToRecord;

  LateChangeFilter(MergeContext work, ChangeLog log, int[] keyOf, int keys) {
    this.work = work;
    this.log = log;
    this.keyOf = keyOf;
    this.column = work.layout().versionColumn();
    this.order =
        Comparator.nullsFirst(
            Comparators.<Object>forType(
                work.layout().fields().get(column).type().asPrimitiveType()));
    this.versions = new Object[keys];
    this.deletedAt = new Object[keys];
    this.deleteToRecord = new int[keys];
    Arrays.fill(deleteToRecord, -1);
  }

  /** Returns the rows to leave out, and adds the log's deletes to those that are remembered. */
  BitSet run(KeySet keys, int[] sorted, RowLocations old, DeletedKeys deleted) {
    readStored(sorted, old);
    BitSet settled = (BitSet) live.clone();
    IntStream.range(0, log.size()).filter(log::removes).forEach(row -> settled.clear(keyOf[row]));
    deleted.find(
        work,
        keys,
        Arrays.stream(sorted).filter(key -> !settled.get(key)).toArray(),
        (version, key) -> deletedAt[key] = newer(deletedAt[key], version));
    for (int row = 0; row < log.size(); row++) {
      boolean applies = log.removes(row) ? remove(row) : put(row);
      skipped.set(row, !applies);
    }
    int[] rows =
        Arrays.stream(sorted).map(key -> deleteToRecord[key]).filter(r -> r >= 0).toArray();
    deleted.add(work, log, rows, row -> requireNonNull(deletedAt[keyOf[row]]));
    return skipped;
  }

  private void readStored(int[] sorted, RowLocations old) {
    try (StoredRowFetcher stored = new StoredRowFetcher(work, old)) {
      stored.forEach(
          Arrays.stream(sorted).filter(stored::exists).toArray(),
          column,
          key -> {
            int row = stored.row(key);
            versions[key] = VectorValues.get(stored.vectors().get(column), row);
            live.set(key, !stored.isDeleted(row));
          });
    }
  }

  private boolean remove(int row) {
    int key = keyOf[row];
    Object version = version(row);
    if (log.isBefore(row)) {
      if (keyOf[row + 1] == key) {
        return false;
      }
      version = version == null ? version(row + 1) : version;
    }
    boolean removes = live.get(key);
    if (removes && version == null) {
      version = versions[key];
    } else if (removes && order.compare(version, versions[key]) < 0) {
      return rejectLate();
    }
    if (version != null
        && log.batch(row).role() == Role.CHANGES
        && (removes || order.compare(version, deletedAt[key]) > 0)) {
      deletedAt[key] = newer(deletedAt[key], version);
      deleteToRecord[key] = row;
    }
    live.clear(key);
    return removes;
  }

  private boolean put(int row) {
    int key = keyOf[row];
    ChangeBatch batch = log.batch(row);
    int at = log.rowInBatch(row);
    Object version = version(row);
    boolean wasDeleted = !live.get(key) && deletedAt[key] != null;
    if (version == null && batch.rescuedText(column, at) != null) {
      versions[key] = null;
    } else if (batch.isAbsent(column, at) || (version == null && work.layout().nullKeepsValue())) {
      if (row > 0 && log.isBefore(row - 1) && !skipped.get(row - 1)) {
        versions[key] = versions[keyOf[row - 1]];
      } else if (wasDeleted) {
        return rejectLate();
      } else if (!live.get(key)) {
        versions[key] = null;
      }
    } else if (wasDeleted
        ? order.compare(version, deletedAt[key]) <= 0
        : live.get(key) && order.compare(version, versions[key]) < 0) {
      return rejectLate();
    } else {
      versions[key] = version;
    }
    live.set(key);
    return true;
  }

  private boolean rejectLate() {
    work.stats().late();
    return false;
  }

  private @Nullable Object version(int row) {
    ChangeBatch batch = log.batch(row);
    int at = log.rowInBatch(row);
    return batch.isAbsent(column, at) ? null : VectorValues.get(batch.vector(column), at);
  }

  private Object newer(@Nullable Object known, Object version) {
    return known != null && order.compare(known, version) > 0 ? known : version;
  }
}

package dev.firn.writer.internal;

import dev.firn.feed.internal.Cursors;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * The snapshots of a table that nobody needs any more, and the files that only they have.
 *
 * <p>A snapshot is needed for as long as it was the current one within the retention, however old
 * it is itself: a query may have started on it. What stays of the main branch has no holes, so that
 * the change feed and travel by time keep working. Snapshots with a tag, and other branches, are
 * their owners' affair.
 */
final class Expiry {
  private final TableMetadata table;
  private final List<String> lapsedConsumers = new ArrayList<>();
  private final List<Snapshot> expired = new ArrayList<>();

  /** Between them, these have every file of an expired snapshot that any remaining snapshot has. */
  private final Set<Snapshot> guards = new HashSet<>();

  /**
   * @param needed snapshots from which on the main branch stays, whatever their age
   */
  Expiry(TableMetadata table, Upkeep.Retention retention, Set<Long> needed, long now) {
    this.table = table;
    List<Snapshot> main = ancestors(table.currentSnapshot().snapshotId());
    Set<Long> from = new HashSet<>(needed);
    Cursors.held(table)
        .forEach(
            (consumer, cursor) -> {
              boolean lapsed =
                  main.stream()
                      .anyMatch(
                          unread ->
                              unread.sequenceNumber() > cursor.sequenceNumber()
                                  && !DataOperations.REPLACE.equals(unread.operation())
                                  && now - unread.timestampMillis()
                                      > Math.max(
                                          retention.consumers().toMillis(),
                                          retainedMillis(retention)));
              if (lapsed) {
                lapsedConsumers.add(consumer);
              } else {
                from.add(cursor.snapshotId());
              }
            });

    long cutoff = now - retainedMillis(retention);
    int kept =
        Math.min(
            main.size(),
            Math.max(1, table.propertyAsInt(TableProperties.MIN_SNAPSHOTS_TO_KEEP, 1)));
    for (int i = 1; i < main.size(); i++) {
      if (main.get(i - 1).timestampMillis() > cutoff || from.contains(main.get(i).snapshotId())) {
        kept = Math.max(kept, i + 1);
      }
    }
    Set<Snapshot> recent = new HashSet<>(main.subList(0, kept));
    Set<Snapshot> older = new HashSet<>(main.subList(kept, main.size()));
    Set<Snapshot> owned = owned(main);
    for (Snapshot snapshot : table.snapshots()) {
      if (!recent.contains(snapshot)) {
        boolean stays =
            owned.contains(snapshot)
                || (!older.contains(snapshot) && snapshot.timestampMillis() > cutoff);
        (stays ? guards : expired).add(snapshot);
      }
    }
    // Along one line of history a file never comes back, so its ends speak for all of it.
    guards.addAll(older.containsAll(expired) ? List.of(main.get(0), main.get(kept - 1)) : recent);
  }

  boolean isEmpty() {
    return expired.isEmpty() && lapsedConsumers.isEmpty();
  }

  List<String> lapsedConsumers() {
    return lapsedConsumers;
  }

  TableMetadata.Builder apply() {
    TableMetadata.Builder builder = TableMetadata.buildFrom(table);
    lapsedConsumers.forEach(consumer -> builder.removeRef(Cursors.TAG + consumer));
    return expired.isEmpty() ? builder : builder.removeSnapshots(expired);
  }

  boolean showsIn(TableMetadata latest) {
    return expired.stream().allMatch(snapshot -> latest.snapshot(snapshot.snapshotId()) == null)
        && lapsedConsumers.stream()
            .allMatch(consumer -> latest.ref(Cursors.TAG + consumer) == null);
  }

  /** Only once the table is known to be without the snapshots. */
  void deleteFiles(TableMetadata latest, FileIO io) {
    if (expired.isEmpty()) {
      return;
    }
    References kept = new References(table, io);
    guards.forEach(kept::add);
    // A REST catalog lets an expiry land beside a new branch, which may stem from what has expired.
    latest.snapshots().stream()
        .filter(snapshot -> table.snapshot(snapshot.snapshotId()) == null)
        .forEach(kept::add);
    Set<String> unused = new LinkedHashSet<>();
    expired.forEach(snapshot -> unused.addAll(kept.add(snapshot)));
    NewFiles.delete(io, unused);
  }

  private long retainedMillis(Upkeep.Retention retention) {
    return table.propertyAsLong(
        TableProperties.MAX_SNAPSHOT_AGE_MS, retention.snapshots().toMillis());
  }

  private Set<Snapshot> owned(List<Snapshot> main) {
    Set<Snapshot> owned = new HashSet<>();
    table
        .refs()
        .forEach(
            (name, ref) -> {
              if (lapsedConsumers.stream()
                  .noneMatch(consumer -> name.equals(Cursors.TAG + consumer))) {
                owned.add(table.snapshot(ref.snapshotId()));
              }
              if (ref.isBranch() && !name.equals(SnapshotRef.MAIN_BRANCH)) {
                Set<Snapshot> branch = new HashSet<>(ancestors(ref.snapshotId()));
                main.forEach(branch::remove);
                owned.addAll(branch);
              }
            });
    return owned;
  }

  /** The newest first. */
  private List<Snapshot> ancestors(long head) {
    List<Snapshot> line = new ArrayList<>();
    SnapshotUtil.ancestorsOf(head, table::snapshot).forEach(line::add);
    return line;
  }
}

package dev.firn.writer.maintenance;

import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.writer.internal.files.ReferencedFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.util.PropertyUtil;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * The snapshots of a table that nobody needs any more, and the files that only they have.
 *
 * <p>A snapshot is needed for as long as it was the current one within the retention, however old
 * it is itself: a query may have started on it. What stays of the main branch has no holes, so that
 * the change feed and time travel keep working. A tag or a branch has the retention that is set on
 * it, or else on the table. If neither has one, it keeps all snapshots that the main branch does
 * not have.
 */
final class SnapshotExpiry {
  private final TableMetadata table;
  private final List<String> lapsedConsumers = new ArrayList<>();
  private final Set<String> droppedRefs = new HashSet<>();
  private final List<Snapshot> expired = new ArrayList<>();

  /** Between them, these have every file of an expired snapshot that any remaining snapshot has. */
  private final Set<Snapshot> boundarySnapshots = new HashSet<>();

  /**
   * @param needed snapshots from which on the main branch stays, whatever their age
   */
  SnapshotExpiry(TableMetadata table, Retention retention, Set<Long> needed, long now) {
    this.table = table;
    List<Snapshot> main = ancestors(table.currentSnapshot().snapshotId());
    SnapshotRef mainRef = table.ref(SnapshotRef.MAIN_BRANCH);
    long retained = maxSnapshotAge(mainRef).orElse(retention.snapshots().toMillis());
    Set<Long> from = new HashSet<>(needed);
    long consumerCutoff = now - Math.max(retention.consumers().toMillis(), retained);
    ConsumerCursors.retainedSnapshots(table)
        .forEach(
            (consumer, cursor) -> {
              if (hasUnreadChangeBefore(main, cursor.sequenceNumber(), consumerCutoff)) {
                lapsedConsumers.add(consumer);
                droppedRefs.add(ConsumerCursors.TAG_PREFIX + consumer);
              } else {
                from.add(cursor.snapshotId());
              }
            });
    for (Map.Entry<String, SnapshotRef> ref : table.refs().entrySet()) {
      if (isOverAge(ref.getKey(), ref.getValue(), now)) {
        droppedRefs.add(ref.getKey());
      }
    }

    long cutoff = now - retained;
    int kept = Math.min(main.size(), minSnapshots(mainRef));
    for (int i = 1; i < main.size(); i++) {
      if (main.get(i - 1).timestampMillis() > cutoff || from.contains(main.get(i).snapshotId())) {
        kept = Math.max(kept, i + 1);
      }
    }
    Set<Snapshot> recent = new HashSet<>(main.subList(0, kept));
    Set<Snapshot> older = new HashSet<>(main.subList(kept, main.size()));
    Set<Snapshot> owned = keptByRefs(new HashSet<>(main), now);
    for (Snapshot snapshot : table.snapshots()) {
      if (!recent.contains(snapshot)) {
        boolean stays =
            owned.contains(snapshot)
                || (!older.contains(snapshot) && snapshot.timestampMillis() > cutoff);
        (stays ? boundarySnapshots : expired).add(snapshot);
      }
    }
    // Along one line of history a file never comes back, so the oldest and the newest retained
    // snapshots are enough to check.
    boundarySnapshots.addAll(
        older.containsAll(expired) ? List.of(main.get(0), main.get(kept - 1)) : recent);
  }

  boolean isEmpty() {
    return expired.isEmpty() && droppedRefs.isEmpty();
  }

  List<String> lapsedConsumers() {
    return lapsedConsumers;
  }

  TableMetadata.Builder apply() {
    TableMetadata.Builder builder = TableMetadata.buildFrom(table);
    droppedRefs.forEach(builder::removeRef);
    return expired.isEmpty() ? builder : builder.removeSnapshots(expired);
  }

  boolean isAppliedIn(TableMetadata latest) {
    return expired.stream().allMatch(snapshot -> latest.snapshot(snapshot.snapshotId()) == null)
        && droppedRefs.stream().allMatch(name -> latest.ref(name) == null);
  }

  /** Call this only once the removal of the snapshots is committed. */
  void deleteFiles(TableMetadata latest, FileIO io) {
    if (expired.isEmpty()) {
      return;
    }
    ReferencedFiles kept = new ReferencedFiles(table, io);
    boundarySnapshots.forEach(kept::add);
    // A REST catalog lets an expiry commit beside a new branch, which may stem from what has
    // expired.
    latest.snapshots().stream()
        .filter(snapshot -> table.snapshot(snapshot.snapshotId()) == null)
        .forEach(kept::add);
    Set<String> unused = new LinkedHashSet<>();
    expired.forEach(snapshot -> unused.addAll(kept.add(snapshot)));
    UncommittedFiles.delete(io, unused);
  }

  private static boolean hasUnreadChangeBefore(List<Snapshot> main, long read, long millis) {
    return main.stream()
        .filter(each -> each.sequenceNumber() > read && each.timestampMillis() < millis)
        .anyMatch(each -> !DataOperations.REPLACE.equals(each.operation()));
  }

  /** Firn's own tags and branches go by its own rules, whatever the table's default. */
  private boolean isOverAge(String name, SnapshotRef ref, long now) {
    if (name.equals(SnapshotRef.MAIN_BRANCH) || name.startsWith("firn-")) {
      return false;
    }
    long limit =
        Objects.requireNonNullElse(
            ref.maxRefAgeMs(),
            table.propertyAsLong(TableProperties.MAX_REF_AGE_MS, Long.MAX_VALUE));
    return now - table.snapshot(ref.snapshotId()).timestampMillis() > limit;
  }

  private Optional<Long> maxSnapshotAge(SnapshotRef branch) {
    return Optional.ofNullable(
        branch.maxSnapshotAgeMs() != null
            ? branch.maxSnapshotAgeMs()
            : PropertyUtil.propertyAsNullableLong(
                table.properties(), TableProperties.MAX_SNAPSHOT_AGE_MS));
  }

  private int minSnapshots(SnapshotRef branch) {
    return Math.max(
        1,
        Objects.requireNonNullElse(
            branch.minSnapshotsToKeep(),
            table.propertyAsInt(TableProperties.MIN_SNAPSHOTS_TO_KEEP, 1)));
  }

  /** The snapshots that tags and other branches keep. */
  private Set<Snapshot> keptByRefs(Set<Snapshot> main, long now) {
    Set<Snapshot> owned = new HashSet<>();
    for (Map.Entry<String, SnapshotRef> entry : table.refs().entrySet()) {
      SnapshotRef ref = entry.getValue();
      if (droppedRefs.contains(entry.getKey())) {
        continue;
      }
      owned.add(table.snapshot(ref.snapshotId()));
      if (ref.isBranch() && !entry.getKey().equals(SnapshotRef.MAIN_BRANCH)) {
        Long maxAge = maxSnapshotAge(ref).orElse(null);
        int required = minSnapshots(ref);
        for (Snapshot snapshot : ancestors(ref.snapshotId())) {
          boolean wanted =
              maxAge == null
                  ? !main.contains(snapshot)
                  : now - snapshot.timestampMillis() <= maxAge;
          if (required-- > 0 || wanted) {
            owned.add(snapshot);
          }
        }
      }
    }
    return owned;
  }

  /** The newest first. */
  private List<Snapshot> ancestors(long head) {
    List<Snapshot> line = new ArrayList<>();
    SnapshotUtil.ancestorsOf(head, table::snapshot).forEach(line::add);
    return line;
  }
}

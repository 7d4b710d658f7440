package dev.firn.writer.maintenance;

import dev.firn.catalog.table.ThinnedHistory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.HistoryEntry;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;

/** The main branch's snapshots across any gaps, by index from the current one, which is 0. */
final class MainHistory {
  /** When a snapshot was the current one. It is empty if that is not known. */
  record Period(long from, long until) {}

  private final ThinnedHistory thinned;
  private final List<Snapshot> snapshots;
  private final Map<Long, Integer> indexes = new HashMap<>();
  private final Map<Long, Period> logged = new HashMap<>();

  MainHistory(TableMetadata table) {
    this.thinned = ThinnedHistory.of(table);
    this.snapshots = thinned.ancestors(table.currentSnapshot());
    snapshots.forEach(snapshot -> indexes.put(snapshot.snapshotId(), indexes.size()));
    // Around a rollback, a snapshot is not current from its own time to its child's.
    List<HistoryEntry> log = table.snapshotLog();
    for (int i = 1; i < log.size(); i++) {
      HistoryEntry entry = log.get(i - 1);
      logged.putIfAbsent(
          entry.snapshotId(), new Period(entry.timestampMillis(), log.get(i).timestampMillis()));
    }
  }

  int size() {
    return snapshots.size();
  }

  Snapshot get(int index) {
    return snapshots.get(index);
  }

  /** Or -1. */
  int indexOf(long snapshotId) {
    return indexes.getOrDefault(snapshotId, -1);
  }

  boolean contains(Snapshot snapshot) {
    return indexes.containsKey(snapshot.snapshotId());
  }

  /** When a snapshot, which is not the current one, got its child. */
  long replacedAt(int index) {
    long next = get(index - 1).timestampMillis();
    return isBeforeGap(index)
        ? thinned.entry(get(index).snapshotId()).map(ThinnedHistory.Entry::until).orElse(next)
        : next;
  }

  Period period(int index) {
    long id = get(index).snapshotId();
    return thinned
        .entry(id)
        .map(entry -> new Period(entry.from(), entry.until()))
        .orElseGet(() -> logged.getOrDefault(id, new Period(replacedAt(index), replacedAt(index))));
  }

  /** When rows first changed after a sequence number, also in a gap; or 0 if they have not. */
  long firstChangeAfter(long sequence) {
    int index = 0;
    while (index < size() && get(index).sequenceNumber() > sequence) {
      index++;
    }
    return firstChangeBetween(index, -1);
  }

  /** The entries that link the history once only these snapshots are left. */
  List<ThinnedHistory.Entry> entries(Predicate<Snapshot> stays) {
    List<ThinnedHistory.Entry> entries = new ArrayList<>();
    int next = 0;
    for (int index = 1; index < size(); index++) {
      Snapshot snapshot = get(index);
      if (stays.test(snapshot)) {
        if (!entries.isEmpty() || !ThinnedHistory.isParent(snapshot, get(next))) {
          Period period = period(index);
          entries.add(
              new ThinnedHistory.Entry(
                  snapshot.snapshotId(),
                  get(next).snapshotId(),
                  period.from,
                  period.until,
                  firstChangeBetween(index, next)));
        }
        next = index;
      }
    }
    return entries;
  }

  /** Neither end counts, and either may lie just outside the history. */
  private long firstChangeBetween(int older, int newer) {
    for (int index = older; index > newer; index--) {
      if (index < older && !DataOperations.REPLACE.equals(get(index).operation())) {
        return get(index).timestampMillis();
      }
      if (index > 0 && index < size() && isBeforeGap(index)) {
        long changed =
            thinned.entry(get(index).snapshotId()).map(ThinnedHistory.Entry::changedAt).orElse(0L);
        if (changed != 0) {
          return changed;
        }
      }
    }
    return 0;
  }

  private boolean isBeforeGap(int index) {
    return !ThinnedHistory.isParent(get(index), get(index - 1));
  }
}

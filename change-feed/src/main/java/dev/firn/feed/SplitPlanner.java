package dev.firn.feed;

import java.util.ArrayList;
import java.util.List;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.util.PropertyUtil;

/**
 * Divides steps into splits of about equal work. Small commits share a split, and a large one gets
 * several. The work is estimated from the snapshots' summaries, so planning reads no file.
 */
final class SplitPlanner {
  /** What a commit's manifests and requests cost, in bytes of data that take as long. */
  private static final long COMMIT_BYTES = 1 << 20;

  /** About how many rows are read to get at one that was deleted: those of its page. */
  private static final long PAGE_ROWS = 1000;

  /** The steps from {@code first} to before {@code end}, whose rows some splits share. */
  record StepGroup(int first, int end, int slices) {}

  private SplitPlanner() {}

  /** Net changes pair rows across all steps, which therefore stay in one group. */
  static List<StepGroup> plan(List<SnapshotStep> steps, boolean net, int wanted, long minBytes) {
    long[] bytes = steps.stream().mapToLong(SplitPlanner::bytes).toArray();
    long total = steps.stream().mapToLong(SplitPlanner::bytes).sum();
    long target = Math.max(Math.max(1, minBytes), total / wanted);
    List<StepGroup> groups = new ArrayList<>();
    int first = 0;
    long sum = 0;
    for (int step = 0; step < bytes.length; step++) {
      sum += bytes[step];
      boolean last = step + 1 == bytes.length;
      if (last || (!net && (sum >= target || bytes[step + 1] >= target))) {
        if (!steps.subList(first, step + 1).stream().allMatch(SnapshotStep::isCompaction)) {
          groups.add(
              new StepGroup(first, step + 1, (int) Math.max(1, Math.min(wanted, sum / target))));
        }
        first = step + 1;
        sum = 0;
      }
    }
    return groups;
  }

  private static long bytes(SnapshotStep step) {
    if (step.isCompaction()) {
      return COMMIT_BYTES;
    }
    Snapshot to = step.to();
    long table = number(to, SnapshotSummary.TOTAL_FILE_SIZE_PROP);
    if (step.skipsSnapshots()) {
      return COMMIT_BYTES + table;
    }
    long deleted =
        number(to, SnapshotSummary.ADDED_POS_DELETES_PROP)
            - number(to, SnapshotSummary.REMOVED_POS_DELETES_PROP);
    double shareOfPages =
        (double) PAGE_ROWS * deleted / (1 + number(to, SnapshotSummary.TOTAL_RECORDS_PROP));
    return COMMIT_BYTES
        + number(to, SnapshotSummary.ADDED_FILE_SIZE_PROP)
        + number(to, SnapshotSummary.REMOVED_FILE_SIZE_PROP)
        + (long) (table * Math.min(1, Math.max(0, shareOfPages)));
  }

  private static long number(Snapshot snapshot, String name) {
    return PropertyUtil.propertyAsLong(snapshot.summary(), name, 0);
  }
}

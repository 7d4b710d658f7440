package dev.firn.writer.maintenance;

import dev.firn.catalog.table.ThinnedHistory;
import java.time.Instant;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;

/**
 * Chooses the snapshot that thinning keeps of each hour: the one that was current at the hour's
 * first checkpoint, or at its start if no checkpoint is known.
 *
 * <p>A cut is tagged. That gives SQL a name for it, and it protects the table: before 1.10,
 * Iceberg's own expiry takes a snapshot beyond a gap for a rolled-back one if the table has no tag,
 * and deletes the files that it added.
 */
final class HourlyCuts {
  private final TableMetadata table;
  private final MainHistory main;
  private final long interval;
  private final Map<Long, Long> checkpointByHour = new HashMap<>();

  HourlyCuts(TableMetadata table, MainHistory main, SnapshotLimit limit, List<Long> cutTimes) {
    this.table = table;
    this.main = main;
    this.interval = limit.cutInterval().toMillis();
    cutTimes.forEach(time -> checkpointByHour.putIfAbsent(time / interval, time));
  }

  /** The newest cuts among the snapshots that were current after a time, by their tags. */
  Map<String, Snapshot> since(long cutoff, int max) {
    Map<Long, String> tagged = new HashMap<>();
    table
        .refs()
        .forEach(
            (name, ref) -> {
              if (name.startsWith(ThinnedHistory.CUT_TAG_PREFIX)) {
                tagged.put(ref.snapshotId(), name);
              }
            });
    Map<String, Snapshot> cuts = new LinkedHashMap<>();
    for (int i = 1; i < main.size() && cuts.size() < max; i++) {
      if (main.replacedAt(i) <= cutoff) {
        break;
      }
      Snapshot snapshot = main.get(i);
      if (tagged.containsKey(snapshot.snapshotId())) {
        cuts.put(tagged.get(snapshot.snapshotId()), snapshot);
        continue;
      }
      MainHistory.Period period = main.period(i);
      // A snapshot that lasted beyond the next hour has that hour's cut.
      long first = period.from() / interval;
      for (long hour = first; hour <= first + 1; hour++) {
        long time = checkpointByHour.getOrDefault(hour, hour * interval);
        if (period.from() <= time && time < period.until() && table.ref(tag(hour)) == null) {
          cuts.put(tag(hour), snapshot);
          break;
        }
      }
    }
    return cuts;
  }

  private String tag(long hour) {
    String start = Instant.ofEpochMilli(hour * interval).toString();
    return ThinnedHistory.CUT_TAG_PREFIX + start.replace(":00:00Z", "Z");
  }
}

package dev.firn.catalog.table;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongFunction;
import java.util.stream.Collectors;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.util.SnapshotUtil;
import org.jspecify.annotations.Nullable;

/**
 * A table's history across the gaps that thinning leaves. When a snapshot is removed, Iceberg
 * forgets which older ones were its ancestors, and when they were current. A table property keeps
 * both for those that stay.
 */
public final class ThinnedHistory {
  public static final String PROPERTY = "firn.thinned-history";

  /** Starts the name of the tag of every hourly cut. */
  public static final String CUT_TAG_PREFIX = "firn-cut-";

  /**
   * The tag of a table that has a gap and no cut. Before 1.10, Iceberg's own expiry takes a
   * snapshot beyond a gap for a rolled-back one if the table has no tag, and deletes its files.
   */
  public static final String GAP_TAG = "firn-gap";

  /**
   * A snapshot that is older than a gap. Times are in milliseconds since 1970.
   *
   * @param nextId its closest descendant that was kept
   * @param from when it became the current snapshot, or {@code until} if that is not known
   * @param until when it stopped being that
   * @param changedAt when the first removed commit after it changed rows, or 0 if none did
   */
  public record Entry(long snapshotId, long nextId, long from, long until, long changedAt) {
    private static Entry parse(String text) {
      long[] values = Arrays.stream(text.split(":", -1)).mapToLong(Long::parseLong).toArray();
      return new Entry(values[0], values[1], values[2], values[3], values[4]);
    }

    private String text() {
      return snapshotId + ":" + nextId + ":" + from + ":" + until + ":" + changedAt;
    }
  }

  private final LongFunction<@Nullable Snapshot> snapshots;
  private final Map<Long, Entry> byId = new LinkedHashMap<>();
  private final Map<Long, Entry> byNextId = new HashMap<>();

  private ThinnedHistory(
      Map<String, String> properties, LongFunction<@Nullable Snapshot> snapshots) {
    this.snapshots = snapshots;
    String stored = properties.get(PROPERTY);
    for (String text : stored == null ? new String[0] : stored.split(",", -1)) {
      Entry entry = Entry.parse(text);
      byId.put(entry.snapshotId, entry);
      byNextId.put(entry.nextId, entry);
    }
  }

  public static ThinnedHistory of(Table table) {
    return new ThinnedHistory(table.properties(), table::snapshot);
  }

  public static ThinnedHistory of(TableMetadata table) {
    return new ThinnedHistory(table.properties(), table::snapshot);
  }

  /** The property's value for these entries, the newest first. */
  public static String toProperty(List<Entry> entries) {
    return entries.stream().map(Entry::text).collect(Collectors.joining(","));
  }

  /** The snapshot that was current at a time, or null if that one is not known or not kept. */
  public static @Nullable Long snapshotIdAsOf(Table table, long millis) {
    Long logged = SnapshotUtil.nullableSnapshotIdAsOfTime(table, millis);
    return logged != null
        ? logged
        : of(table).entries().stream()
            .filter(entry -> entry.from <= millis && millis < entry.until)
            .map(Entry::snapshotId)
            .findFirst()
            .orElse(null);
  }

  public static boolean isParent(Snapshot earlier, Snapshot later) {
    return later.parentId() != null && later.parentId() == earlier.snapshotId();
  }

  /** A snapshot's parent, or else the closest ancestor that is known and kept. */
  public @Nullable Snapshot previous(Snapshot snapshot) {
    Snapshot found = snapshot.parentId() == null ? null : snapshots.apply(snapshot.parentId());
    Entry link = byNextId.get(snapshot.snapshotId());
    // Another engine may have removed some that have an entry.
    while (found == null && link != null) {
      found = snapshots.apply(link.snapshotId);
      link = byNextId.get(link.snapshotId);
    }
    return found;
  }

  /** A snapshot and its ancestors that are kept, the newest first. */
  public List<Snapshot> ancestors(@Nullable Snapshot head) {
    List<Snapshot> line = new ArrayList<>();
    for (Snapshot snapshot = head; snapshot != null; snapshot = previous(snapshot)) {
      line.add(snapshot);
    }
    return line;
  }

  public Optional<Entry> entry(long snapshotId) {
    return Optional.ofNullable(byId.get(snapshotId));
  }

  /** The entries whose snapshots the table still has, the newest first. */
  public List<Entry> entries() {
    return byId.values().stream()
        .filter(entry -> snapshots.apply(entry.snapshotId) != null)
        .toList();
  }
}

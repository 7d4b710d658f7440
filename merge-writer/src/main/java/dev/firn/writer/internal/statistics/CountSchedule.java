package dev.firn.writer.internal.statistics;

import java.time.Duration;
import java.util.Set;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.TableMetadata;

/**
 * Decides from a table's metadata alone whether to count its distinct values again. A planner needs
 * their order of magnitude, so small commits never lead to a count each.
 */
public final class CountSchedule {
  /** Fewer changes than these wait for a day, unless they double the table. */
  private static final long MIN_ROWS = 1000;

  /** One in so many rows is a change that matters. */
  private static final int SHARE = 5;

  /** Updates move the counts less than growth does. */
  private static final Duration AFTER_MANY_UPDATES = Duration.ofHours(1);

  private static final Duration AFTER_ANY_CHANGE = Duration.ofDays(1);
  private static final long SMALL_TABLE_ROWS = 1_000_000;

  /** How much a table needs a count, the most first. */
  public enum Need {
    /** Readers lack a count, or the table has doubled. */
    URGENT,
    STALE,
    /** Only one who asks for the best counts needs one. */
    SLIGHT,
    NONE
  }

  private CountSchedule() {}

  /** The table must have a snapshot. */
  public static Need needOf(TableMetadata table, long now) {
    if (StatisticsEntries.isAnalyzed(table)
        || CountedColumns.of(table.schema(), Set.of()).isEmpty()) {
      return Need.NONE;
    }
    if (table.properties().containsKey(CountState.UNFINISHED)) {
      return Need.URGENT;
    }
    long rows = CountState.rowsOf(table.currentSnapshot());
    StatisticsFile entry = StatisticsEntries.newest(table).orElse(null);
    if (entry == null) {
      if (rows == 0) {
        return Need.NONE;
      }
      return mayReplaceLostCounts(table, rows, now) ? Need.URGENT : Need.SLIGHT;
    }
    CountState count = CountState.ofEntry(entry, table);
    if (rows > 2 * count.rows()
        || (rows > 0 && (!StatisticsEntries.areFound(table) || lacksColumn(table, entry, count)))) {
      return Need.URGENT;
    }
    ChangesSinceCount changes = ChangesSinceCount.of(table, count);
    long many = Math.max(MIN_ROWS, count.rows() / SHARE);
    long age = now - count.millis();
    if (Math.abs(rows - count.rows()) >= many
        || changes.changedRows() >= Math.max(MIN_ROWS, count.rows())
        || (changes.changedRows() >= many && age >= AFTER_MANY_UPDATES.toMillis())
        || (changes.any() && age >= AFTER_ANY_CHANGE.toMillis())) {
      return Need.STALE;
    }
    return changes.any() ? Need.SLIGHT : Need.NONE;
  }

  /**
   * Another engine's expiry takes counts away with their snapshot. If that snapshot is still there,
   * a user has dropped them or the catalog keeps none, and counting again would never end.
   */
  private static boolean mayReplaceLostCounts(TableMetadata table, long rows, long now) {
    CountState lost = CountState.read(table, CountState.FINISHED).orElse(null);
    return lost == null
        || (!StatisticsEntries.isReached(table, lost.snapshotId())
            && (rows <= SMALL_TABLE_ROWS || now - lost.millis() >= AFTER_ANY_CHANGE.toMillis()));
  }

  private static boolean lacksColumn(TableMetadata table, StatisticsFile entry, CountState count) {
    Set<Integer> counted = StatisticsEntries.countedIds(entry);
    return CountedColumns.of(table.schema(), counted).stream()
        .anyMatch(field -> !counted.contains(field.fieldId()) || count.isWidened(field));
  }
}

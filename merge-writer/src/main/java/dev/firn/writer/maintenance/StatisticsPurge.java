package dev.firn.writer.maintenance;

import dev.firn.catalog.table.SnapshotTags;
import dev.firn.writer.internal.statistics.CountState;
import dev.firn.writer.internal.statistics.StatisticsEntries;
import dev.firn.writer.spec.TableSpec;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;

/**
 * Removes the statistics that may tell of values which are to be hidden, whoever wrote them: a
 * sketch has the hashes of some values, and of all in a column that has few.
 */
public final class StatisticsPurge {
  private StatisticsPurge() {}

  /**
   * Leaves only the counts of the copy that hid the values, and gives those to the current
   * snapshot. The files go first, so that a crash cannot leave one that nothing points to.
   */
  public static void run(Table table) {
    TableMetadata before = ((HasTableOperations) table).operations().refresh();
    Set<String> tainted = StatisticsEntries.locations(before);
    if (tainted.isEmpty() && !before.properties().containsKey(CountState.FINISHED)) {
      return;
    }
    clean(before).map(StatisticsFile::path).ifPresent(tainted::remove);
    tainted.forEach(table.io()::deleteFile);
    SnapshotTags.commitWithRetries(table, StatisticsPurge::withCleanCounts);
  }

  private static TableMetadata withCleanCounts(TableMetadata table) {
    TableMetadata.Builder next = TableMetadata.buildFrom(table);
    table.statisticsFiles().forEach(entry -> next.removeStatistics(entry.snapshotId()));
    StatisticsFile clean = clean(table).orElse(null);
    if (clean == null) {
      return next.removeProperties(Set.of(CountState.FINISHED, CountState.UNFINISHED)).build();
    }
    return next.setStatistics(
            StatisticsEntries.copyFor(table.currentSnapshot().snapshotId(), clean))
        .removeProperties(Set.of(CountState.UNFINISHED))
        .build();
  }

  /** Maintenance counts nothing while a purge is pending, so later counts are a copy's. */
  private static Optional<StatisticsFile> clean(TableMetadata table) {
    long taintedUpTo = table.propertyAsLong(TableSpec.PURGE_PENDING, Long.MAX_VALUE);
    CountState state = CountState.read(table, CountState.FINISHED).orElse(null);
    if (state == null || state.sequence() <= taintedUpTo) {
      return Optional.empty();
    }
    return table.statisticsFiles().stream()
        .filter(entry -> entry.path().equals(state.location()))
        .filter(
            entry ->
                StatisticsEntries.countedIds(entry).stream()
                    .allMatch(id -> table.schema().findField(id) != null))
        .findAny();
  }
}

package dev.firn.writer.maintenance;

import dev.firn.catalog.failure.Failures;
import dev.firn.writer.internal.commit.CommitRetryLoop.UnknownOutcomeException;
import dev.firn.writer.internal.commit.PendingCommit;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.KeyOrder;
import dev.firn.writer.internal.statistics.CountSchedule;
import dev.firn.writer.internal.statistics.CountState;
import dev.firn.writer.internal.statistics.StatisticsEntries;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.spec.TableRedefinedException;
import dev.firn.writer.spec.TableSpec;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Plans and commits the distinct counts of one writer's table, and declares the sort order of a
 * table that lacks it, for {@link TableMaintenance}. Both only help planners, so a failure is a
 * warning. If it concerns more than these, the writer's next commit meets it too.
 */
final class TableStatistics {
  private static final Logger LOG = LoggerFactory.getLogger(TableStatistics.class);

  /** Keeps a small table whose rows all change with each commit from being counted as often. */
  private static final Duration MIN_INTERVAL = Duration.ofMinutes(1);

  private static final Duration RETRY_DELAY = Duration.ofMinutes(10);

  private final TableCommitter committer;
  private final PendingCommit pending;
  private @Nullable DistinctCount underWay;
  private long countedSnapshotId = -1;
  private long routineFromMillis;
  private long retryFromMillis;
  private boolean hasTriedOrder;

  TableStatistics(TableCommitter committer, PendingCommit pending) {
    this.committer = committer;
    this.pending = pending;
  }

  /** Plans no count beside the one that an earlier writer has started. */
  void takeOver(TableStatistics earlier) {
    underWay = earlier.underWay;
  }

  /** Whether there is anything to do, now or after a pause. Makes no request. */
  boolean hasWork(Effort effort) {
    return lacksOrder() || isWanted(need(System.currentTimeMillis()), effort);
  }

  /** Commits the sort order of a table that has had no commit since an earlier release wrote it. */
  void declareOrder() {
    if (!lacksOrder() || !isReady()) {
      return;
    }
    hasTriedOrder = true;
    KeyOrder order = pending.layout().keyOrder();
    try {
      pending.reloadAndTry(
          () -> {
            TableMetadata table = committer.base();
            return order.isDeclaredIn(table)
                || committer.compareAndSwap(
                    order.declare(table, TableMetadata.buildFrom(table)).build(),
                    order::isDeclaredIn);
          });
    } catch (RuntimeException e) {
      LOG.warn(
          "Could not declare the sort order of {}: {}. Its next commit does that.",
          committer.name(),
          Failures.describe(e));
    }
  }

  /** Makes no request. */
  Optional<DistinctCount> plan(Effort effort, long maxCost) {
    long now = System.currentTimeMillis();
    if ((underWay != null && !underWay.isClosed()) || now < retryFromMillis) {
      return Optional.empty();
    }
    CountSchedule.Need need = need(now);
    if (!isWanted(need, effort)
        || (need != CountSchedule.Need.URGENT
            && effort == Effort.ROUTINE
            && now < routineFromMillis)
        || !isReady()) {
      return Optional.empty();
    }
    DistinctCount count = new DistinctCount(committer.name(), committer.base(), committer.io());
    if (count.cost() > maxCost) {
      return Optional.empty();
    }
    underWay = count;
    return Optional.of(count);
  }

  void commit(DistinctCount count) {
    long now = System.currentTimeMillis();
    routineFromMillis = now + MIN_INTERVAL.toMillis();
    try {
      DistinctCount.Result result = count.result();
      pending.reloadAndTry(() -> tryCommit(count, result));
    } catch (TableRedefinedException e) {
      // The writer that takes this one's place counts again.
      retryFromMillis = now + RETRY_DELAY.toMillis();
    } catch (RuntimeException e) {
      retryFromMillis = now + RETRY_DELAY.toMillis();
      LOG.warn(
          "Could not count the distinct values of {}: {}. Its rows are intact, and Firn tries again"
              + " later.",
          committer.name(),
          Failures.describe(e));
    }
  }

  private boolean tryCommit(DistinctCount count, DistinctCount.Result result)
      throws UnknownOutcomeException {
    TableMetadata table = committer.base();
    if (!isReady() || isOvertaken(count.table(), table)) {
      return true;
    }
    String property = result.finished() ? CountState.FINISHED : CountState.UNFINISHED;
    String state = result.state().toJson();
    TableMetadata next =
        result.finished()
            ? StatisticsEntries.withCounts(table, result.file(), result.state())
            : TableMetadata.buildFrom(table).setProperties(Map.of(property, state)).build();
    count.setMayBeCommitted(true);
    if (!committer.compareAndSwap(next, latest -> state.equals(latest.property(property, "")))) {
      count.setMayBeCommitted(false);
      return false;
    }
    countedSnapshotId = result.finished() ? result.state().snapshotId() : -1;
    StatisticsEntries.deleteUnlisted(
        StatisticsEntries.replaced(table, next),
        () -> {
          pending.reload();
          return committer.base();
        },
        committer.io());
    return true;
  }

  /** Whether the table has got other counts since, or has lost what was counted or a column. */
  private static boolean isOvertaken(TableMetadata counted, TableMetadata now) {
    return !counted.uuid().equals(now.uuid())
        || StatisticsEntries.isAnalyzed(now)
        || Stream.of(CountState.FINISHED, CountState.UNFINISHED)
            .anyMatch(
                key -> !Objects.equals(counted.properties().get(key), now.properties().get(key)))
        || counted.schema().columns().stream()
            .anyMatch(field -> now.schema().findField(field.fieldId()) == null);
  }

  private CountSchedule.Need need(long now) {
    TableMetadata table = committer.base();
    return table.currentSnapshot() == null
            || table.currentSnapshot().snapshotId() == countedSnapshotId
        ? CountSchedule.Need.NONE
        : CountSchedule.needOf(table, now);
  }

  private static boolean isWanted(CountSchedule.Need need, Effort effort) {
    return switch (need) {
      case URGENT, STALE -> true;
      case SLIGHT -> effort != Effort.ROUTINE;
      case NONE -> false;
    };
  }

  private boolean lacksOrder() {
    return !hasTriedOrder && !pending.layout().keyOrder().isDeclaredIn(committer.base());
  }

  /** While a purge is pending, a count could take up values that are to be hidden. */
  private boolean isReady() {
    TableMetadata table = committer.base();
    return !pending.hasFiles()
        && !table.properties().containsKey(TableSpec.PURGE_PENDING)
        && pending.layout().isStoredIn(table)
        && committer.isSettled();
  }
}

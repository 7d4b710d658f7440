package dev.firn.engine.runtime;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.storage.MetadataCache;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.absence.LogHoldPolicy;
import dev.firn.engine.internal.apply.LongWorkException;
import dev.firn.engine.internal.job.SnapshotWait;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.TableRedefinedException;
import dev.firn.writer.table.OutsideChanges;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides what follows a failure of one table: another try, a new copy, or parking. It only takes
 * notes, and a new plan must follow before the log is acknowledged again, unless the caller has
 * seen to the table's hold.
 */
final class TableFailureHandler {
  private static final Logger LOG = LoggerFactory.getLogger(TableFailureHandler.class);
  private static final int MAX_SETBACKS = 12;
  private static final Duration MAX_RETRY_DELAY = Duration.ofMinutes(5);
  private static final Duration MAX_SNAPSHOT_DELAY = Duration.ofSeconds(30);

  /** A service parks a table that has waited this long for a snapshot, so that someone is told. */
  private static final Duration SERVICE_SNAPSHOT_TIMEOUT = Duration.ofMinutes(10);

  private record LostSync(String reason, TableFingerprint fingerprint) {}

  private final PipelineContext context;
  private final SessionGoal goal;
  private final CheckpointTable checkpoints;
  private final AbsentTables absent;
  private final LogHoldPolicy holds;
  private final SessionTasks tasks;
  private final Map<TableName, LostSync> outOfSync = new HashMap<>();
  private final Map<TableName, LostSync> plannedOutOfSync = new HashMap<>();
  private final Map<TableName, String> toPark = new HashMap<>();

  private final Duration syncSnapshotTimeout = SnapshotWait.commandTimeout();

  private Map<TableName, SourceTable> described = Map.of();

  TableFailureHandler(
      PipelineContext context,
      SessionGoal goal,
      CheckpointTable checkpoints,
      AbsentTables absent,
      LogHoldPolicy holds,
      SessionTasks tasks) {
    this.context = context;
    this.goal = goal;
    this.checkpoints = checkpoints;
    this.absent = absent;
    this.holds = holds;
    this.tasks = tasks;
  }

  /** Takes the tables as the current plan has them. */
  void setDescribed(Map<TableName, SourceTable> tables) {
    described = tables;
  }

  /**
   * Records a failure of the work on a table, or throws it if it is not that table's alone.
   *
   * @param took how long the work had gone on
   */
  void record(LakeTable target, RuntimeException failure, Duration took) {
    RuntimeException own =
        TableFailures.namingTables(failure).stream()
            .filter(named -> TableFailures.tableOf(named).equals(Optional.of(target.source())))
            .findFirst()
            .orElse(failure);
    if (!TableFailures.concernsOneTable(own)) {
      throw own;
    }
    AbsentTable table = absent.add(target);
    if (own instanceof LongWorkException) {
      LOG.info("{} leaves the stream. {}", target.name(), own.getMessage());
      table.retries().markLongWork();
    } else if (own instanceof TableUnavailableException unavailable) {
      park(target, unavailable.reason(), took);
    } else if (own instanceof SnapshotUnavailableException) {
      // It has had a snapshot, and lost it.
      if (took.compareTo(syncSnapshotTimeout) > 0 || table.giveWayBudget().mayGiveWay()) {
        table.retries().endWait();
      }
      table.giveWayBudget().recordGaveWay();
      waitForSnapshot(target, String.valueOf(own.getMessage()));
    } else if (own instanceof ParkTableException) {
      toPark.put(target.source(), String.valueOf(own.getMessage()));
    } else if (own instanceof TableOutOfSyncException lost && lost.isPermanent()) {
      toPark.put(target.source(), "It cannot be followed, because " + lost.reason());
    } else if (own instanceof TableOutOfSyncException lost) {
      noteOutOfSync(target, lost.reason());
      recordSetback(target, lost.reason());
    } else if (own instanceof TableRedefinedException
        || own.getCause() instanceof OutsideChanges.Conflict) {
      recordSetback(target, String.valueOf(own.getMessage()));
    } else if (table.retries().countLakeFailure() == 1 && !table.isParked()) {
      // Another engine may just have replaced a file, so it gets a second try at once.
      LOG.debug("Trying {} again", target.name(), own);
    } else {
      requireAlone(target.name(), own);
      if (!(own instanceof FirnException) && !table.isParked()) {
        LOG.warn("The work on {} has failed.", target.name(), own);
      }
      MetadataCache.forget(target.table().io(), target.table().location());
      park(target, TableFailures.explain(own), took);
    }
  }

  /**
   * The same for a failure that a stream has thrown. A change that cannot be read stays in the log
   * when its row is mended. So once the table has failed there for as long as a copy would take, it
   * is copied instead.
   */
  void recordFromLog(LakeTable target, RuntimeException failure) {
    boolean again = absent.find(target.source()).filter(AbsentTable::hasFailed).isPresent();
    record(target, failure, Duration.ZERO);
    AbsentTable table = absent.add(target);
    if (again
        && failure instanceof TableUnavailableException
        && holds.isCopyCheaper(described.get(target.source()), target, table.age())) {
      noteOutOfSync(target, "one of its changes in the log cannot be read");
      table.markStale(target.position());
      table.retries().tryNow();
    }
  }

  /**
   * Throws a failure that is not one table's alone. A server's error is, if the lake still takes a
   * checkpoint. Once the table is parked, the other tables' checkpoints show that.
   */
  void requireAlone(String table, RuntimeException failure) {
    if (!TableFailures.concernsOneTable(failure)) {
      throw failure;
    }
    if (Failures.isServerError(failure)
        && absent.named(table).filter(AbsentTable::isParked).isEmpty()) {
      try {
        checkpoints.write(checkpoints.last().orElseThrow(() -> failure));
      } catch (RuntimeException e) {
        // Without its cause, so that no caller takes this too for one table's failure.
        FirnException outage =
            new FirnException.OutsideFailure(
                "The lake in %s failed: %s. Nothing is lost; try again."
                    .formatted(context.settings().lake(), TableFailures.describeAnswer(e)));
        outage.addSuppressed(e);
        throw outage;
      }
    }
  }

  /** Records that a change of the table has spoilt the work on it, which is done again at once. */
  void recordSetback(LakeTable target, String reason) {
    LOG.debug("{} starts over: {}", target.name(), reason);
    if (absent.add(target).retries().countSetback() >= MAX_SETBACKS) {
      park(
          target,
          "It keeps changing before Firn can catch up; last, %s. Nothing is lost, and Firn tries again."
              .formatted(reason),
          Duration.ZERO);
    }
  }

  /** Lets a table wait for a snapshot, and parks it once that has taken too long. */
  void waitForSnapshot(LakeTable target, String reason) {
    AbsentTable table = absent.add(target);
    Duration timeout = goal.isContinuous() ? SERVICE_SNAPSHOT_TIMEOUT : syncSnapshotTimeout;
    boolean overdue = table.retries().waited().compareTo(timeout) >= 0;
    if (overdue || table.isParked()) {
      absent.park(table, reason, false);
    } else {
      if (table.reason().isEmpty()) {
        LOG.info("{} waits, and the other tables go on. {}", target.name(), reason);
      }
      table.explain(reason);
      context.control().activity().waits().set(target.source(), reason);
    }
    if (overdue) {
      giveUpRequest(target);
    }
    if (overdue && !goal.isContinuous()) {
      table.retries().giveUp();
    } else {
      Duration maxDelay = goal.isContinuous() ? MAX_SNAPSHOT_DELAY : timeout.dividedBy(5);
      table.retries().backOff(maxDelay, Duration.ZERO);
    }
  }

  /** Parks a table until a try succeeds. A service tries after a delay, and a sync only once. */
  void park(AbsentTable table, String reason, Duration took) {
    absent.park(table, reason, true);
    table.retries().setNeedsSharedStream(false);
    if (goal.isContinuous()) {
      table.retries().backOff(MAX_RETRY_DELAY, took);
    } else {
      table.retries().giveUp();
    }
  }

  /** A requested copy is tried once. After that it is left to the table's own retries. */
  void giveUpRequest(LakeTable target) {
    if (tasks.isCopyDue(target.name()) && !(context.source() instanceof SupportsReplay)) {
      absent.add(target).markStale(target.position());
    }
    tasks.served(target.name());
  }

  /** Why a table is to be parked until a person asks for a copy, if it is. */
  Optional<String> takeCauseToPark(TableName table) {
    return Optional.ofNullable(toPark.remove(table));
  }

  /**
   * Why the log could not be applied to a table. If there has been DDL since, that explains the
   * failure, and the plan handles it. Only otherwise does the table need a new copy.
   */
  Optional<String> takeOutOfSync(SourceTable table) {
    return Optional.ofNullable(
            plannedOutOfSync.compute(table.name(), (name, before) -> outOfSync.remove(name)))
        .filter(lost -> lost.fingerprint.equals(table.fingerprint()))
        .map(LostSync::reason);
  }

  /** Undoes {@link #takeOutOfSync} for a table whose plan is not carried out. */
  void keepOutOfSync(TableName table) {
    Optional.ofNullable(plannedOutOfSync.remove(table))
        .ifPresent(lost -> outOfSync.put(table, lost));
  }

  private void park(LakeTable target, String reason, Duration took) {
    park(absent.add(target), reason, took);
    giveUpRequest(target);
  }

  private void noteOutOfSync(LakeTable target, String reason) {
    SourceTable before = described.get(target.source());
    if (before != null) {
      outOfSync.put(target.source(), new LostSync(reason, before.fingerprint()));
    }
  }
}

package dev.firn.engine.internal.run;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.hiding.HiddenColumns;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.Planner;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.MaintenanceSettings;
import dev.firn.engine.internal.settings.Nearest;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.SupportsTableCapture;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.TableRedefinedException;
import dev.firn.writer.internal.Upkeep;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A pipeline at work, for as long as one connection to the source lasts.
 *
 * <p>Work goes in rounds. Each describes the source, plans every table from what the lake has
 * stored, starts the copies that are due, and streams the other tables from the earliest position
 * that any of them has; each table skips the transactions that it has already. Whatever upsets a
 * round, be it DDL, a new table, a finished copy or a change that cannot be applied, simply ends
 * it, and the next one starts from the lake, as a new process would. There is no other way back
 * from anything.
 *
 * <p><b>The hand-over from copy to stream.</b> A copy shows the source at one position, and is
 * committed with it. Copies outlive rounds, and other tables stream on meanwhile; so while a copy
 * is under way, and until a round follows its table, the log is acknowledged no further than the
 * copy's position. The next round then rewinds to there.
 *
 * <p><b>Order.</b> Tables commit, then the checkpoint, then the log is acknowledged. A crash
 * between any two leaves tables that are ahead of the checkpoint and a log that is behind it, both
 * harmless.
 */
final class Run implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Run.class);
  private static final int MOST_UPSETS = 12;
  private static final Duration RECOPY_INTERVAL = Duration.ofMinutes(5);

  private final Resources resources;
  private final Source source;
  private final Goal goal;
  private final Checkpoints checkpoints;
  private final Copier copier;
  private final Map<TableName, String> outOfStep = new HashMap<>();
  private final Map<TableName, String> toPark = new HashMap<>();
  private final Map<String, String> parked = new TreeMap<>();
  private Map<TableName, SourceTable> described = Map.of();
  private List<LakeTable> planned = List.of();
  private boolean historyChecked;

  Run(Resources resources, Goal goal) {
    this.resources = resources;
    this.source = resources.source();
    this.goal = goal;
    this.checkpoints = Checkpoints.open(resources);
    this.copier = new Copier(resources);
  }

  Outcome execute() {
    Control control = resources.control();
    Activity activity = control.activity();
    Instant started = Instant.now();
    long rowsBefore = activity.rowsRead();
    long changesBefore = activity.commits().changes();
    Round.End end = Round.End.AGAIN;
    int upsets = 0;
    while (end == Round.End.AGAIN && !control.isCutShort()) {
      Optional<Checkpoint> before = checkpoints.last();
      try {
        end = round();
      } catch (NumbersOutgrown outgrown) {
        LOG.debug("Starting a new round", outgrown);
      } catch (Replan
          | OutOfStep
          | Parking
          | TableRedefinedException
          | AlreadyExistsException upset) {
        note(upset);
        upsets = checkpoints.last().equals(before) ? upsets + 1 : 1;
        if (upsets == MOST_UPSETS) {
          throw new FirnException.OutsideFailure(
              "The source keeps changing before Firn can catch up; last, %s. Nothing is lost; try again."
                  .formatted(upset.getMessage()),
              upset);
        }
      }
    }
    if (end == Round.End.DONE && goal.extent() == Goal.Extent.CATCH_UP) {
      activity.caughtUpTo(started);
    }
    MaintenanceSettings maintenance = resources.settings().maintenance();
    if (goal.extent() == Goal.Extent.CATCH_UP && maintenance.enabled() && !control.isCutShort()) {
      copier.close();
      Maintenance.finish(
          resources, checkpoints, planned, Upkeep.Effort.ROUTINE, maintenance.budget());
    }
    return new Outcome(
        end == Round.End.DONE,
        end != Round.End.DONE && control.isCutShort(),
        checkpoints.last(),
        activity.rowsRead() - rowsBefore,
        activity.commits().changes() - changesBefore,
        parked);
  }

  @Override
  public void close() {
    try (checkpoints) {
      copier.close();
    }
  }

  private void note(RuntimeException upset) {
    LOG.debug("Starting a new round", upset);
    for (Throwable other : upset.getSuppressed()) {
      if (other instanceof OutOfStep step) {
        note(step);
      }
    }
    if (upset instanceof Parking parking) {
      toPark.put(parking.table(), String.valueOf(parking.getMessage()));
    } else if (upset instanceof OutOfStep step && step.isForGood()) {
      toPark.put(step.table(), "It cannot be followed, because " + step.reason());
    } else if (upset instanceof OutOfStep step) {
      // DDL since the round began explains a surprise, and the next plan will allow for it.
      SourceTable before = described.get(step.table());
      SourceTable now = resources.describe().get(step.table());
      if (before != null && now != null && before.fingerprint().equals(now.fingerprint())) {
        outOfStep.put(step.table(), step.reason());
      }
    }
  }

  private Round.End round() {
    copier.commitFinished();
    copier.forgetCommitted();
    Optional<Source.LogState> log = source.log();
    boolean freshLog = needsFreshLog(log);
    LakeTables lakeTables = new LakeTables(resources.lake(), resources.settings());
    Planner planner = new Planner(resources.settings(), resources::rule, source, lakeTables);
    HiddenColumns hidden = describe(lakeTables);
    List<TableName> names = List.copyOf(described.keySet());
    Map<TableName, LakeTable> targets = planner.targets(List.copyOf(described.values()));
    checkRequests(targets.values());
    for (LakeTable target : targets.values()) {
      if (!copier.isCopying(target.source())) {
        if (hidden.outdatesFirstCopy(target.source())) {
          Purge.removeLeftovers(resources, target);
        }
        Purge.ifPending(resources, target);
      }
    }
    hidden.store(targets.values());
    if (source instanceof SupportsTableCapture capture
        && capture.setCapturedTables(
            described.values().stream()
                .filter(table -> table.whyNotFollowed().isEmpty())
                .toList())) {
      hidden = describe(lakeTables);
      if (!names.equals(List.copyOf(described.keySet()))) {
        throw new Replan("a table came or went");
      }
      hidden.store(targets.values());
    }
    try (SharedSnapshot snapshot =
        new SharedSnapshot(freshLog ? source::restartLog : source::snapshot)) {
      SourcePosition logStart = freshLog ? snapshot.get().position() : log.orElseThrow().start();
      List<TablePlan> plans = new ArrayList<>();
      described.values().stream()
          .filter(table -> !copier.isCopying(table.name()))
          .forEach(
              table ->
                  plans.add(
                      plan(planner, table, requireNonNull(targets.get(table.name())), logStart)));
      vanished(lakeTables, targets.values()).forEach(target -> plans.add(planner.dropped(target)));
      planned =
          Stream.concat(targets.values().stream(), plans.stream().map(TablePlan::target))
              .distinct()
              .toList();
      Round round = new Round(resources, goal, checkpoints, copier, snapshot, described);
      plans.forEach(plan -> admit(plan, round, logStart));
      return round.run(logStart, freshLog || checkpoints.last().isEmpty(), this::isRecopyDue);
    }
  }

  private HiddenColumns describe(LakeTables lakeTables) {
    HiddenColumns hidden = resources.decideColumns(lakeTables, checkpoints.last());
    hidden.requireSameKey(goal.recopy()::includes);
    described = resources.withoutHiddenValues(hidden.tables());
    return hidden;
  }

  private boolean needsFreshLog(Optional<Source.LogState> log) {
    Checkpoint checkpoint = checkpoints.last().orElse(null);
    if (checkpoint == null) {
      // The first checkpoint of an earlier instance may yet land, and would need the log it began.
      return goal.recopy().all() || log.filter(kept -> kept.broken().isEmpty()).isEmpty();
    }
    Optional<String> gap = LogCheck.gap(source, log, checkpoint);
    if (gap.isEmpty() && !historyChecked) {
      gap = LogCheck.otherHistory(source, log.orElseThrow(), checkpoint);
    }
    historyChecked = true;
    if (gap.isPresent()) {
      checkpoints.requireUnmoved();
    }
    if (gap.isPresent() && !(goal.recopy().all() && copier.hasNeverCopied())) {
      throw new FirnException.NeedsDecision(LogCheck.explain(source, gap.get(), checkpoint));
    }
    return gap.isPresent();
  }

  private void checkRequests(Collection<LakeTable> targets) {
    List<String> names = targets.stream().map(LakeTable::name).toList();
    for (String name : goal.recopy().tables()) {
      if (!names.contains(name)) {
        throw new FirnException.BadSettings(
            "The pipeline has no table %s to copy again.%s"
                .formatted(name, Nearest.hint(name, names)));
      }
    }
  }

  private TablePlan plan(
      Planner planner, SourceTable table, LakeTable target, SourcePosition logStart) {
    String cause = toPark.remove(table.name());
    if (cause != null) {
      return planner.park(target, cause);
    }
    Optional<Duration> sinceCopy = copier.sinceCopied(table.name());
    TableState state = TableState.of(target.table(), resources.settings().name());
    if (state.status() == TableState.Status.COPIED
        && table.whyNotFollowed().isPresent()
        && sinceCopy.isPresent()
        && !isRecopyDue(table.name())) {
      return new TablePlan.Rest(target, state);
    }
    if (isRecopyDue(table.name())) {
      copier.forgetCopied(table.name());
    }
    Planner.Knowledge known =
        new Planner.Knowledge(
            checkpoints
                .last()
                .filter(checkpoint -> checkpoint.isLive(target.name()))
                .map(Checkpoint::position),
            // One that this run has had to park again has had its try.
            goal.recopy().includes(target.name())
                && sinceCopy.isEmpty()
                && !parked.containsKey(target.name()),
            Optional.ofNullable(outOfStep.remove(table.name())));
    TablePlan plan =
        new ExactNumbers(resources, goal, planner)
            .plan(table, target, () -> planner.plan(table, target, known, logStart));
    return Purge.obstacle(resources, plan)
        .map(obstacle -> planner.park(target, obstacle))
        .orElse(plan);
  }

  /** A service copies the tables that the log cannot follow every few minutes. */
  private boolean isRecopyDue(TableName table) {
    Duration interval =
        Collections.max(List.of(RECOPY_INTERVAL, resources.settings().commit().interval()));
    return goal.isContinuous()
        && copier.sinceCopied(table).filter(age -> age.compareTo(interval) >= 0).isPresent();
  }

  /**
   * The tables of the last checkpoint that the file still asks for, but the source no longer has.
   */
  private List<LakeTable> vanished(LakeTables lakeTables, Collection<LakeTable> present) {
    Set<String> names = present.stream().map(LakeTable::name).collect(Collectors.toSet());
    return checkpoints.last().stream()
        .flatMap(checkpoint -> checkpoint.tables().stream())
        .filter(entry -> !names.contains(entry.table()))
        .flatMap(entry -> lakeTables.named(TableIdentifier.parse(entry.table())).stream())
        .filter(
            table -> !described.containsKey(table.source()) && !copier.isCopying(table.source()))
        .filter(table -> resources.settings().ruleFor(table.source()).isPresent())
        .toList();
  }

  private void admit(TablePlan plan, Round round, SourcePosition logStart) {
    parked.remove(plan.target().name());
    if (!(plan instanceof TablePlan.Rest rest)) {
      round.add(plan);
      return;
    }
    LakeTable target = rest.target();
    TableState state = rest.state();
    try (MergeWriter writer = resources.writer(target.table(), rest.shape())) {
      if (!state.equals(TableState.of(target.table(), resources.settings().name()))) {
        // An unfinished copy would be taken up again, whatever the table's state.
        writer.discardStage();
        writer.commit(
            new Commit(
                Commit.Kind.CHANGES, writer.position().orElse(logStart.text()), state.toJson()));
        LOG.warn("{} is {}. {}", target.name(), state.status().label(), state.reason());
      }
      round.add(new Checkpoint.Entry(target.name(), state.status(), writer.snapshotId()));
      MaintenanceSettings maintenance = resources.settings().maintenance();
      // A table that is copied again and again would otherwise keep every copy.
      if (goal.isContinuous()
          && maintenance.enabled()
          && state.status() != TableState.Status.PARKED) {
        writer
            .upkeep()
            .expire(
                maintenance.retention(),
                Upkeep.Effort.ROUTINE,
                checkpoints.snapshotOf(target.name()))
            .ifPresent(Runnable::run);
      }
    }
    if (state.status() == TableState.Status.PARKED) {
      parked.put(target.name(), state.reason());
    }
  }
}

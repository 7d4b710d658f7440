package dev.firn.engine.runtime;

import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableConditions;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.copy.HiddenValuePurger;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TableState;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.table.PendingTable;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * The first step of a cycle: describes the source, finds or creates each table in the lake, stores
 * which of its columns are hidden, and has the source capture it. A table for which one of these
 * fails is parked.
 */
final class TableResolution {
  private final SessionState session;
  private final PipelineContext context;
  private final AbsentTables absent;
  private final LakeTableResolver lakeTables;
  private final TablePlanner planner;
  private final Map<TableName, String> refused = new LinkedHashMap<>();

  private final TableLoading loading;

  /** The tables that wait for a description, and for which. */
  private final Map<TableName, PendingTable> waiting = new LinkedHashMap<>();

  private Map<TableName, SourceTable> described = Map.of();
  private Map<TableName, LakeTable> targets = Map.of();

  private TableResolution(SessionState session) {
    this.session = session;
    this.context = session.context();
    this.absent = session.absent();
    this.lakeTables = session.checkpoints().newResolver();
    this.loading = new TableLoading(session, lakeTables);
    this.planner =
        new TablePlanner(context.settings(), context::rule, context.source(), lakeTables);
  }

  /** Returns empty if a table has come or gone meanwhile. */
  static Optional<ResolvedTables> run(SessionState session) {
    return new TableResolution(session).resolve();
  }

  /**
   * Whether a mistake in the file should park a table, and not end the command. It should once
   * there are tables that would be held back.
   */
  static boolean parksForMistakes(SessionState session) {
    return session.checkpoints().last().filter(last -> !last.tables().isEmpty()).isPresent();
  }

  private Optional<ResolvedTables> resolve() {
    List<SourceTable> tables = context.describeSource();
    session.idleTables().take(context.withoutHiddenValues(tables)).forEach(lakeTables::reuse);
    refused.putAll(loading.load(tables));
    // With a newer checkpoint than this session's, the log and these tables would mislead the plan.
    context.requireNotOvertaken();
    HiddenColumns hidden = decideColumns(tables);
    register();
    targets =
        planner.resolveTargets(
            described.values().stream().filter(t -> !refused.containsKey(t.name())).toList(),
            this::refuse,
            this::failToCreate);
    // Those that wait for a table that cannot be loaded.
    refused
        .keySet()
        .forEach(
            name ->
                lakeTables
                    .find(name, context.rule(name))
                    .ifPresent(target -> targets.put(name, target)));
    targets.values().forEach(absent::resolved);
    described.values().stream()
        .filter(PendingTable.class::isInstance)
        .forEach(table -> waiting.put(table.name(), (PendingTable) table));
    waiting.forEach(this::awaitDescription);
    List<LakeTable> dropped = droppedTables();
    session.idleTables().keepDropped(dropped);
    loading.parkThoseWithoutSource();
    parkTablesWithoutTarget();
    described.values().forEach(this::noteWithheld);
    report(dropped);
    store(hidden, true);
    if (capture()) {
      List<TableName> names = List.copyOf(described.keySet());
      hidden = decideColumns(context.describeSource());
      if (!names.equals(List.copyOf(described.keySet()))) {
        return Optional.empty();
      }
      store(hidden, false);
    }
    return Optional.of(
        new ResolvedTables(lakeTables, planner, described, targets, refused, dropped));
  }

  private HiddenColumns decideColumns(List<SourceTable> tables) {
    if (!loading.unloadableNames().isEmpty()) {
      tables.forEach(this::refuseIfItMayInherit);
    }
    HiddenColumns hidden =
        context.decideColumns(
            tables, lakeTables, session.checkpoints().last(), this::refuseShadowed);
    hidden.requireSameMaskKey(session.tasks()::asksForCopy);
    described = context.withoutHiddenValues(hidden.tables());
    session.failures().setDescribed(described);
    return hidden;
  }

  /** Stores the names of the new tables in one commit, before any of them is created. */
  private void register() {
    lakeTables.register(
        described.values().stream()
            .filter(
                table -> !refused.containsKey(table.name()) && !TablePlanner.isUndescribed(table))
            .map(SourceTable::name)
            .toList(),
        session.checkpoints().last().map(Checkpoint::tableNames).orElse(List.of()));
  }

  /** At the start a person is there to mend the file. Later, the other tables must go on. */
  private void refuseShadowed(TableName table, FirnException mistake) {
    if (context.control().activity().tables().all().isEmpty()) {
      throw mistake;
    }
    refused.putIfAbsent(table, String.valueOf(mistake.getMessage()));
  }

  /**
   * A table that cannot be loaded may say that a new table's or a new column's values are hidden.
   */
  private void refuseIfItMayInherit(SourceTable table) {
    if (refused.containsKey(table.name())) {
      return;
    }
    Optional<TableState> stored =
        lakeTables
            .find(table.name(), context.rule(table.name()))
            .map(LakeTable::state)
            .filter(TableState::hasContent);
    if (stored.isEmpty()
        || (context.settings().hidesColumns() && stored.get().lacksColumnsOf(table))) {
      refused.put(
          table.name(),
          "It has new columns, and Firn cannot tell whether they have hidden values while %s cannot be read. Mend that table first."
              .formatted(String.join(", ", loading.unloadableNames())));
    }
  }

  private void refuse(SourceTable table, FirnException.BadSettings mistake) {
    // A rule may name the columns of a table that the source cannot describe just now.
    if (!parksForMistakes(session)
        && described.values().stream().noneMatch(TablePlanner::isUndescribed)) {
      throw mistake;
    }
    refused.put(table.name(), String.valueOf(mistake.getMessage()));
    for (SourceTable other : described.values()) {
      if (other instanceof PendingTable pending
          && context
              .settings()
              .ruleFor(table.name())
              .equals(context.settings().ruleFor(other.name()))) {
        waiting.put(table.name(), pending);
      }
    }
  }

  /** Leaves a table out of this plan. It has yet to be copied, so it needs none of the log. */
  private void awaitDescription(TableName name, PendingTable pending) {
    LakeTable target = targets.get(name);
    if (session.background().hasJob(name)) {
      return;
    }
    targets.remove(name);
    AbsentTable away =
        target == null ? absent.add(name, name.toString(), false) : absent.add(target);
    if (target != null) {
      away.markStale(target.position());
      away.hold(Optional.empty(), target.snapshotId());
    }
    String reason =
        name.equals(pending.name())
            ? pending.reason()
            : "It waits until the columns of %s are known, which has the same rule."
                .formatted(pending.name());
    away.explain(reason);
    context.control().activity().waits().setWorking(name, reason);
    session.background().planAfter(pending.done());
  }

  private void failToCreate(SourceTable table, RuntimeException failure) {
    if (!parksForMistakes(session)) {
      throw failure;
    }
    session.failures().requireAlone(table.name().toString(), failure);
    refused.put(table.name(), TableFailures.explain(failure));
  }

  private void parkTablesWithoutTarget() {
    for (SourceTable table : described.values()) {
      TableName name = table.name();
      if (targets.containsKey(name)
          || waiting.containsKey(name)
          || session.background().hasJob(name)) {
        continue;
      }
      String reason =
          Optional.ofNullable(refused.get(name)).or(table::whyUnavailable).orElseThrow();
      Optional<String> unloadable = loading.unloadableOf(name);
      AbsentTable away =
          absent.add(name, unloadable.orElse(name.toString()), unloadable.isPresent());
      if (unloadable.isPresent() && session.tasks().isCopyDue(away.name())) {
        // After a gap its position may be of the lost log, and look like one of the new log.
        away.markUnvouched();
      }
      away.hold(away.position(), away.snapshotId());
      away.limitHold(session.holds().maxLimit(), Optional.empty());
      session.tasks().served(away.name());
      if (unloadable.isEmpty()) {
        away.retries().tryNow();
        absent.park(away, reason, false);
      } else {
        loading.park(away, reason);
      }
    }
  }

  private void noteWithheld(SourceTable table) {
    LakeTable target = targets.get(table.name());
    if (session.background().hasJob(table.name())) {
      return;
    }
    if (target != null) {
      absent.noteWithheld(table, target);
    } else {
      absent.noteWithheld(
          table,
          Optional.of(TableFingerprint.NONE)
              .filter(unused -> loading.unloadableOf(table.name()).isEmpty()));
    }
  }

  /** Tells the session's other parts which tables there are. */
  private void report(List<LakeTable> dropped) {
    Set<TableName> present = new HashSet<>(described.keySet());
    dropped.forEach(table -> present.add(table.source()));

    absent.retain(
        name -> present.contains(name) || session.background().hasJob(name),
        loading.namesWithoutSource());
    List<String> names = new ArrayList<>();
    for (TableName name : described.keySet()) {
      LakeTable target = targets.get(name);
      names.add(target != null ? target.name() : absent.find(name).orElseThrow().name());
    }
    session.tasks().setTables(names);

    TableConditions conditions = context.control().activity().tables();
    Map<String, String> parked = absent.parked();
    conditions.found(
        targets.values().stream().filter(table -> !parked.containsKey(table.name())).toList());
    absent.all().stream().filter(AbsentTable::isParked).forEach(absent::report);
    Set<String> listed = new HashSet<>(names);
    dropped.forEach(table -> listed.add(table.name()));
    listed.addAll(loading.unloadableNames());
    conditions.retain(listed);
    session.parkedForGood().keySet().retainAll(listed);
  }

  /** No row may be read under decisions that are not stored. */
  private void store(HiddenColumns hidden, boolean first) {
    List<LakeTable> readable =
        targets.values().stream().filter(table -> !refused.containsKey(table.source())).toList();
    for (LakeTable target : readable) {
      if (first
          && !session.background().hasJob(target.source())
          && hidden.outdatesFirstCopy(target.source())) {
        HiddenValuePurger.removeLeftovers(context, target);
      }
    }
    hidden.store(
        readable,
        (target, failure) -> {
          session.failures().requireAlone(target.name(), failure);
          refused.put(target.source(), TableFailures.explain(failure));
        });
  }

  /** Returns whether that may have changed the tables' descriptions. */
  private boolean capture() {
    if (!(context.source() instanceof SupportsTableCapture capture)) {
      return false;
    }
    // A table that is parked stays captured, so that it can come back from the log.
    Map<TableName, SourceTable> wanted = new LinkedHashMap<>(described);
    wanted
        .values()
        .removeIf(
            table ->
                table.whyNotCaptured().isPresent()
                    || !(targets.containsKey(table.name())
                        || loading.unloadableOf(table.name()).isPresent()));
    // Each try may wait for a lock, and all tables with it.
    for (AbsentTable away : absent.all()) {
      if (away.retries().isUncaptured() && away.retries().isDue()) {
        away.retries().tryNow();
      } else if (away.retries().isUncaptured()) {
        away.source().ifPresent(wanted::remove);
      }
    }
    boolean changed = false;
    while (true) {
      try {
        return capture.setCapturedTables(List.copyOf(wanted.values())) || changed;
      } catch (RuntimeException e) {
        Map<TableName, String> unavailable = new HashMap<>();
        for (RuntimeException named : TableFailures.namingTables(e)) {
          if (named instanceof TableUnavailableException table
              && wanted.remove(table.table()) != null) {
            unavailable.put(table.table(), table.reason());
          }
        }
        if (unavailable.isEmpty()) {
          throw e;
        }
        unavailable.forEach(this::parkUncaptured);
        changed = true;
      }
    }
  }

  private void parkUncaptured(TableName name, String reason) {
    LakeTable target = targets.get(name);
    if (target != null && !session.background().hasJob(name)) {
      session.failures().record(target, new TableUnavailableException(name, reason), Duration.ZERO);
      absent.add(target).retries().markUncaptured();
    }
  }

  /**
   * The tables of the last checkpoint that the file still asks for, but the source no longer has.
   */
  private List<LakeTable> droppedTables() {
    Set<String> names = targets.values().stream().map(LakeTable::name).collect(Collectors.toSet());
    return session.checkpoints().last().map(Checkpoint::tableNames).orElse(List.of()).stream()
        .filter(name -> !names.contains(name))
        .flatMap(name -> lakeTables.findById(TableIdentifier.parse(name)).stream())
        .filter(
            table ->
                !described.containsKey(table.source())
                    && !session.background().hasJob(table.source()))
        .filter(table -> context.settings().ruleFor(table.source()).isPresent())
        .toList();
  }
}

package dev.firn.engine.internal.absence;

import dev.firn.engine.checkpoint.Absence;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The tables that are out of the stream and will come back by themselves: those that a job works
 * on, that wait for a snapshot, or that are parked for a cause that may pass.
 *
 * <p>Checkpoints go on without them, and list each with an {@link Absence}. The log is acknowledged
 * no further than the earliest position that one of them needs. Nothing is written to such a table,
 * so it comes back just as if Firn had been stopped for that time. Only the session's thread uses
 * this class.
 */
public final class AbsentTables {
  private static final Logger LOG = LoggerFactory.getLogger(AbsentTables.class);

  private final Source source;
  private final PipelineActivity activity;
  private final CheckpointTable checkpoints;
  private final LogHoldPolicy holds;
  private final Map<TableName, AbsentTable> tables = new LinkedHashMap<>();

  /** Those whose {@link AbsentTable#source} is not known, by their names in the lake. */
  private final Map<String, AbsentTable> withoutSource = new LinkedHashMap<>();

  private boolean hasNews;

  public AbsentTables(PipelineContext context, CheckpointTable checkpoints, LogHoldPolicy holds) {
    this.source = context.source();
    this.activity = context.control().activity();
    this.checkpoints = checkpoints;
    this.holds = holds;
    for (Checkpoint.TableEntry entry :
        checkpoints.last().map(Checkpoint::tables).orElse(List.of())) {
      entry.absence().ifPresent(away -> put(new AbsentTable(entry, away)));
    }
  }

  public Optional<AbsentTable> find(TableName table) {
    return Optional.ofNullable(tables.get(table));
  }

  public Collection<AbsentTable> all() {
    return Stream.concat(tables.values().stream(), withoutSource.values().stream()).toList();
  }

  /** Finds a table by its name in the lake. */
  public Optional<AbsentTable> named(String name) {
    return all().stream().filter(table -> table.name().equals(name)).findAny();
  }

  /** Takes a table out of the stream, unless it is out already. */
  public AbsentTable add(LakeTable target) {
    AbsentTable table = add(target.source(), target.name(), true);
    table.setInLake(target.name());
    return table;
  }

  /** The same for a table that the lake does not have, or cannot load. */
  public AbsentTable add(TableName source, String name, boolean inLake) {
    AbsentTable table =
        tables.computeIfAbsent(
            source,
            unused ->
                new AbsentTable(
                    Optional.of(source),
                    name,
                    inLake,
                    checkpoints
                        .last()
                        .filter(last -> inLake)
                        .flatMap(last -> last.positionOf(name))));
    if (inLake && withoutSource.remove(name) != null) {
      table.markUnvouched();
    }
    return table;
  }

  /** The same for a table that cannot be loaded, and that no table of the source leads to. */
  public AbsentTable addWithoutSource(String name) {
    named(name).flatMap(AbsentTable::source).ifPresent(this::forget);
    AbsentTable table =
        withoutSource.computeIfAbsent(
            name, unused -> new AbsentTable(Optional.empty(), name, true, Optional.empty()));
    table.markUnvouched();
    return table;
  }

  /** Records that a table may hold lost changes, and returns its entry for a checkpoint. */
  public Checkpoint.TableEntry distrust(String name) {
    AbsentTable table = named(name).orElseGet(() -> addWithoutSource(name));
    table.markUnvouched();
    return table.toEntry(UnaryOperator.identity());
  }

  /**
   * Keeps what the source withholds of a table that is out of the stream.
   *
   * @param stored as for {@link WithheldValues#after}
   */
  public void noteWithheld(SourceTable table, Optional<TableFingerprint> stored) {
    find(table.name()).ifPresent(away -> hasNews |= away.noteWithheld(table, stored));
  }

  /** The same for one that is loaded. If it says itself that it is parked, that is enough. */
  public void noteWithheld(SourceTable table, LakeTable target) {
    if (tables.containsKey(table.name()) && target.state().status() != TableState.Status.PARKED) {
      noteWithheld(table, Optional.of(target.state().fingerprint()));
    }
  }

  /** The position up to which a table is known to have had no changes since its last commit. */
  public Optional<SourcePosition> positionOf(LakeTable target) {
    AbsentTable table = tables.get(target.source());
    return table != null
        ? table.position()
        : checkpoints.last().flatMap(last -> last.positionOf(target.name()));
  }

  /** Takes a table out of the stream, and holds the log that it needs by what it has stored. */
  public AbsentTable hold(LakeTable target, SourcePosition logStart) {
    AbsentTable table = add(target);
    Optional<SourcePosition> own =
        target.state().status() != TableState.Status.LIVE || table.isStale(target)
            ? Optional.empty()
            : target.position().map(committed -> later(committed, table.position()));
    Optional<SourcePosition> staged =
        StagedCopy.of(target.table(), target.pipeline()).map(StagedCopy::position);
    table.hold(
        Stream.concat(own.stream(), staged.stream())
            .filter(position -> source.isAtOrAfter(position, logStart))
            .reduce(source::earliest),
        target.snapshotId());
    return table;
  }

  /** The same for a table that a plan follows, and that has come to a position. */
  public void hold(TablePlan.Follow plan, SourcePosition position, OptionalLong snapshotId) {
    AbsentTable table = add(plan.target());
    boolean keepsRows = plan.start() == TablePlan.StartingRows.AS_IT_IS;
    table.hold(Optional.of(keepsRows ? later(position, table.position()) : position), snapshotId);
  }

  /** Parks a table, and says so unless it is parked for that reason already. */
  public void park(AbsentTable table, String reason, boolean failed) {
    if (table.park(reason, failed)) {
      LOG.warn("{} is parked. {}", table.name(), reason);
      hasNews = true;
    }
    table.source().ifPresent(activity.waits()::clear);
    report(table);
  }

  /** Shows a parked table as such in the pipeline's activity. */
  public void report(AbsentTable table) {
    activity
        .tables()
        .decided(table.name(), table.shownSource(), TableState.Status.PARKED, table.reason());
  }

  /** Records that a table is neither parked nor waiting, although it may have to catch up. */
  public void unpark(AbsentTable table, TableState.Status status) {
    if (table.unpark()) {
      LOG.info("{} is no longer parked.", table.name());
      activity.tables().decided(table.name(), table.shownSource(), status, "");
      hasNews = true;
    }
    table.source().ifPresent(activity.waits()::clear);
  }

  /** Records that a table is back in the stream. */
  public void remove(TableName name) {
    find(name).ifPresent(table -> unpark(table, TableState.Status.LIVE));
    tables.remove(name);
  }

  /** Records that a table's own state now says where it stands. */
  public void forget(TableName name) {
    hasNews |= tables.remove(name) != null;
    activity.waits().clear(name);
  }

  /**
   * Takes the table of the lake that a source table leads to now. What was known of another one is
   * forgotten, and what was known of this one without its source is taken over.
   */
  public void resolved(LakeTable target) {
    if (find(target.source()).filter(table -> table.isOfAnother(target)).isPresent()) {
      forget(target.source());
    }
    if (withoutSource.containsKey(target.name())) {
      add(target);
    }
  }

  /** Forgets the tables that the pipeline no longer has. */
  public void retain(Predicate<TableName> present, Set<String> namesWithoutSource) {
    hasNews |= withoutSource.keySet().retainAll(namesWithoutSource);
    tables.keySet().stream().filter(present.negate()).toList().forEach(this::forget);
  }

  /** The reason of each parked table, by its name in the lake. */
  public Map<String, String> parked() {
    Map<String, String> reasons = new TreeMap<>();
    all().stream()
        .filter(AbsentTable::isParked)
        .forEach(table -> reasons.put(table.name(), table.reason()));
    return reasons;
  }

  /** Whether a table has been parked or has come back, and no checkpoint says so yet. */
  public boolean hasNews() {
    return hasNews;
  }

  /** Lets go of the log for the parked tables that have reached their limit. */
  public void releaseLog(Source.LogState log) {
    List<AbsentTable> holding = tables.values().stream().filter(AbsentTable::mayRelease).toList();
    boolean atRisk = !holding.isEmpty() && holds.isLogAtRisk(log);
    for (AbsentTable table : holding) {
      // While another table holds the log from further back, its size says nothing of this one.
      boolean pinsLog = source.isAtOrAfter(log.start(), table.heldFrom().orElseThrow());
      if (atRisk || table.hasReachedLimit(pinsLog ? holds.heldBytes(log) : 0)) {
        LOG.info("The log is not held for {}, which will need a new copy.", table.name());
        table.release();
      }
    }
  }

  /**
   * The entries for a checkpoint that is about to be written. None claims a later position, since a
   * failover that keeps the checkpoint may yet lose that.
   */
  public List<Checkpoint.TableEntry> takeEntries(SourcePosition checkpoint) {
    hasNews = false;
    return entries(checkpoint);
  }

  /** The same entries, for a checkpoint that may never be written. */
  public List<Checkpoint.TableEntry> entries(SourcePosition checkpoint) {
    return all().stream()
        .map(table -> table.toEntry(known -> source.earliest(known, checkpoint)))
        .toList();
  }

  /** How far the log can be acknowledged after a checkpoint at a position. */
  public SourcePosition safePosition(SourcePosition checkpoint, SourcePosition logStart) {
    return tables.values().stream()
        .flatMap(table -> table.heldFrom().stream())
        .filter(held -> source.isAtOrAfter(held, logStart))
        .reduce(checkpoint, source::earliest);
  }

  private void put(AbsentTable table) {
    table
        .source()
        .ifPresentOrElse(
            name -> tables.put(name, table), () -> withoutSource.put(table.name(), table));
  }

  private SourcePosition later(SourcePosition position, Optional<SourcePosition> other) {
    return other.filter(known -> source.isAtOrAfter(known, position)).orElse(position);
  }
}

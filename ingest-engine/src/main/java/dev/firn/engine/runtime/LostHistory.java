package dev.firn.engine.runtime;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.TableFence;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.engine.plan.TableState;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.ability.SupportsRestoreDetection.Fork;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.iceberg.catalog.TableIdentifier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Deals with a source that has lost the end of its log, in a failover or a restore, and uses the
 * same positions again for other transactions. Tables commit and copies are staged before the
 * checkpoint, so they can hold lost changes even where the checkpoint does not.
 *
 * <p>An instance that was frozen meanwhile may still hold such changes, and a table that its
 * successor has no cause to write would take its commit. So each table gets a {@link TableFence}.
 */
final class LostHistory {
  private static final Logger LOG = LoggerFactory.getLogger(LostHistory.class);

  private LostHistory() {}

  /**
   * Returns why the lake cannot go on with a server that was started or promoted since the last
   * checkpoint. If it can, this makes it ready to. The checkpoint itself must show no gap.
   */
  static Optional<String> findGap(SessionState session, Source.LogState log) {
    PipelineContext context = session.context();
    Source source = context.source();
    CheckpointTable checkpoints = session.checkpoints();
    Checkpoint checkpoint = checkpoints.last().orElseThrow();
    if (!(source instanceof SupportsRestoreDetection detecting)
        || detecting.incarnation().equals(checkpoint.incarnation())) {
      return Optional.empty();
    }
    Optional<Fork> fork = detecting.findFork(checkpoint.incarnation());
    List<LakeTable> tables = loadTables(session, checkpoint);
    // Asked after the tables are loaded, since another instance may just have moved them on.
    SourcePosition end =
        fork.map(Fork::position).orElseGet(() -> source.logState().orElse(log).end());
    Predicate<SourcePosition> isLost = position -> !source.isAtOrAfter(end, position);
    String event = fork.map(Fork::description).orElse("the source's log ends at " + end);
    Optional<String> gap =
        findLostChanges(tables, isLost, event)
            .or(() -> LogGapDetector.findDivergedHistory(source, log, checkpoint));
    if (gap.isPresent()) {
      return gap;
    }
    if (fork.isEmpty()) {
      tables.forEach(table -> discardStagedCopy(context, table, isLost));
      return Optional.empty();
    }
    List<LakeTable> fenced = fence(session, tables);
    // A commit may have landed just before its fence.
    gap = findLostChanges(fenced, isLost, event);
    if (gap.isEmpty()) {
      fenced.forEach(table -> discardStagedCopy(context, table, isLost));
      Set<String> vouched = fenced.stream().map(LakeTable::name).collect(Collectors.toSet());
      List<String> inLake = checkpoint.tableNames();
      // From here on tables pass the fork, which must not look like a loss after a crash.
      checkpoints.replaceIncarnation(
          detecting.incarnation(),
          entry ->
              vouched.contains(entry.table()) || !inLake.contains(entry.table())
                  ? entry
                  : session.absent().distrust(entry.table()));
      LOG.info("Going on without a new copy: {}.", event);
    }
    return gap;
  }

  /**
   * Called when the log has been started afresh after a gap. Whatever is not before the new start
   * comes from the lost log, and would otherwise be followed from there if its new copy broke off.
   */
  static void forget(SessionState session, LakeTableResolver lakeTables, SourcePosition start) {
    PipelineContext context = session.context();
    Source source = context.source();
    if (!(source instanceof SupportsRestoreDetection detecting)) {
      return;
    }
    Checkpoint last = session.checkpoints().last().orElseThrow();
    List<LakeTable> tables = lakeTables.pipelineTables();
    // Nothing else would remember that a former table's position is of the lost log.
    Optional<RuntimeException> leftOut = lakeTables.leftOut().values().stream().findAny();
    if (leftOut.isPresent()) {
      throw leftOut.get();
    }
    if (!detecting.incarnation().equals(last.incarnation())) {
      fence(session, tables);
    }
    Predicate<SourcePosition> isLost = position -> source.isAtOrAfter(position, start);
    for (LakeTable table : tables) {
      discardStagedCopy(context, table, isLost);
      // A table that does not commit goes on from a position that the checkpoint keeps for it.
      if (isLiveAt(table, own -> isLost.test(own) || isLost.test(last.position()))) {
        TableState state =
            table.state().with(TableState.Status.COPIED, "It has changes that the source has lost");
        try (MergeWriter writer = openWriter(context, table)) {
          state.commitTo(writer, start);
        }
      }
    }
  }

  /**
   * Called while there is no checkpoint. Copies begin before the first one is written, and without
   * it nothing tells whether the log is still the one that they were read in. Only a copy as of the
   * start of a log that has been kept is sure to be.
   *
   * @param keptStart empty if the log has just been started
   */
  static void discardUnvouchedCopies(
      SessionState session, Collection<LakeTable> tables, Optional<SourcePosition> keptStart) {
    PipelineContext context = session.context();
    if (context.source() instanceof SupportsRestoreDetection) {
      if (!session.checkpoints().isNew()) {
        fence(session, tables);
      }
      Predicate<SourcePosition> mayBeLost = position -> !keptStart.equals(Optional.of(position));
      tables.forEach(table -> discardStagedCopy(context, table, mayBeLost));
    }
  }

  /** Called for a table that could not be looked at when a log may have been lost, once it can. */
  static void distrust(PipelineContext context, LakeTable table) {
    if (context.source() instanceof SupportsRestoreDetection detecting) {
      TableFence.set(table.table(), table.pipeline(), detecting.incarnation());
      discardStagedCopy(context, table, position -> true);
    }
  }

  /** The pipeline's tables, without those for which the lake keeps answering with an error. */
  private static List<LakeTable> loadTables(SessionState session, Checkpoint checkpoint) {
    LakeTableResolver lakeTables = session.checkpoints().newResolver();
    try {
      return lakeTables.pipelineTables();
    } catch (RuntimeException e) {
      if (!Failures.isServerError(e)) {
        throw e;
      }
    }
    for (String name : checkpoint.tableNames()) {
      TableIdentifier id = TableIdentifier.parse(name);
      try {
        lakeTables.findById(id);
      } catch (RuntimeException e) {
        session.failures().requireAlone(name, e);
        lakeTables.setAside(id);
      }
    }
    return lakeTables.pipelineTables();
  }

  /** Returns the tables that have taken the fence, and so are as the lake has them now. */
  private static List<LakeTable> fence(SessionState session, Collection<LakeTable> tables) {
    String incarnation = ((SupportsRestoreDetection) session.context().source()).incarnation();
    Map<String, RuntimeException> failures = new ConcurrentHashMap<>();
    session.context().requireNotOvertaken();
    // A table without a fence needs a new copy, so each gets a second try.
    for (int attempt = 0; attempt < 2; attempt++) {
      boolean first = attempt == 0;
      Overlap.forEachTable(
          tables.stream().filter(table -> first || failures.remove(table.name()) != null).toList(),
          table -> {
            try {
              TableFence.set(table.table(), table.pipeline(), incarnation);
              table.table().refresh();
            } catch (RuntimeException e) {
              failures.put(table.name(), e);
            }
          });
    }
    failures.forEach(session.failures()::requireAlone);
    return tables.stream().filter(table -> !failures.containsKey(table.name())).toList();
  }

  private static Optional<String> findLostChanges(
      List<LakeTable> tables, Predicate<SourcePosition> isLost, String event) {
    return tables.stream()
        .filter(table -> isLiveAt(table, isLost))
        .findFirst()
        .map(
            table ->
                "%s, and lacks changes that %s has, up to %s"
                    .formatted(event, table.name(), table.position().orElseThrow()));
  }

  private static boolean isLiveAt(LakeTable table, Predicate<SourcePosition> position) {
    return table.state().status() == TableState.Status.LIVE
        && table.position().filter(position).isPresent();
  }

  /** No reader has seen a staged copy, so losing one is no gap. */
  private static void discardStagedCopy(
      PipelineContext context, LakeTable table, Predicate<SourcePosition> isLost) {
    Optional<StagedCopy> staged = StagedCopy.of(table.table(), context.settings().name());
    if (staged.map(StagedCopy::latest).filter(isLost).isPresent()) {
      try (MergeWriter writer = openWriter(context, table)) {
        writer.discardStagedLoad();
      }
    }
  }

  private static MergeWriter openWriter(PipelineContext context, LakeTable table) {
    return context.openWriter(table.table(), TableSpec.of(table.table(), List.of()));
  }
}

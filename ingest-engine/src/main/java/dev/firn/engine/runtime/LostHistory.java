package dev.firn.engine.runtime;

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
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Deals with a source that has lost the end of its log, in a failover or a restore, and uses the
 * same positions again for other transactions. Tables commit and copies are staged before the
 * checkpoint, so they can hold lost changes even where the checkpoint does not.
 */
final class LostHistory {
  private static final Logger LOG = LoggerFactory.getLogger(LostHistory.class);

  private LostHistory() {}

  /**
   * Returns why the lake cannot go on with a server that was started or promoted since the last
   * checkpoint. If it can, this makes it ready to. The checkpoint itself must show no gap.
   */
  static Optional<String> findGap(
      PipelineContext context, CheckpointTable checkpoints, Source.LogState log) {
    Source source = context.source();
    Checkpoint checkpoint = checkpoints.last().orElseThrow();
    if (!(source instanceof SupportsRestoreDetection detecting)
        || detecting.incarnation().equals(checkpoint.incarnation())) {
      return Optional.empty();
    }
    Optional<Fork> fork = detecting.findFork(checkpoint.incarnation());
    SourcePosition end = fork.map(Fork::position).orElse(log.end());
    Predicate<SourcePosition> isLost = position -> !source.isAtOrAfter(end, position);
    List<LakeTable> tables =
        new LakeTableResolver(context.lake(), context.settings()).pipelineTables();
    for (LakeTable table : tables) {
      if (isLiveAt(table, isLost)) {
        return Optional.of(
            "%s, and lacks changes that %s has, up to %s"
                .formatted(
                    fork.map(Fork::description).orElse("the source's log ends at " + end),
                    table.name(),
                    table.position().orElseThrow()));
      }
    }
    Optional<String> diverged = LogGapDetector.findDivergedHistory(source, log, checkpoint);
    if (diverged.isPresent()) {
      return diverged;
    }
    tables.forEach(table -> discardStagedCopy(context, table, isLost));
    if (fork.isPresent()) {
      // From here on tables pass the fork, which must not look like a loss after a crash.
      checkpoints.replaceIncarnation(detecting.incarnation());
      LOG.info("Going on without a new copy: {}.", fork.get().description());
    }
    return Optional.empty();
  }

  /**
   * Called when the log has been started afresh after a gap. Whatever is not before the new start
   * comes from the lost log, and would otherwise be followed from there if its new copy broke off.
   */
  static void forget(
      PipelineContext context,
      LakeTableResolver lakeTables,
      Checkpoint last,
      SourcePosition start) {
    Source source = context.source();
    if (!(source instanceof SupportsRestoreDetection)) {
      return;
    }
    Predicate<SourcePosition> isLost = position -> source.isAtOrAfter(position, start);
    for (LakeTable table : lakeTables.pipelineTables()) {
      discardStagedCopy(context, table, isLost);
      // A table that does not commit goes on from a position that the checkpoint keeps for it.
      if (isLiveAt(table, own -> isLost.test(own) || isLost.test(last.position()))) {
        TableState state =
            table.state().with(TableState.Status.COPIED, "It has changes that the source has lost");
        try (MergeWriter writer = openWriter(context, table)) {
          writer.commit(
              new CommitInfo(
                  CommitInfo.Kind.CHANGES, writer.position().orElseThrow(), state.toJson()));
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
      PipelineContext context, Collection<LakeTable> tables, Optional<SourcePosition> keptStart) {
    if (context.source() instanceof SupportsRestoreDetection) {
      Predicate<SourcePosition> mayBeLost = position -> !keptStart.equals(Optional.of(position));
      tables.forEach(table -> discardStagedCopy(context, table, mayBeLost));
    }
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

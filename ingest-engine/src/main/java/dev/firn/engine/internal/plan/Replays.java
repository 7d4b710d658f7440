package dev.firn.engine.internal.plan;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceTable;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Plans what stands in for a copy where the source has only its log. A table's rows are replaced
 * only by a replay of the whole log. Once the log has lost changes, the rows are all that is left
 * of those, so the table keeps them and goes on.
 *
 * <p>A compacted log has the last change of each row, which may lack values that only the table
 * still has. So it is replayed over the rows, and those that it does not name are deleted.
 */
final class Replays {
  private static final Logger LOG = LoggerFactory.getLogger(Replays.class);

  private Replays() {}

  /** Parks a new table whose earlier events were passed, and may be gone. */
  static TablePlan parkWithoutStart(SourceTable table, LakeTable target, TableState state) {
    String reason =
        "The log may no longer have its earlier events, which were passed when no rule took them."
            + " To get those rows, have the producer send them again. To start from what the log"
            + " has: firn recopy "
            + target.name();
    return new TablePlan.Rest(
        target, state.withFingerprint(table.fingerprint()).with(TableState.Status.PARKED, reason));
  }

  /** Plans a table that is new, or is to start over. */
  static TablePlan.Follow plan(
      Replay replay,
      SourceTable table,
      TableRule rule,
      LakeTable target,
      TableState state,
      Past past) {
    if (!state.hasContent() || (replay.isWhole() && !rule.shared())) {
      TableDesign design = Designer.of(table, rule, target.table(), state, !rule.shared());
      if (state.showsHidden(table, rule, target.table().schema())) {
        design = design.purging(target);
      }
      return new TablePlan.Follow(
          target,
          design,
          state.hasContent() ? past.logStart : replay.start(table.name()),
          state,
          Drift.NONE,
          state.hasContent() ? TablePlan.Start.EMPTY : TablePlan.Start.AS_IT_IS);
    }
    // The rows that are kept get no values for a column that was held.
    TableDesign design =
        Designer.of(table, rule, target.table(), state.withoutHeldColumns(), false);
    Optional<String> obstacle =
        past.changedRule
            .or(() -> table.driftSince(state.fingerprint()).rewritten())
            .or(design::needsCopy);
    if (obstacle.isPresent()) {
      throw new FirnException.NeedsDecision(
          "%s cannot keep its rows (%s), and %s. Nothing was changed. Undo the change; or start a new table from what the log has, with another name under to. This one then keeps all that it has, until you drop it."
              .formatted(
                  target.name(),
                  obstacle.get(),
                  rule.shared()
                      ? "a replay cannot remove rows from a shared table"
                      : "the log no longer has all the events that made them"));
    }
    boolean keyed = !design.shape().key().isEmpty();
    if (keyed && !rule.shared() && replay.hasEveryKey(table.name())) {
      LOG.info("Rebuilding {} from the compacted log.", target.name());
      return new TablePlan.Follow(
          target, design, past.logStart, state, Drift.NONE, TablePlan.Start.REBUILD);
    }
    if (!keyed && !rule.form().append() && past.position.filter(replay::repeats).isPresent()) {
      throw new FirnException.NeedsDecision(
          "%s has no key, so it would have the rows of events that are read again twice. Nothing was changed. Put the files that were read back as they were, and give new ones names that sort last; or start a new table from what the log has, with another name under to."
              .formatted(target.name()));
    }
    SourcePosition from = past.position.map(replay::resume).orElse(past.logStart);
    boolean gap = !past.position.equals(Optional.of(from));
    if (gap) {
      LOG.warn(
          "{} keeps its rows, and goes on from {}. It lacks any changes that the log has lost.",
          target.name(),
          from);
    }
    return new TablePlan.Follow(
        target,
        design,
        from,
        state,
        Drift.NONE,
        gap ? TablePlan.Start.AFTER_GAP : TablePlan.Start.AS_IT_IS);
  }

  /**
   * What bears on a table's start besides its state.
   *
   * @param position the table's own, unless it has none or another engine has rolled it back
   * @param changedRule how the pipeline file now asks for other rows than the lake has, if it does
   */
  record Past(
      SourcePosition logStart, Optional<SourcePosition> position, Optional<String> changedRule) {}
}

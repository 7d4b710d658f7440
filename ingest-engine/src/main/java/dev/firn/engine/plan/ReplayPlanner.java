package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceTable;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Plans a replay, which takes the place of a copy where the source has only its log. A table's rows
 * are replaced only by a replay of the whole log. Once the log has lost changes, the table's rows
 * are the only record of those, so the table keeps them and goes on.
 *
 * <p>A compacted log has the last change of each row, which may lack values that only the table
 * still has. So it is replayed over the rows, and the rows whose keys it lacks are deleted.
 */
final class ReplayPlanner {
  private static final Logger LOG = LoggerFactory.getLogger(ReplayPlanner.class);

  private ReplayPlanner() {}

  /** Parks a new table whose earlier events were skipped, and may no longer be in the log. */
  static TablePlan parkWithoutStart(SourceTable table, LakeTable target, TableState state) {
    String reason =
        "The log may no longer have its earlier events, which were passed when no rule took them."
            + " To get those rows, have the producer send them again. To start from what the log"
            + " has: firn recopy "
            + target.name();
    return TablePlan.Idle.parked(target, state.withFingerprint(table.fingerprint()), reason);
  }

  /** Plans a table that is new, or is to start over. */
  static TablePlan.Follow plan(
      SupportsReplay replay,
      SourceTable table,
      TableRule rule,
      LakeTable target,
      TableState state,
      ReplayStart start) {
    // Only the replay of an event's own table finds it bad again, so dead letters are kept.
    boolean keepsLetters =
        start.ofDeadLetters
            && start.changedRule.isEmpty()
            && start.position.filter(own -> replay.resumePosition(own).equals(own)).isPresent();
    if (!state.hasContent() || (replay.isComplete() && !rule.shared() && !keepsLetters)) {
      TableMapping mapping =
          SchemaMapper.mapExistingTable(table, rule, target.table(), state, !rule.shared());
      if (state.storesHiddenValues(table, rule, target.table().schema())) {
        mapping = mapping.withPurgePending(target);
      }
      return new TablePlan.Follow(
          target,
          mapping,
          state.hasContent() ? start.logStart : replay.startOf(table.name()),
          state,
          SchemaDiff.NONE,
          state.hasContent() ? TablePlan.StartingRows.EMPTY : TablePlan.StartingRows.AS_IT_IS);
    }
    // The rows that are kept get no values for a column that was held.
    TableMapping mapping =
        SchemaMapper.mapExistingTable(
            table, rule, target.table(), state.withoutHeldColumns(), false);
    Optional<String> obstacle =
        start
            .changedRule
            .or(() -> table.diffSince(state.fingerprint()).recopyReason())
            .or(mapping::needsCopy);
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
    boolean keyed = !mapping.spec().key().isEmpty();
    if (keyed && !rule.shared() && !keepsLetters && replay.hasEveryKey(table.name())) {
      LOG.info("Rebuilding {} from the compacted log.", target.name());
      return new TablePlan.Follow(
          target, mapping, start.logStart, state, SchemaDiff.NONE, TablePlan.StartingRows.REBUILD);
    }
    if (!keyed
        && !rule.writeMode().append()
        && start.position.filter(replay::repeatsChanges).isPresent()) {
      throw new FirnException.NeedsDecision(
          "%s has no key, so it would have the rows of events that are read again twice. Nothing was changed. Put the files that were read back as they were, and give new ones names that sort last; or start a new table from what the log has, with another name under to."
              .formatted(target.name()));
    }
    SourcePosition from = start.position.map(replay::resumePosition).orElse(start.logStart);
    boolean gap = !start.position.equals(Optional.of(from));
    if (gap) {
      LOG.warn(
          "{} keeps its rows, and goes on from {}. It lacks any changes that the log has lost.",
          target.name(),
          from);
    }
    return new TablePlan.Follow(
        target,
        mapping,
        from,
        state,
        SchemaDiff.NONE,
        gap ? TablePlan.StartingRows.AFTER_GAP : TablePlan.StartingRows.AS_IT_IS);
  }

  /**
   * What decides where a replay starts, besides its state.
   *
   * @param position the table's own, unless it has none or another engine has rolled it back
   * @param changedRule how the pipeline file now asks for other rows than the lake has, if it does
   */
  record ReplayStart(
      SourcePosition logStart,
      Optional<SourcePosition> position,
      Optional<String> changedRule,
      boolean ofDeadLetters) {}
}

package dev.firn.engine.plan;

import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import java.util.Optional;

/** Parks a table because of its source's {@link SupportsReadLimits}. */
final class ReadLimitValidator {
  private ReadLimitValidator() {}

  /**
   * The plan that parks a table, if its source's limits call for that.
   *
   * @param requested whether a person has asked for a copy
   */
  static Optional<TablePlan> validate(
      SourceTable table, TableRule rule, LakeTable target, TableState state, boolean requested) {
    if (!(table instanceof SupportsReadLimits limits)) {
      return Optional.empty();
    }
    Optional<String> unread = limits.whyNotRead(state.fingerprint());
    if (unread.isPresent()) {
      return park(
          target,
          state,
          "It is not read, because %s. Once that is mended: firn recopy %s"
              .formatted(unread.get(), target.name()));
    }
    Optional<String> withheld = limits.withheldSince(state.fingerprint());
    if (withheld.isEmpty()) {
      return Optional.empty();
    }
    String cause = "The source withholds " + withheld.get() + ", which the lake may have. ";
    if (rule.shared() || rule.writeMode().append()) {
      return park(
          target,
          state,
          cause
              + "A copy removes no rows from a shared table or a table of events. Give its rule"
              + " another table with to, run firn sync, and have the old table removed.");
    }
    return requested
        ? Optional.empty()
        : park(
            target,
            state,
            cause
                + "To copy only what is published, and remove the table's earlier snapshots: firn"
                + " recopy "
                + target.name());
  }

  /** Whether a copy has to remove the table's earlier snapshots. */
  static boolean needsPurge(SourceTable table, TableState state) {
    return table instanceof SupportsReadLimits limits
        && limits.withheldSince(state.fingerprint()).isPresent();
  }

  private static Optional<TablePlan> park(LakeTable target, TableState state, String reason) {
    return Optional.of(new TablePlan.Idle(target, state.with(TableState.Status.PARKED, reason)));
  }
}

package dev.firn.engine.internal.plan;

import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.ReadLimits;
import dev.firn.engine.internal.source.SourceTable;
import java.util.Optional;

/** Parks a table because of its source's {@link ReadLimits}. */
final class SourceRefusals {
  private SourceRefusals() {}

  /**
   * The plan that parks a table, if its source's limits call for that.
   *
   * @param requested whether a person has asked for a copy
   */
  static Optional<TablePlan> of(
      SourceTable table, TableRule rule, LakeTable target, TableState state, boolean requested) {
    if (!(table instanceof ReadLimits limits)) {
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
    if (rule.shared() || rule.form().append()) {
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
  static boolean purges(SourceTable table, TableState state) {
    return table instanceof ReadLimits limits
        && limits.withheldSince(state.fingerprint()).isPresent();
  }

  private static Optional<TablePlan> park(LakeTable target, TableState state, String reason) {
    return Optional.of(new TablePlan.Rest(target, state.with(TableState.Status.PARKED, reason)));
  }
}

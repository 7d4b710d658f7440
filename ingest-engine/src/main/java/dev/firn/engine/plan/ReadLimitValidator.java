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
    Optional<String> withheld = limits.withheldSince(state.fingerprint());
    if (unread.isPresent()) {
      boolean mayPass = withheld.isEmpty() && !limits.mayHoldWithheldValues();
      String reason =
          "It is not read, because %s. Once that is mended%s"
              .formatted(
                  unread.get(),
                  mayPass ? ", it comes back by itself." : ": firn recopy " + target.name());
      return Optional.of(TablePlan.Idle.parked(target, state, reason).mayPassIf(mayPass));
    }
    boolean copyKeepsRows = rule.shared() || rule.writeMode().append();
    if (withheld.isEmpty() || (requested && !copyKeepsRows)) {
      return Optional.empty();
    }
    String remedy =
        copyKeepsRows
            ? "A copy removes no rows from a shared table or a table of events. Give its rule"
                + " another table with to, let the service or the next sync fill that, and have"
                + " the old table removed."
            : "To copy only what is published, and remove the table's earlier snapshots: firn"
                + " recopy "
                + target.name();
    // This stays until a person decides. The table's fingerprint lacks the limit, so once it had
    // left the publication, nothing would keep a copy from reading all of it.
    String reason =
        "The source withholds " + withheld.get() + ", which the lake may have. " + remedy;
    return Optional.of(TablePlan.Idle.parked(target, state, reason));
  }

  /** Whether a copy has to remove the table's earlier snapshots. */
  static boolean needsPurge(SourceTable table, TableState state) {
    return table instanceof SupportsReadLimits limits
        && limits.withheldSince(state.fingerprint()).isPresent();
  }
}

package dev.firn.engine.hiding;

import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableState;
import java.util.Optional;

/**
 * A table of the lake, with its stored state and column decisions.
 *
 * @param decisions empty if the table has only just been created
 */
record StoredTable(LakeTable target, TableState state, Optional<TableDecisions> decisions) {
  static StoredTable of(LakeTable target) {
    TableState state = target.state();
    Optional<TableDecisions> decisions = TableDecisions.read(target.table(), target.pipeline());
    if (state.hasContent()) {
      TableDecisions applied = TableDecisions.of(target.source(), state);
      decisions = Optional.of(decisions.map(own -> own.limitedTo(applied)).orElse(applied));
    }
    return new StoredTable(target, state, decisions);
  }

  boolean isDropped() {
    return state.status() == TableState.Status.DROPPED;
  }

  boolean withholds() {
    return decisions.filter(TableDecisions::withholds).isPresent();
  }
}

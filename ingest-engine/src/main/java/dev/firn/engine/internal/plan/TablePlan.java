package dev.firn.engine.internal.plan;

import dev.firn.engine.internal.source.Drift;
import dev.firn.writer.TableShape;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What is to be done with one table. */
public sealed interface TablePlan {
  LakeTable target();

  /**
   * Apply the log's changes.
   *
   * @param from the position that the table has
   * @param stored the state that it has there
   */
  record Follow(LakeTable target, TableDesign design, String from, TableState stored, Drift drift)
      implements TablePlan {}

  /**
   * Copy the table.
   *
   * @param purges whether earlier snapshots hold values that are now to be kept out of the lake
   */
  record Copy(LakeTable target, TableDesign design, Method method, long bytes, boolean purges)
      implements TablePlan {}

  /** Write nothing but this state, if the table does not have it yet. */
  record Rest(LakeTable target, TableState state) implements TablePlan {
    public TableShape shape() {
      TableShape present = TableShape.of(target.table(), List.of());
      String dropped = Boolean.toString(state.status() == TableState.Status.DROPPED);
      return new TableShape(
          present.schema(),
          List.of(),
          present.partitioning(),
          Set.of(),
          Map.of(LakeTables.DROPPED, dropped));
    }
  }

  /** How a copy meets the rows that the table has. */
  enum Method {
    /** New files take the place of all the old. */
    REPLACE,
    /** Every row is deleted softly, and the copy's rows are merged in. */
    DELETE_AND_MERGE,
    /** The copy's rows are merged in beside another pipeline's. */
    MERGE
  }
}

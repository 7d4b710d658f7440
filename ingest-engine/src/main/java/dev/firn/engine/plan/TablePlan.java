package dev.firn.engine.plan;

import dev.firn.source.SourcePosition;
import dev.firn.source.table.SchemaDiff;
import dev.firn.writer.spec.TableSpec;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** What is to be done with one table. */
public sealed interface TablePlan {
  LakeTable target();

  /** Whether earlier snapshots hold values that are now to be kept out of the lake. */
  default boolean purges() {
    return false;
  }

  /**
   * Apply the log's changes.
   *
   * @param from the position that the table has
   * @param stored the state that it has there
   */
  record Follow(
      LakeTable target,
      TableMapping mapping,
      SourcePosition from,
      TableState stored,
      SchemaDiff schemaDiff,
      StartingRows start)
      implements TablePlan {
    @Override
    public boolean purges() {
      return mapping.spec().properties().containsKey(TableSpec.PURGE_PENDING);
    }

    /** Whether its first commit puts other rows in the place of the table's. */
    public boolean replacesRows() {
      return start != StartingRows.AS_IT_IS && start != StartingRows.AFTER_GAP;
    }

    public boolean completesCopy() {
      return start == StartingRows.STAGED_COPY;
    }
  }

  /** The rows that a followed table starts from. */
  enum StartingRows {
    AS_IT_IS,
    /** The rows of a staged copy, read at several times since its position. */
    STAGED_COPY,
    /** No rows: a replay of the log replaces those that the table has. */
    EMPTY,
    /**
     * The table's rows. A compacted log is replayed over them, and keys that it lacks are deleted.
     */
    REBUILD,
    /** The table's rows, which lack the changes that the log has lost. */
    AFTER_GAP
  }

  /**
   * Copy the table.
   *
   * @param purges whether earlier snapshots hold values that are now to be kept out of the lake
   * @param staged the unfinished copy to go on with
   */
  record Copy(
      LakeTable target,
      TableMapping mapping,
      CopyMethod method,
      long bytes,
      boolean purges,
      Optional<StagedCopy> staged)
      implements TablePlan {

    public TableSpec spec() {
      return (purges ? mapping.withPurgePending(target) : mapping).spec();
    }

    /**
     * Whether an interrupted copy can be resumed. That needs the log and a key. The ranges' bounds
     * are stored, so the key must not be masked.
     */
    public boolean resumable() {
      List<Integer> key = mapping.source().key();
      return method == CopyMethod.REPLACE
          && !purges
          && mapping.source().whyNotCaptured().isEmpty()
          && !mapping.spec().key().isEmpty()
          && mapping.projection().outputs().stream()
              .noneMatch(output -> output.masked() && key.contains(output.column().id()));
    }
  }

  /**
   * Write nothing but this state, if the table does not have it yet.
   *
   * @param mayPass whether it is parked for a cause that every plan would find again while it
   *     lasts. Then the state need not be written, and the table comes back once the cause has gone
   */
  record Idle(LakeTable target, TableState state, boolean mayPass) implements TablePlan {
    public Idle(LakeTable target, TableState state) {
      this(target, state, false);
    }

    static Idle parked(LakeTable target, TableState state, String reason) {
      return new Idle(target, state.with(TableState.Status.PARKED, reason));
    }

    Idle mayPassIf(boolean condition) {
      return new Idle(target, state, condition);
    }

    public TableSpec spec() {
      TableSpec present = TableSpec.of(target.table(), List.of());
      String dropped = Boolean.toString(state.status() == TableState.Status.DROPPED);
      return new TableSpec(
          present.schema(),
          List.of(),
          present.partitioning(),
          Set.of(),
          Map.of(LakeTableResolver.DROPPED, dropped));
    }
  }

  /** What a copy does with the rows that the table already has. */
  enum CopyMethod {
    /** New files take the place of all the old. */
    REPLACE,
    /** Every row is deleted softly, and the copy's rows are merged in. */
    DELETE_AND_MERGE,
    /** The copy's rows are merged in beside another pipeline's. */
    MERGE,
    /** A table of events gets a marker for the gap, and then the copy's rows. */
    APPEND
  }
}

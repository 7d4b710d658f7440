package dev.firn.engine.checkpoint;

import dev.firn.engine.plan.TableState;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * A consistent state of all of a pipeline's tables: each live table's snapshot shows the source as
 * of the position. The source may recycle its log only up to a checkpoint.
 *
 * @param incarnation identifies the start of the database server under which it was written
 * @param lastTransaction the last one before the position, which tells a restored database from a
 *     restarted one
 * @param note whatever else the source needs in order to resume
 */
public record Checkpoint(
    SourcePosition position,
    Instant time,
    List<TableEntry> tables,
    String incarnation,
    Optional<SourceTransaction> lastTransaction,
    SourceNote note) {
  public Checkpoint {
    tables = tables.stream().sorted(Comparator.comparing(TableEntry::table)).toList();
  }

  /**
   * A table at a checkpoint. One that is not live shows the source as of some other time.
   *
   * @param absence present if its status is only the checkpoint's, and not stored in the table
   * @param copiedAt when the last copy began of a table that the log cannot follow. The table
   *     itself does not tell of a copy that changed nothing
   * @param completeThrough a time of the source, such that the snapshot has every transaction that
   *     was committed up to it
   */
  public record TableEntry(
      String table,
      TableState.Status status,
      OptionalLong snapshotId,
      Optional<Absence> absence,
      Optional<Instant> copiedAt,
      Optional<Instant> completeThrough) {
    public TableEntry(
        String table,
        TableState.Status status,
        OptionalLong snapshotId,
        Optional<Absence> absence) {
      this(table, status, snapshotId, absence, Optional.empty(), Optional.empty());
    }

    public TableEntry(String table, TableState.Status status, OptionalLong snapshotId) {
      this(table, status, snapshotId, Optional.empty());
    }

    public TableEntry withCopiedAt(Optional<Instant> time) {
      return new TableEntry(table, status, snapshotId, absence, time, completeThrough);
    }

    public TableEntry withCompleteThrough(Optional<Instant> time) {
      return new TableEntry(table, status, snapshotId, absence, copiedAt, time);
    }
  }

  /** The names of its tables that the lake has. */
  public List<String> tableNames() {
    return tables.stream()
        .filter(entry -> entry.absence.map(Absence::inLake).orElse(true))
        .map(TableEntry::table)
        .toList();
  }

  /** The tables without those that the source has dropped. */
  public List<TableEntry> currentTables() {
    return tables.stream().filter(entry -> entry.status != TableState.Status.DROPPED).toList();
  }

  /** The time through which all current tables are complete. Empty if one of them has none. */
  public Optional<Instant> completeThrough() {
    List<TableEntry> current = currentTables();
    return current.stream().anyMatch(entry -> entry.completeThrough.isEmpty())
        ? Optional.empty()
        : current.stream()
            .flatMap(entry -> entry.completeThrough.stream())
            .min(Comparator.naturalOrder());
  }

  public boolean isLive(String table) {
    return lists(table, TableState.Status.LIVE);
  }

  /** Unlike a table's own state, this also tells of a cause that may pass. */
  public boolean isParked(String table) {
    return lists(table, TableState.Status.PARKED);
  }

  public Optional<Absence> absenceOf(String table) {
    return tables.stream()
        .filter(entry -> entry.table.equals(table))
        .flatMap(entry -> entry.absence.stream())
        .findAny();
  }

  /** The position up to which a table is known to have had no changes since its last commit. */
  public Optional<SourcePosition> positionOf(String table) {
    return isLive(table) ? Optional.of(position) : absenceOf(table).flatMap(Absence::position);
  }

  private boolean lists(String table, TableState.Status status) {
    return tables.stream().anyMatch(entry -> entry.table.equals(table) && entry.status == status);
  }
}

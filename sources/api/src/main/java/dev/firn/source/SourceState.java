package dev.firn.source;

import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * What the lake has stored for a source.
 *
 * @param position of the last checkpoint
 * @param note the source's own note at that checkpoint; empty if there is none
 * @param fingerprints of each table that has been copied, as of the table's own position
 * @param positions of each live table: its own, and the checkpoint's if that lists the table as
 *     live. An idle table does not commit, so it needs the log from the later of the two
 * @param stagedFingerprints the fingerprints under which unfinished copies were read, of tables
 *     whose columns are inferred
 * @param unloadable whether a table may have a fingerprint that is not given here, because its
 *     table in the lake cannot be loaded. Its columns must then not be inferred anew
 */
public record SourceState(
    Optional<SourcePosition> position,
    SourceNote note,
    Map<TableName, TableFingerprint> fingerprints,
    Map<TableName, List<SourcePosition>> positions,
    Map<TableName, TableFingerprint> stagedFingerprints,
    Predicate<TableName> unloadable) {
  public static final SourceState EMPTY =
      new SourceState(Optional.empty(), SourceNote.NONE, Map.of(), Map.of(), Map.of());

  /** The state of a lake whose tables can all be loaded. */
  public SourceState(
      Optional<SourcePosition> position,
      SourceNote note,
      Map<TableName, TableFingerprint> fingerprints,
      Map<TableName, List<SourcePosition>> positions,
      Map<TableName, TableFingerprint> stagedFingerprints) {
    this(position, note, fingerprints, positions, stagedFingerprints, table -> false);
  }
}

package dev.firn.source;

import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Map;
import java.util.Optional;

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
 */
public record SourceState(
    Optional<SourcePosition> position,
    SourceNote note,
    Map<TableName, TableFingerprint> fingerprints,
    Map<TableName, List<SourcePosition>> positions,
    Map<TableName, TableFingerprint> stagedFingerprints) {
  public static final SourceState EMPTY =
      new SourceState(Optional.empty(), SourceNote.NONE, Map.of(), Map.of(), Map.of());
}

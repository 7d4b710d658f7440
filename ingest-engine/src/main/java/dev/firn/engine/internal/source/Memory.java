package dev.firn.engine.internal.source;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * What the lake has stored for a source.
 *
 * @param position of the last checkpoint
 * @param note the source's own note at that checkpoint; empty if there is none
 * @param fingerprints of each table that has been copied, as of the table's own position
 * @param positions of each live table: its own, and the checkpoint's if that vouches for it. It
 *     needs the log from the later one
 * @param staged the fingerprints under which unfinished copies were read, of tables that learn
 *     their columns
 */
public record Memory(
    Optional<SourcePosition> position,
    SourceNote note,
    Map<TableName, TableFingerprint> fingerprints,
    Map<TableName, List<SourcePosition>> positions,
    Map<TableName, TableFingerprint> staged) {
  public static final Memory BLANK =
      new Memory(Optional.empty(), SourceNote.NONE, Map.of(), Map.of(), Map.of());
}

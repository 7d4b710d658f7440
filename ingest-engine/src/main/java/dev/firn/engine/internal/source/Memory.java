package dev.firn.engine.internal.source;

import java.util.Map;
import java.util.Optional;

/**
 * What the lake has stored for a source.
 *
 * @param position of the last checkpoint
 * @param note the source's {@link Source#note} at that checkpoint; empty if there is none
 * @param fingerprints of each table that has been copied, as of the table's own position
 */
public record Memory(Optional<String> position, String note, Map<TableName, String> fingerprints) {
  public static final Memory BLANK = new Memory(Optional.empty(), "", Map.of());
}

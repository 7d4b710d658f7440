package dev.firn.engine.internal.events.format;

import dev.firn.engine.internal.source.TableName;

/**
 * What a statement did to a table's rows without an event for each.
 *
 * @param table stands for every table of its schema if its own name is empty
 * @param reason what happened, for a message; it quotes no value
 */
public record DdlEffect(TableName table, Kind kind, String reason) {
  /** How much is known of the rows afterwards. */
  public enum Kind {
    /** There are none. */
    EMPTIED,
    /** Some of those that it had are gone or changed. */
    CHANGED,
    /** It may have rows that no event has told. */
    FILLED
  }

  public boolean appliesTo(TableName other) {
    return table.table().isEmpty() ? table.schema().equals(other.schema()) : table.equals(other);
  }
}

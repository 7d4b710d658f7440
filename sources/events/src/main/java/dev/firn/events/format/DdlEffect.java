package dev.firn.events.format;

import dev.firn.source.table.TableName;
import java.util.List;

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
    /** It may have rows for which there was no event. */
    FILLED
  }

  /** What a DDL event or a truncation did. */
  public static List<DdlEffect> of(ChangeEvent event) {
    List<DdlEffect> ddl = event.context().ddl();
    return ddl.isEmpty() ? List.of(emptied(event.table())) : ddl;
  }

  static DdlEffect emptied(TableName table) {
    return new DdlEffect(table, Kind.EMPTIED, "it was emptied");
  }

  /** A DDL event with only this of its effects, on one of the tables that it applies to. */
  public ChangeEvent isolate(ChangeEvent event, TableName name) {
    EventContext all = event.context();
    return new ChangeEvent(
        name,
        event.kind(),
        event.before(),
        event.after(),
        event.key(),
        event.origin(),
        new EventContext(all.database(), all.time(), all.snapshot(), List.of(this)));
  }

  public boolean appliesTo(TableName other) {
    return table.table().isEmpty() ? table.schema().equals(other.schema()) : table.equals(other);
  }
}

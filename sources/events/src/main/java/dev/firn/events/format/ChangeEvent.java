package dev.firn.events.format;

import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.table.TableName;
import java.util.List;

/**
 * One change to one table.
 *
 * @param before the old row, or as much of it as the event tells; empty if nothing
 * @param after the new row, or for a patch what is new in it; empty if there is none
 * @param key the fields that identify a row, if the event says which
 */
public record ChangeEvent(
    TableName table,
    Kind kind,
    Fields before,
    Fields after,
    List<String> key,
    ChangeOrigin origin,
    EventContext context) {
  public ChangeEvent(
      TableName table,
      Kind kind,
      Fields before,
      Fields after,
      List<String> key,
      ChangeOrigin origin) {
    this(table, kind, before, after, key, origin, EventContext.NONE);
  }

  /** What happened. */
  public enum Kind {
    /** A row that somebody's snapshot has read. */
    READ,
    INSERT,
    /** The whole new row: a field that it lacks is null. */
    UPDATE,
    /** Some fields: one that it lacks keeps its value. */
    PATCH,
    DELETE,
    /**
     * Kafka's marker of a deleted key, where compaction may have removed the delete itself. Its
     * table is guessed from the topic.
     */
    TOMBSTONE,
    /** A truncation, or a DDL statement whose effects are in the context. */
    TRUNCATE,
    /** No row changes, but the collection has the shard key that the document key names. */
    RESHARD
  }

  /** Whether it is about the table as a whole, and so says nothing of its columns. */
  public boolean hasNoRow() {
    return kind == Kind.TRUNCATE || kind == Kind.RESHARD;
  }

  public boolean isDelete() {
    return kind == Kind.DELETE || kind == Kind.TOMBSTONE;
  }

  /** The fields that have the key. */
  public Fields row() {
    return isDelete() ? before : after;
  }
}

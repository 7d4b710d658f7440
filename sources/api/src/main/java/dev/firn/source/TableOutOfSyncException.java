package dev.firn.source;

import static java.util.Objects.requireNonNull;

import dev.firn.source.table.TableName;

/**
 * The log cannot say what happened to a table. The engine drops all that is not committed,
 * describes the table again, and copies it again unless a schema change explains the failure. The
 * reason completes the sentence "It has to be copied again, because ...".
 */
public final class TableOutOfSyncException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;
  private final boolean permanent;

  public TableOutOfSyncException(TableName table, String reason) {
    this(table, reason, false);
  }

  private TableOutOfSyncException(TableName table, String reason, boolean permanent) {
    super(reason);
    this.table = table;
    this.permanent = permanent;
  }

  /** A new copy would fail alike, so the table is to be parked. */
  public static TableOutOfSyncException permanent(TableName table, String reason) {
    return new TableOutOfSyncException(table, reason, true);
  }

  public boolean isPermanent() {
    return permanent;
  }

  public TableName table() {
    return table;
  }

  public String reason() {
    return requireNonNull(getMessage());
  }
}

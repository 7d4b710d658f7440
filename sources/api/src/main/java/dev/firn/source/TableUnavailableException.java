package dev.firn.source;

import static java.util.Objects.requireNonNull;

import dev.firn.source.table.TableName;

/**
 * One table cannot be read now, for a cause that may pass, such as a missing right, a lock or a row
 * that cannot be stored. The engine parks that table, goes on with the others, and tries it again
 * by itself.
 */
public final class TableUnavailableException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;

  /**
   * Creates the failure of one table.
   *
   * @param reason whole sentences with the cause and what a person can do. It is stored in the lake
   *     and sent to {@code notify.url}, so it must hold no value of a row
   */
  public TableUnavailableException(TableName table, String reason) {
    super(reason);
    this.table = table;
  }

  public TableName table() {
    return table;
  }

  public String reason() {
    return requireNonNull(getMessage());
  }
}

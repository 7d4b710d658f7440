package dev.firn.engine.internal.source;

import static java.util.Objects.requireNonNull;

/** The log cannot say what happened to a table, so it has to be looked at, or copied, again. */
public final class OutOfStep extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;

  public OutOfStep(TableName table, String reason) {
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

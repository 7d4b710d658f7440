package dev.firn.engine.internal.source;

import static java.util.Objects.requireNonNull;

/** The log cannot say what happened to a table, so it has to be looked at, or copied, again. */
public final class OutOfStep extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient TableName table;
  private final boolean forGood;

  public OutOfStep(TableName table, String reason) {
    this(table, reason, false);
  }

  private OutOfStep(TableName table, String reason, boolean forGood) {
    super(reason);
    this.table = table;
    this.forGood = forGood;
  }

  /** A new copy would fail alike, so the table is to be parked. */
  public static OutOfStep forGood(TableName table, String reason) {
    return new OutOfStep(table, reason, true);
  }

  public boolean isForGood() {
    return forGood;
  }

  public TableName table() {
    return table;
  }

  public String reason() {
    return requireNonNull(getMessage());
  }
}

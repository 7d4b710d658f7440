package dev.firn.engine.context;

import dev.firn.source.table.TableName;

/**
 * A table has noted that it needs other types for its numbers, which the next round gives it. As
 * types only grow, this is progress however often it happens.
 */
public final class NumbersOutgrown extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private NumbersOutgrown(String reason) {
    super(reason);
  }

  /** Takes whether the table has noted digits that it did not have. */
  public static RuntimeException of(TableName table, boolean news) {
    String reason = table + " has numbers that its columns cannot hold";
    return news ? new NumbersOutgrown(reason) : new Replan(reason);
  }
}

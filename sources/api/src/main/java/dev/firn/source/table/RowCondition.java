package dev.firn.source.table;

/**
 * Selects some rows of a table, in the source's own dialect. The conditions of an unfinished copy
 * are stored in the lake, and come back to the source in a later run.
 */
public record RowCondition(String text) {
  public static final RowCondition ALL_ROWS = new RowCondition("");

  @Override
  public String toString() {
    return text;
  }
}

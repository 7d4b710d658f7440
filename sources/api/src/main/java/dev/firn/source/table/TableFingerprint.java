package dev.firn.source.table;

/**
 * A table's definition, as text that only its source can read. The lake stores it with the table,
 * and the source gets it back to find out what has changed since. It holds no value of any row.
 */
public record TableFingerprint(String text) {
  /** That of a table which the lake does not have yet. */
  public static final TableFingerprint NONE = new TableFingerprint("");

  public boolean isEmpty() {
    return text.isEmpty();
  }

  @Override
  public String toString() {
    return text;
  }
}

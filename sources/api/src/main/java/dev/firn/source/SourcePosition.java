package dev.firn.source;

/**
 * A point between two transactions of a source's log. Only the source can order two of them, with
 * {@link Source#isAtOrAfter}. The text is stored in the lake and shown to users, so every later
 * release of the source must be able to read it. A source must write one point in one way only.
 */
public record SourcePosition(String text) {
  /** Stands in where there is no position yet. A source is never given it. */
  public static final SourcePosition NONE = new SourcePosition("");

  @Override
  public String toString() {
    return text;
  }
}

package dev.firn.source.column;

/**
 * A value that no Java type stands for, and that is known by its text. A string column holds the
 * text; any other rescues it. A date or timestamp then shows the year 1 for {@code -infinity}, and
 * the year 9999 for {@code infinity}.
 */
public interface TextValue {
  String text();

  /** Whether the text is JSON, and so gets no quotes in the text of a list. */
  default boolean isJson() {
    return false;
  }
}

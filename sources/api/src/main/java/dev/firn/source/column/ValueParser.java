package dev.firn.source.column;

/** Reads one wire form of one type, such as the text of a date. Need not be thread-safe. */
@FunctionalInterface
public interface ValueParser {
  /** Gives the text of a value whose wire form is not text. */
  @FunctionalInterface
  interface Printer {
    String print(byte[] bytes, int from, int to);
  }

  /**
   * Passes the value between two offsets to one of the column's typed calls.
   *
   * @throws IllegalArgumentException if the bytes are no value of the type
   */
  void parse(byte[] bytes, int from, int to, ColumnWriter column);

  /** What a parser throws. The value stays out of the message, which may reach a log. */
  static IllegalArgumentException malformed(String type) {
    return new IllegalArgumentException("a value is not a valid " + type);
  }
}

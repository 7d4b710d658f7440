package dev.firn.postgres.types;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.ValueParser;
import java.util.Arrays;

/**
 * Parses an array's text. An array that has more dimensions, or does not start at 1, is rescued.
 */
final class ArrayTextParser implements ValueParser {
  private static final byte[] NULL = "NULL".getBytes(US_ASCII);

  private final char delimiter;
  private final ValueParser element;
  private final GrowableBytes unquoted = new GrowableBytes();

  ArrayTextParser(char delimiter, ValueParser element) {
    this.delimiter = delimiter;
    this.element = element;
  }

  @Override
  public void parse(byte[] bytes, int from, int to, ColumnWriter column) {
    int end = to - 1;
    if (to - from < 2 || bytes[end] != '}' || (bytes[from] != '{' && bytes[from] != '[')) {
      throw ValueParser.malformed("array");
    }
    if (bytes[from] == '[' || bytes[from + 1] == '{') {
      column.markUnfit();
      return;
    }
    column.startList();
    int at = from + 1;
    while (at < end) {
      column.nextElement();
      int first = at;
      if (bytes[at] == '"') {
        at = unquote(bytes, at, end);
        element.parse(unquoted.array(), 0, unquoted.size(), column);
      } else {
        while (at < end && bytes[at] != delimiter) {
          at++;
        }
        if (at == first) {
          throw ValueParser.malformed("array");
        }
        if (!Arrays.equals(bytes, first, at, NULL, 0, NULL.length)) {
          element.parse(bytes, first, at, column);
        }
      }
      if (at < end && (bytes[at] != delimiter || at + 1 == end)) {
        throw ValueParser.malformed("array");
      }
      at++;
    }
    column.endList();
  }

  /** Reads a quoted element, and returns the offset after its closing quote. */
  private int unquote(byte[] bytes, int quote, int end) {
    unquoted.truncate(0);
    int at = quote + 1;
    while (at < end && bytes[at] != '"') {
      at += bytes[at] == '\\' ? 1 : 0;
      unquoted.put(bytes[at++]);
    }
    if (at >= end) {
      throw ValueParser.malformed("array");
    }
    return at + 1;
  }
}

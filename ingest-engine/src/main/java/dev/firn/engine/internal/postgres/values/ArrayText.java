package dev.firn.engine.internal.postgres.values;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.firn.feed.internal.Bytes;
import java.util.Arrays;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;

/**
 * An array's text into a list. A list has one dimension and starts at 1; other arrays are rescued.
 */
final class ArrayText implements ValueDecoder {
  private static final byte[] NULL = "NULL".getBytes(US_ASCII);

  private final char delimiter;
  private final ValueDecoder element;
  private final Bytes unquoted = new Bytes();

  ArrayText(char delimiter, ValueDecoder element) {
    this.delimiter = delimiter;
    this.element = element;
  }

  @Override
  public boolean decode(byte[] bytes, int from, int to, FieldVector vector, int row) {
    int end = to - 1;
    if (to - from < 2 || bytes[end] != '}' || (bytes[from] != '{' && bytes[from] != '[')) {
      throw TextValues.malformed("array");
    }
    if (bytes[from] == '[' || bytes[from + 1] == '{') {
      return false;
    }
    ListVector list = (ListVector) vector;
    FieldVector elements = list.getDataVector();
    int start = list.startNewValue(row);
    int next = start;
    boolean exact = true;
    int at = from + 1;
    while (at < end) {
      int first = at;
      if (bytes[at] == '"') {
        at = unquote(bytes, at, end);
        exact &= element.decode(unquoted.array(), 0, unquoted.size(), elements, next);
      } else {
        while (at < end && bytes[at] != delimiter) {
          at++;
        }
        if (at == first) {
          throw TextValues.malformed("array");
        }
        if (!Arrays.equals(bytes, first, at, NULL, 0, NULL.length)) {
          exact &= element.decode(bytes, first, at, elements, next);
        }
      }
      if (at < end && (bytes[at] != delimiter || at + 1 == end)) {
        throw TextValues.malformed("array");
      }
      next++;
      at++;
    }
    list.endValue(row, next - start);
    return exact;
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
      throw TextValues.malformed("array");
    }
    return at + 1;
  }
}

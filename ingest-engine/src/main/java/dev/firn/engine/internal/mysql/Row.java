package dev.firn.engine.internal.mysql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.feed.internal.Bytes;
import dev.firn.writer.internal.LargeValues;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A row by the table's present columns. Each value is the text that the server prints for it, in
 * UTF-8, or for a binary type its bytes; so a copy and the log give the same.
 */
final class Row {
  private static final byte[] NO_BYTES = {};

  private final byte[][] arrays;
  private final int[] starts;
  private final int[] ends;
  private final @Nullable String[] exact;
  private final Bytes scratch = new Bytes();
  private int printed;

  /** All its values are null. */
  Row(int width) {
    arrays = new byte[width][];
    starts = new int[width];
    ends = new int[width];
    exact = new String[width];
    clear();
  }

  /** Also lets go of the arrays, which an idle table would otherwise keep in memory. */
  void clear() {
    Arrays.fill(arrays, NO_BYTES);
    Arrays.fill(starts, -1);
    if (scratch.size() > LargeValues.BYTES) {
      scratch.shrink();
    }
    scratch.truncate(0);
    printed = 0;
  }

  void set(int column, byte[] array, int start, int end) {
    arrays[column] = array;
    starts[column] = start;
    ends[column] = end;
    exact[column] = null;
  }

  void set(int column, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    set(column, bytes, 0, bytes.length);
  }

  /** Takes a value of a row that stays as it is. */
  void set(int column, Row other, int otherColumn) {
    set(column, other.arrays[otherColumn], other.starts[otherColumn], other.ends[otherColumn]);
    exact[column] = other.exact[otherColumn];
  }

  /** Where to print a value, before {@link #setPrinted}. */
  Bytes scratch() {
    return scratch;
  }

  void setPrinted(int column) {
    set(column, scratch.array(), printed, scratch.size());
    printed = scratch.size();
  }

  /** Says that the text stands for bytes that Unicode cannot express. */
  void setExact(int column, byte[] bytes, int from, int to) {
    exact[column] = "0x" + HexFormat.of().formatHex(bytes, from, to);
  }

  /** Those bytes in hex, if there are any. */
  @Nullable String exact(int column) {
    return exact[column];
  }

  boolean isNull(int column) {
    return starts[column] < 0;
  }

  byte[] array(int column) {
    return arrays[column];
  }

  int start(int column) {
    return starts[column];
  }

  int end(int column) {
    return ends[column];
  }

  byte[] bytes(int column) {
    return Arrays.copyOfRange(arrays[column], starts[column], ends[column]);
  }

  String text(int column) {
    return new String(arrays[column], starts[column], ends[column] - starts[column], UTF_8);
  }

  /** Compares columns that are not null. */
  boolean sameAs(Row other, int[] columns) {
    for (int c : columns) {
      if (!Arrays.equals(
              arrays[c], starts[c], ends[c], other.arrays[c], other.starts[c], other.ends[c])
          || !Objects.equals(exact[c], other.exact[c])) {
        return false;
      }
    }
    return true;
  }

  /** A string that rows have in common if they are the same in those columns. */
  String identity(int[] columns) {
    StringBuilder identity = new StringBuilder();
    for (int c : columns) {
      identity
          .append(ends[c] - starts[c])
          .append(':')
          .append(new String(arrays[c], starts[c], ends[c] - starts[c], ISO_8859_1))
          .append(exact[c]);
    }
    return identity.toString();
  }
}

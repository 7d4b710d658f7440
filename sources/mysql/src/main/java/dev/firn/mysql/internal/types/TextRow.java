package dev.firn.mysql.internal.types;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.LargeValues;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A row by the table's present columns. Each value is the text that the server prints for it, in
 * UTF-8, or for a binary type its bytes; so a copy and the log give the same.
 */
public final class TextRow {
  private static final byte[] NO_BYTES = {};

  private final byte[][] arrays;
  private final int[] starts;
  private final int[] ends;
  private final @Nullable String[] originalHex;
  private final GrowableBytes scratch = new GrowableBytes();
  private int printedUpTo;

  /** Starts with every value null. */
  public TextRow(int width) {
    arrays = new byte[width][];
    starts = new int[width];
    ends = new int[width];
    originalHex = new String[width];
    clear();
  }

  /**
   * Sets every value to null. It also lets go of the arrays, which an idle table would otherwise
   * keep in memory.
   */
  public void clear() {
    Arrays.fill(arrays, NO_BYTES);
    Arrays.fill(starts, -1);
    if (scratch.size() > LargeValues.THRESHOLD_BYTES) {
      scratch.shrink();
    }
    scratch.truncate(0);
    printedUpTo = 0;
  }

  void set(int column, byte[] array, int start, int end) {
    arrays[column] = array;
    starts[column] = start;
    ends[column] = end;
    originalHex[column] = null;
  }

  public void set(int column, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    set(column, bytes, 0, bytes.length);
  }

  /** Shares the other row's bytes, which must not change afterwards. */
  public void set(int column, TextRow other, int otherColumn) {
    set(column, other.arrays[otherColumn], other.starts[otherColumn], other.ends[otherColumn]);
    originalHex[column] = other.originalHex[otherColumn];
  }

  /** Where to print a value, before {@link #setPrinted}. */
  GrowableBytes scratch() {
    return scratch;
  }

  void setPrinted(int column) {
    set(column, scratch.array(), printedUpTo, scratch.size());
    printedUpTo = scratch.size();
  }

  /** Keeps a value's own bytes, because its text in Unicode would not give them back. */
  void keepOriginalBytes(int column, byte[] bytes, int from, int to) {
    originalHex[column] = "0x" + HexFormat.of().formatHex(bytes, from, to);
  }

  /** The bytes of {@link #keepOriginalBytes} in hex, or null if the text is exact. */
  public @Nullable String originalHex(int column) {
    return originalHex[column];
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

  public byte[] bytes(int column) {
    return Arrays.copyOfRange(arrays[column], starts[column], ends[column]);
  }

  public String text(int column) {
    return new String(arrays[column], starts[column], ends[column] - starts[column], UTF_8);
  }

  /** Compares columns that are not null. */
  public boolean sameAs(TextRow other, int[] columns) {
    for (int c : columns) {
      if (!Arrays.equals(
              arrays[c], starts[c], ends[c], other.arrays[c], other.starts[c], other.ends[c])
          || !Objects.equals(originalHex[c], other.originalHex[c])) {
        return false;
      }
    }
    return true;
  }

  /** A map key, which is equal for rows that have the same values in those columns. */
  public String identity(int[] columns) {
    StringBuilder identity = new StringBuilder();
    for (int c : columns) {
      identity
          .append(ends[c] - starts[c])
          .append(':')
          .append(new String(arrays[c], starts[c], ends[c] - starts[c], ISO_8859_1))
          .append(originalHex[c]);
    }
    return identity.toString();
  }
}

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

  /** All its values are null. */
  public TextRow(int width) {
    arrays = new byte[width][];
    starts = new int[width];
    ends = new int[width];
    originalHex = new String[width];
    clear();
  }

  /** Also lets go of the arrays, which an idle table would otherwise keep in memory. */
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

  /** Takes a value of a row that stays as it is. */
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

  /** Says that the text stands for bytes that Unicode cannot express. */
  void keepOriginalBytes(int column, byte[] bytes, int from, int to) {
    originalHex[column] = "0x" + HexFormat.of().formatHex(bytes, from, to);
  }

  /** Those bytes in hex, if there are any. */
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

  /** A string that rows have in common if they are the same in those columns. */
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

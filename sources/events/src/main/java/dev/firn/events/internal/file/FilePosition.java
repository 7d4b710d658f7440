package dev.firn.events.internal.file;

import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import java.util.Comparator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A point in a sequence of files, written as {@code name:lines:offset:checksum}, and {@code :end} *
 * if that was the file's end.
 *
 * @param lines the line breaks before it
 * @param offset the bytes before it, after any decompression
 * @param checksum the CRC-32C of those bytes
 */
record FilePosition(String name, long lines, long offset, int checksum, boolean ended)
    implements Comparable<FilePosition> {
  static final FilePosition START = startOf("");

  /** As people number files: 9 comes before 10. */
  static final Comparator<String> NAME_ORDER = FilePosition::compareNames;

  private static final Pattern TEXT =
      Pattern.compile("(?s)(.*):(\\d+):(\\d+):(\\p{XDigit}{1,8})(:end|)");

  /** A line, or with no message a file's end. */
  record Line(@Nullable RawMessage message, long number, FilePosition end) implements LogRecord {
    @Override
    public String location() {
      return end.name + ", line " + number;
    }
  }

  static FilePosition startOf(String name) {
    return new FilePosition(name, 0, 0, 0, false);
  }

  /** A limit for a reader. It has no checksum, so it cannot be resumed from. */
  static FilePosition bound(String name, long offset) {
    return new FilePosition(name, 0, offset, 0, false);
  }

  static FilePosition parse(String text) {
    Matcher parts = TEXT.matcher(text);
    if (!parts.matches()) {
      return START;
    }
    return new FilePosition(
        parts.group(1),
        Long.parseLong(parts.group(2)),
        Long.parseLong(parts.group(3)),
        Integer.parseUnsignedInt(parts.group(4), 16),
        !parts.group(5).isEmpty());
  }

  FilePosition atEnd() {
    return new FilePosition(name, lines, offset, checksum, true);
  }

  FilePosition max(FilePosition other) {
    return compareTo(other) >= 0 ? this : other;
  }

  @Override
  public int compareTo(FilePosition other) {
    return name.equals(other.name)
        ? Long.compare(offset, other.offset)
        : compareNames(name, other.name);
  }

  @Override
  public String toString() {
    return name.isEmpty()
        ? "start"
        : name
            + ":"
            + lines
            + ":"
            + offset
            + ":"
            + Integer.toHexString(checksum)
            + (ended ? ":end" : "");
  }

  private static int compareNames(String left, String right) {
    int i = 0;
    int j = 0;
    while (i < left.length() && j < right.length()) {
      int leftEnd = digitsEnd(left, i);
      int rightEnd = digitsEnd(right, j);
      boolean numbers = leftEnd > i && rightEnd > j;
      int order =
          numbers
              ? compareNumbers(left, i, leftEnd, right, j, rightEnd)
              : left.charAt(i) - right.charAt(j);
      if (order != 0) {
        return order;
      }
      i = numbers ? leftEnd : i + 1;
      j = numbers ? rightEnd : j + 1;
    }
    return i == left.length() && j == right.length()
        ? left.compareTo(right)
        : i == left.length() ? -1 : 1;
  }

  private static int compareNumbers(
      String left, int leftFrom, int leftTo, String right, int rightFrom, int rightTo) {
    int order = 0;
    for (int place = Math.max(leftTo - leftFrom, rightTo - rightFrom);
        place > 0 && order == 0;
        place--) {
      order =
          (leftTo - place < leftFrom ? '0' : left.charAt(leftTo - place))
              - (rightTo - place < rightFrom ? '0' : right.charAt(rightTo - place));
    }
    return order;
  }

  private static int digitsEnd(String text, int from) {
    int end = from;
    while (end < text.length() && text.charAt(end) >= '0' && text.charAt(end) <= '9') {
      end++;
    }
    return end;
  }
}

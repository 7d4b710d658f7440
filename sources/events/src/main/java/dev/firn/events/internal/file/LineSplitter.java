package dev.firn.events.internal.file;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.events.format.EventOutline;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.util.function.Consumer;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Splits a stream that may still grow into lines, each with the position after it. */
final class LineSplitter implements Closeable {
  private static final int BUFFER_BYTES = 256 << 10;
  private static final int MIN_FREE_BYTES = 4096;
  private static final long ONES = 0x0101010101010101L;

  private final InputStream in;
  private final CRC32C checksum = new CRC32C();
  private FilePosition position;

  /** Lines are views of the buffer, so a full buffer is replaced and never reused. */
  private byte[] buffer = new byte[BUFFER_BYTES];

  private int lineStart;
  private int filled;

  /** Of an oversized line, the bytes that were counted and dropped, and the start that is kept. */
  private long dropped;

  private @Nullable RawMessage oversized;

  LineSplitter(String name, InputStream in) {
    this.in = in;
    this.position = FilePosition.startOf(name);
  }

  /** After the last line that was handed over. */
  FilePosition position() {
    return position;
  }

  boolean hasPartOfALine() {
    return filled > lineStart || oversized != null;
  }

  /** Reads up to a position, and returns whether the bytes before it are those that it had. */
  boolean skipTo(FilePosition target) throws IOException {
    for (long left = target.offset(); left > 0; ) {
      int count = in.read(buffer, 0, (int) Math.min(left, buffer.length));
      if (count < 0) {
        return false;
      }
      checksum.update(buffer, 0, count);
      left -= count;
    }
    position = target;
    return (int) checksum.getValue() == target.checksum();
  }

  /** Reads once, no further than an offset. Returns false if there was nothing to read. */
  boolean read(long until, Consumer<LogRecord> receiver) throws IOException {
    long left = until - position.offset() - dropped - (filled - lineStart);
    if (left <= 0) {
      return false;
    }
    makeRoom();
    int count = in.read(buffer, filled, (int) Math.min(left, buffer.length - filled));
    if (count <= 0) {
      return false;
    }
    int from = filled;
    filled += count;
    for (int end = lineBreak(from); end >= 0; end = lineBreak(lineStart)) {
      receiver.accept(take(end, 1));
    }
    return true;
  }

  /**
   * Hands over a last line that has no line break.
   *
   * @param mayGrow whether to leave one that looks like the start of an event
   */
  void finish(boolean mayGrow, Consumer<LogRecord> receiver) {
    if (hasPartOfALine() && !(mayGrow && (oversized != null || message(filled).isUnfinished()))) {
      receiver.accept(take(filled, 0));
    }
  }

  @Override
  public void close() throws IOException {
    in.close();
  }

  private LogRecord take(int end, int breaks) {
    RawMessage message = oversized != null ? oversized : message(end);
    if (oversized != null) {
      requireNonNull(oversized.outline()).add(buffer, lineStart, end);
    }
    long number = position.lines() + 1;
    int length = end + breaks - lineStart;
    checksum.update(buffer, lineStart, length);
    position =
        new FilePosition(
            position.name(),
            position.lines() + breaks,
            position.offset() + dropped + length,
            (int) checksum.getValue(),
            false);
    lineStart += length;
    dropped = 0;
    oversized = null;
    return new FilePosition.Line(message, number, position);
  }

  /** Any line may have a byte order mark, as files get joined. */
  private RawMessage message(int end) {
    boolean marked =
        end - lineStart >= 3
            && buffer[lineStart] == (byte) 0xef
            && buffer[lineStart + 1] == (byte) 0xbb
            && buffer[lineStart + 2] == (byte) 0xbf;
    return RawMessage.of(buffer, lineStart + (marked ? 3 : 0), end);
  }

  private void makeRoom() {
    if (buffer.length - filled >= MIN_FREE_BYTES) {
      return;
    }
    int pending = filled - lineStart;
    if (pending > RawMessage.MAX_BYTES || oversized != null) {
      if (oversized == null) {
        oversized = new RawMessage(buffer, lineStart, filled, null, "", false, new EventOutline());
      }
      requireNonNull(oversized.outline()).add(buffer, lineStart, filled);
      checksum.update(buffer, lineStart, pending);
      dropped += pending;
      pending = 0;
    }
    byte[] next =
        new byte
            [Math.min(RawMessage.MAX_BYTES + BUFFER_BYTES, Math.max(BUFFER_BYTES, 2 * pending))];
    System.arraycopy(buffer, lineStart, next, 0, pending);
    buffer = next;
    lineStart = 0;
    filled = pending;
  }

  /** Tests eight bytes at a time. */
  private int lineBreak(int from) {
    int at = from;
    for (; at + Long.BYTES <= filled; at += Long.BYTES) {
      long word = GrowableBytes.longLe(buffer, at) ^ ('\n' * ONES);
      long zeros = (word - ONES) & ~word & (ONES << 7);
      if (zeros != 0) {
        return at + Long.numberOfTrailingZeros(zeros) / Byte.SIZE;
      }
    }
    for (; at < filled; at++) {
      if (buffer[at] == '\n') {
        return at;
      }
    }
    return -1;
  }
}

package dev.firn.mysql.internal.position;

import java.util.Locale;

/** A file and a byte offset in one server's binlog. */
public record FileOffset(String file, long offset) implements BinlogOffset {
  /** Where a file's events start. */
  public static final long FIRST_OFFSET = 4;

  public long fileNumber() {
    return Long.parseLong(file, file.lastIndexOf('.') + 1, file.length(), 10);
  }

  public FileOffset withOffset(long newOffset) {
    return new FileOffset(file, newOffset);
  }

  /**
   * The offset from which to request the binlog. The request has only 32 bits for it. A transaction
   * that ends beyond them was the last of its file, so the next file is requested.
   */
  public FileOffset forDumpRequest() {
    return offset >>> Integer.SIZE == 0
        ? this
        : new FileOffset(
            String.format(
                Locale.ROOT, "%s.%06d", file.substring(0, file.lastIndexOf('.')), fileNumber() + 1),
            FIRST_OFFSET);
  }

  @Override
  public boolean isAtOrAfter(BinlogOffset other) {
    return other instanceof FileOffset that
        && (file.equals(that.file) ? offset >= that.offset : fileNumber() > that.fileNumber());
  }

  @Override
  public BinlogOffset intersect(BinlogOffset other) {
    return isAtOrAfter(other) ? other : this;
  }

  @Override
  public boolean includes(BinlogTransaction transaction) {
    return !transaction.start().isAtOrAfter(this);
  }

  @Override
  public BinlogOffset plus(BinlogTransaction transaction, FileOffset end) {
    return end;
  }

  @Override
  public String toString() {
    return file + ":" + offset;
  }
}

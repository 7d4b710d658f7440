package dev.firn.engine.internal.mysql;

import java.util.Locale;

/** A place in one server's binlog. */
record Coordinates(String file, long offset) implements Progress {
  /** Where a file's events start. */
  static final long FIRST_OFFSET = 4;

  long fileNumber() {
    return Long.parseLong(file, file.lastIndexOf('.') + 1, file.length(), 10);
  }

  Coordinates at(long newOffset) {
    return new Coordinates(file, newOffset);
  }

  /**
   * The protocol has 32 bits for an offset. A transaction that ends beyond them was its file's
   * last.
   */
  Coordinates askable() {
    return offset >>> Integer.SIZE == 0
        ? this
        : new Coordinates(
            String.format(
                Locale.ROOT, "%s.%06d", file.substring(0, file.lastIndexOf('.')), fileNumber() + 1),
            FIRST_OFFSET);
  }

  @Override
  public boolean covers(Progress other) {
    return other instanceof Coordinates that
        && (file.equals(that.file) ? offset >= that.offset : fileNumber() > that.fileNumber());
  }

  @Override
  public Progress common(Progress other) {
    return covers(other) ? other : this;
  }

  @Override
  public boolean includes(Begin transaction) {
    return !transaction.start().covers(this);
  }

  @Override
  public Progress plus(Begin transaction, Coordinates end) {
    return end;
  }

  @Override
  public String toString() {
    return file + ":" + offset;
  }
}

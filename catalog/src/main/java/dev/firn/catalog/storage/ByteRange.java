package dev.firn.catalog.storage;

/** Some consecutive bytes of a file. */
public record ByteRange(long offset, int length) {
  public static ByteRange between(long offset, long end) {
    return new ByteRange(offset, Math.toIntExact(end - offset));
  }

  public long end() {
    return offset + length;
  }
}

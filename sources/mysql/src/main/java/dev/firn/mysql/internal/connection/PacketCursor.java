package dev.firn.mysql.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Reads the protocol's little-endian numbers and its strings from an array. */
public final class PacketCursor {
  private final byte[] bytes;
  private int position;

  public PacketCursor(byte[] bytes, int position) {
    this.bytes = bytes;
    this.position = position;
  }

  public static long littleEndian(byte[] bytes, int from, int length) {
    long value = 0;
    for (int i = length - 1; i >= 0; i--) {
      value = value << 8 | (bytes[from + i] & 0xff);
    }
    return value;
  }

  public static long bigEndian(byte[] bytes, int from, int length) {
    long value = 0;
    for (int i = 0; i < length; i++) {
      value = value << 8 | (bytes[from + i] & 0xff);
    }
    return value;
  }

  public int position() {
    return position;
  }

  public PacketCursor skip(int length) {
    position += length;
    return this;
  }

  public int readByte() {
    return bytes[position++] & 0xff;
  }

  public long readInteger(int length) {
    position += length;
    return littleEndian(bytes, position - length, length);
  }

  /** A number of one to nine bytes, or -1 for null. */
  public long readPackedInteger() {
    int first = readByte();
    return switch (first) {
      case 251 -> -1;
      case 252 -> readInteger(2);
      case 253 -> readInteger(3);
      case 254 -> readInteger(8);
      default -> first;
    };
  }

  public String readText(int length) {
    position += length;
    return new String(bytes, position - length, length, UTF_8);
  }
}

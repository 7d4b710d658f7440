package dev.firn.engine.internal.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Reads the protocol's little-endian numbers and its strings from an array. */
final class Cursor {
  private final byte[] bytes;
  private int at;

  Cursor(byte[] bytes, int at) {
    this.bytes = bytes;
    this.at = at;
  }

  static long littleEndian(byte[] bytes, int from, int length) {
    long value = 0;
    for (int i = length - 1; i >= 0; i--) {
      value = value << 8 | (bytes[from + i] & 0xff);
    }
    return value;
  }

  static long bigEndian(byte[] bytes, int from, int length) {
    long value = 0;
    for (int i = 0; i < length; i++) {
      value = value << 8 | (bytes[from + i] & 0xff);
    }
    return value;
  }

  int at() {
    return at;
  }

  Cursor skip(int length) {
    at += length;
    return this;
  }

  int next() {
    return bytes[at++] & 0xff;
  }

  long number(int length) {
    at += length;
    return littleEndian(bytes, at - length, length);
  }

  /** A number of one to nine bytes, or -1 for null. */
  long packed() {
    int first = next();
    return switch (first) {
      case 251 -> -1;
      case 252 -> number(2);
      case 253 -> number(3);
      case 254 -> number(8);
      default -> first;
    };
  }

  String text(int length) {
    at += length;
    return new String(bytes, at - length, length, UTF_8);
  }
}

package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.util.Arrays;

/** The event that gives a table's name and the physical types of its columns, before its rows. */
final class TableMap {
  static final int TINY = 1;
  static final int SHORT = 2;
  static final int LONG = 3;
  static final int FLOAT = 4;
  static final int DOUBLE = 5;
  static final int LONGLONG = 8;
  static final int INT24 = 9;
  static final int DATE = 10;
  static final int YEAR = 13;
  static final int VARCHAR = 15;
  static final int BIT = 16;
  static final int TIMESTAMP = 17;
  static final int DATETIME = 18;
  static final int TIME = 19;
  static final int VECTOR = 242;
  static final int JSON = 245;
  static final int DECIMAL = 246;
  static final int ENUM = 247;
  static final int SET = 248;
  static final int BLOB = 252;
  static final int STRING = 254;
  static final int GEOMETRY = 255;

  /** The table's id and two bytes of flags follow the header. */
  private static final int BODY = Dump.HEADER_BYTES + 8;

  private final byte[] event;
  private final int end;
  private final TableName name;
  private final int[] types;
  private final int[] details;

  /** A value's bytes; or, negated, those of the length in front of it. Zero for an unknown type. */
  private final int[] sizes;

  TableMap(byte[] event, int end, Server server) {
    this.event = event;
    this.end = end;
    Cursor cursor = new Cursor(event, BODY);
    String database = cursor.text(cursor.next());
    name = server.fold(database, cursor.text(cursor.skip(1).next()));
    types = new int[(int) cursor.skip(1).packed()];
    details = new int[types.length];
    sizes = new int[types.length];
    Arrays.setAll(types, unused -> cursor.next());
    cursor.packed();
    int column = 0;
    while (column < types.length && describe(column, cursor)) {
      column++;
    }
  }

  /** Whether an event says the same. The log repeats it for every statement. */
  boolean isRepeatedBy(byte[] other, int otherEnd) {
    return Arrays.equals(event, BODY, end, other, BODY, otherEnd);
  }

  TableName name() {
    return name;
  }

  int width() {
    return types.length;
  }

  int type(int column) {
    return types[column];
  }

  /**
   * The digits of a second's fraction; or a decimal's precision, with its scale in the next byte.
   */
  int detail(int column) {
    return details[column];
  }

  /**
   * Finds the values of the row at an offset, and returns where it ends. A null starts at -1.
   *
   * @throws IllegalArgumentException if a value has a type that Firn does not know
   */
  int locate(byte[] bytes, int row, int[] starts, int[] ends) {
    int at = row + (types.length + 7) / 8;
    for (int column = 0; column < types.length; column++) {
      int size = sizes[column];
      if ((bytes[row + (column >> 3)] >> (column & 7) & 1) != 0) {
        starts[column] = -1;
      } else if (size == 0) {
        throw new IllegalArgumentException(
            "a column has the type " + types[column] + ", which Firn does not know");
      } else {
        starts[column] = size > 0 ? at : at - size;
        at = starts[column] + (size > 0 ? size : (int) Cursor.littleEndian(bytes, at, -size));
        ends[column] = at;
      }
    }
    return at;
  }

  /**
   * Returns whether the type is known, without which the later columns' details cannot be found.
   */
  private boolean describe(int column, Cursor cursor) {
    int detail =
        (int)
            cursor.number(
                switch (types[column]) {
                  case FLOAT, DOUBLE, TIMESTAMP, DATETIME, TIME, BLOB, GEOMETRY, JSON, VECTOR -> 1;
                  case VARCHAR, BIT, DECIMAL, STRING -> 2;
                  default -> 0;
                });
    int low = detail & 0xff;
    int high = detail >> 8;
    details[column] = detail;
    if (types[column] == STRING) {
      // The first byte is the real type, but for two bits that belong to the length.
      types[column] = low | 0x30;
    }
    sizes[column] =
        switch (types[column]) {
          case TINY, YEAR -> 1;
          case SHORT -> 2;
          case INT24, DATE -> 3;
          case LONG, FLOAT -> 4;
          case LONGLONG, DOUBLE -> 8;
          case TIME -> 3 + (detail + 1) / 2;
          case TIMESTAMP -> 4 + (detail + 1) / 2;
          case DATETIME -> 5 + (detail + 1) / 2;
          case BIT -> high + (low + 7) / 8;
          case DECIMAL -> ServerText.decimalBytes(low - high) + ServerText.decimalBytes(high);
          case ENUM, SET -> high;
          case STRING -> (low & 0x30) == 0x30 ? -1 : -2;
          case VARCHAR -> detail < 256 ? -1 : -2;
          case BLOB, GEOMETRY, JSON, VECTOR -> -detail;
          default -> 0;
        };
    return sizes[column] != 0;
  }
}

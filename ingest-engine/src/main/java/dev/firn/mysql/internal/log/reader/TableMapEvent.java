package dev.firn.mysql.internal.log.reader;

import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.types.MySqlValuePrinter;
import dev.firn.source.table.TableName;
import java.util.Arrays;

/** The event that gives a table's name and the physical types of its columns, before its rows. */
public final class TableMapEvent {
  public static final int TINY = 1;
  public static final int SHORT = 2;
  public static final int LONG = 3;
  public static final int FLOAT = 4;
  public static final int DOUBLE = 5;
  public static final int LONGLONG = 8;
  public static final int INT24 = 9;
  public static final int DATE = 10;
  public static final int YEAR = 13;
  public static final int VARCHAR = 15;
  public static final int BIT = 16;
  public static final int TIMESTAMP = 17;
  public static final int DATETIME = 18;
  public static final int TIME = 19;
  public static final int VECTOR = 242;
  public static final int JSON = 245;
  public static final int DECIMAL = 246;
  public static final int ENUM = 247;
  public static final int SET = 248;
  public static final int BLOB = 252;
  public static final int STRING = 254;
  public static final int GEOMETRY = 255;

  /** The table's id and two bytes of flags follow the header. */
  private static final int BODY_OFFSET = BinlogFetcher.HEADER_BYTES + 8;

  private final byte[] event;
  private final int end;
  private final TableName name;
  private final int[] types;
  private final int[] details;

  /** A value's bytes; or, negated, those of the length in front of it. Zero for an unknown type. */
  private final int[] sizes;

  TableMapEvent(byte[] event, int end, MySqlServer server) {
    this.event = event;
    this.end = end;
    PacketCursor cursor = new PacketCursor(event, BODY_OFFSET);
    String database = cursor.readText(cursor.readByte());
    name = server.normalizeName(database, cursor.readText(cursor.skip(1).readByte()));
    types = new int[(int) cursor.skip(1).readPackedInteger()];
    details = new int[types.length];
    sizes = new int[types.length];
    Arrays.setAll(types, unused -> cursor.readByte());
    cursor.readPackedInteger();
    int column = 0;
    while (column < types.length && readColumnMetadata(column, cursor)) {
      column++;
    }
  }

  /** Whether an event says the same. The log repeats it for every statement. */
  boolean isRepeatedBy(byte[] other, int otherEnd) {
    return Arrays.equals(event, BODY_OFFSET, end, other, BODY_OFFSET, otherEnd);
  }

  public TableName name() {
    return name;
  }

  public int columnCount() {
    return types.length;
  }

  public int type(int column) {
    return types[column];
  }

  /**
   * The digits of a second's fraction; or a decimal's precision, with its scale in the next byte.
   */
  public int metadata(int column) {
    return details[column];
  }

  /**
   * Finds the values of the row at an offset, and returns where it ends. A null starts at -1.
   *
   * @throws IllegalArgumentException if a value has a type that Firn does not know
   */
  public int locateValues(byte[] bytes, int row, int[] starts, int[] ends) {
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
        at = starts[column] + (size > 0 ? size : (int) PacketCursor.littleEndian(bytes, at, -size));
        ends[column] = at;
      }
    }
    return at;
  }

  /**
   * Returns whether the type is known, without which the later columns' details cannot be found.
   */
  private boolean readColumnMetadata(int column, PacketCursor cursor) {
    int detail =
        (int)
            cursor.readInteger(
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
          case DECIMAL ->
              MySqlValuePrinter.decimalBytes(low - high) + MySqlValuePrinter.decimalBytes(high);
          case ENUM, SET -> high;
          case STRING -> (low & 0x30) == 0x30 ? -1 : -2;
          case VARCHAR -> detail < 256 ? -1 : -2;
          case BLOB, GEOMETRY, JSON, VECTOR -> -detail;
          default -> 0;
        };
    return sizes[column] != 0;
  }
}

package dev.firn.mysql.internal.log.reader;

import com.github.shyiko.mysql.binlog.event.deserialization.ColumnType;
import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.types.MySqlValuePrinter;
import dev.firn.source.table.TableName;
import java.util.Arrays;
import java.util.Objects;

/** The event that gives a table's name and the physical types of its columns, before its rows. */
public final class TableMapEvent {

  /** The table's id and two bytes of flags follow the header. */
  private static final int BODY_OFFSET = BinlogFetcher.HEADER_BYTES + 8;

  private final byte[] event;
  private final int end;
  private final TableName name;
  private final int[] types;
  private final int[] columnMetadata;

  /**
   * For each column, the size of a value; or, negated, the size of the length in front of it. Zero
   * for an unknown type.
   */
  private final int[] sizes;

  TableMapEvent(byte[] event, int end, MySqlServer server) {
    this.event = event;
    this.end = end;
    PacketCursor cursor = new PacketCursor(event, BODY_OFFSET);
    String database = cursor.readText(cursor.readByte());
    name = server.normalizeName(database, cursor.readText(cursor.skip(1).readByte()));
    types = new int[(int) cursor.skip(1).readPackedInteger()];
    columnMetadata = new int[types.length];
    sizes = new int[types.length];
    Arrays.setAll(types, unused -> cursor.readByte());
    cursor.readPackedInteger();
    int column = 0;
    while (column < types.length && readColumnMetadata(column, cursor)) {
      column++;
    }
  }

  /**
   * Whether another event has the same content. The binlog repeats the table map for every
   * statement.
   */
  boolean isRepeatedBy(byte[] other, int otherEnd) {
    return Arrays.equals(event, BODY_OFFSET, end, other, BODY_OFFSET, otherEnd);
  }

  public TableName name() {
    return name;
  }

  public int columnCount() {
    return types.length;
  }

  /** A type that the binlog client does not know is {@code NULL}, which fits no column. */
  public ColumnType type(int column) {
    return Objects.requireNonNullElse(ColumnType.byCode(types[column]), ColumnType.NULL);
  }

  /**
   * The digits of a second's fraction; or a decimal's precision, with its scale in the next byte.
   */
  public int metadata(int column) {
    return columnMetadata[column];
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
   * Reads a column's metadata. Returns false for an unknown type, after which the later columns'
   * metadata cannot be found.
   */
  private boolean readColumnMetadata(int column, PacketCursor cursor) {
    int metadata =
        (int)
            cursor.readInteger(
                switch (type(column)) {
                  case FLOAT,
                      DOUBLE,
                      TIMESTAMP_V2,
                      DATETIME_V2,
                      TIME_V2,
                      BLOB,
                      GEOMETRY,
                      JSON,
                      VECTOR ->
                      1;
                  case VARCHAR, BIT, NEWDECIMAL, STRING -> 2;
                  default -> 0;
                });
    int low = metadata & 0xff;
    int high = metadata >> 8;
    columnMetadata[column] = metadata;
    if (type(column) == ColumnType.STRING) {
      // The first byte is the real type, but for two bits that belong to the length.
      types[column] = low | 0x30;
    }
    sizes[column] =
        switch (type(column)) {
          case TINY, YEAR -> 1;
          case SHORT -> 2;
          case INT24, DATE -> 3;
          case LONG, FLOAT -> 4;
          case LONGLONG, DOUBLE -> 8;
          case TIME_V2 -> 3 + (metadata + 1) / 2;
          case TIMESTAMP_V2 -> 4 + (metadata + 1) / 2;
          case DATETIME_V2 -> 5 + (metadata + 1) / 2;
          case BIT -> high + (low + 7) / 8;
          case NEWDECIMAL ->
              MySqlValuePrinter.decimalBytes(low - high) + MySqlValuePrinter.decimalBytes(high);
          case ENUM, SET -> high;
          case STRING -> (low & 0x30) == 0x30 ? -1 : -2;
          case VARCHAR -> metadata < 256 ? -1 : -2;
          case BLOB, GEOMETRY, JSON, VECTOR -> -metadata;
          default -> 0;
        };
    return sizes[column] != 0;
  }
}

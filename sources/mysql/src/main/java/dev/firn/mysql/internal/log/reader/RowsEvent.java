package dev.firn.mysql.internal.log.reader;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.server.MySqlServer;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;

/**
 * Some of the rows that one statement changed in one table. An update has each old row before its
 * new one.
 *
 * @param hasFullImages false if the rows lack columns, or have only the changes to a JSON value
 */
@SuppressWarnings("ArrayRecordComponent")
public // never changed or compared
record RowsEvent(
    TableMapEvent tableMap,
    Operation operation,
    boolean hasFullImages,
    int flags,
    byte[] bytes,
    int start,
    int end) {
  private static final int PARTIAL_UPDATE = 39;
  private static final int FIRST_COMPRESSED = 166;
  private static final int NO_FOREIGN_KEY_CHECKS = 0x02;
  private static final int USE_SQL_FOREIGN_KEY = 0x10;

  /** What the events of a type do, or null if they have no rows. */
  static @Nullable Operation operationOf(int type) {
    return switch (type) {
      case 23, 30, 166, 169 -> Operation.INSERT;
      case 24, 31, 167, 170, PARTIAL_UPDATE -> Operation.UPDATE;
      case 25, 32, 168, 171 -> Operation.DELETE;
      default -> null;
    };
  }

  static RowsEvent read(int type, TableMapEvent tableMap, byte[] event, int end) {
    Operation operation = requireNonNull(operationOf(type));
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES + 6);
    int flags = (int) cursor.readInteger(2);
    if (EventPacketReader.isCut(event)) {
      return new RowsEvent(tableMap, operation, false, flags, event, 0, 0);
    }
    if ((type >= 30 && type <= PARTIAL_UPDATE) || type >= 169) {
      cursor.skip((int) cursor.readInteger(2) - 2);
    }
    int width = (int) cursor.readPackedInteger();
    boolean hasFullImages = type != PARTIAL_UPDATE && width == tableMap.columnCount();
    for (int image = operation == Operation.UPDATE ? 2 : 1; image > 0; image--) {
      for (int left = width; left > 0; left -= 8) {
        int all = (1 << Math.min(8, left)) - 1;
        hasFullImages &= (cursor.readByte() & all) == all;
      }
    }
    if (type >= FIRST_COMPRESSED) {
      byte[] rows = inflate(event, cursor.position(), end);
      return new RowsEvent(tableMap, operation, hasFullImages, flags, rows, 0, rows.length);
    }
    return new RowsEvent(tableMap, operation, hasFullImages, flags, event, cursor.position(), end);
  }

  /**
   * Inflates MariaDB's compressed data: a byte with the size of the length, the length, and a zlib
   * stream.
   */
  static byte[] inflate(byte[] event, int from, int to) {
    int start = from + 1 + (event[from] & 7);
    try (InputStream input =
        new InflaterInputStream(new ByteArrayInputStream(event, start, to - start))) {
      return input.readAllBytes();
    } catch (IOException e) {
      throw new IllegalArgumentException(e);
    }
  }

  /**
   * Whether a foreign key may have carried the change to rows that the log does not have. The flags
   * decide, not the server's version: MySQL 9.6 leaves the cascades to InnoDB when it applies the
   * events of an older primary.
   */
  public boolean mayCascadeUnlogged(MySqlServer server) {
    int harmless = NO_FOREIGN_KEY_CHECKS | (server.isMariaDb() ? 0 : USE_SQL_FOREIGN_KEY);
    return operation != Operation.INSERT && (flags & harmless) == 0;
  }

  /** Whether its rows were over the limit, and so were left out. */
  public boolean isOversized() {
    return !hasFullImages && size() == 0;
  }

  public int size() {
    return end - start;
  }
}

package dev.firn.mysql.internal.log.reader;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.types.CharsetConverter;
import java.util.Arrays;
import java.util.List;

/**
 * A statement in the log.
 *
 * @param database the session's default database
 * @param backslashEscapes whether a backslash in a string escapes
 * @param mayUseTemporaryTable whether it may mean a temporary table, and not the real one of that
 *     name
 * @param accessedDatabases the databases of all tables that it may have used; empty if that is not
 *     known
 */
record QueryEvent(
    String database,
    String sql,
    boolean backslashEscapes,
    boolean mayUseTemporaryTable,
    List<String> accessedDatabases) {
  static final int PLAIN = 2;
  static final int LOAD = 18;
  static final int COMPRESSED = 165;

  private static final long NO_BACKSLASH_ESCAPES = 1L << 20;
  private static final int THREAD_SPECIFIC = 4;
  private static final int MAX_LISTED_DATABASES = 16;

  static QueryEvent read(int type, byte[] event, int end, CharsetConverter charsets) {
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES - 2);
    boolean mayUseTemporaryTable = (cursor.readInteger(2) & THREAD_SPECIFIC) != 0;
    int databaseLength = cursor.skip(8).readByte();
    int statusLength = (int) cursor.skip(2).readInteger(2);
    int statusEnd = cursor.skip(type == LOAD ? 13 : 0).position() + statusLength;
    long mode = 0;
    int collation = 0;
    List<String> accessedDatabases = List.of();
    // The status variables, each preceded by its code. All that matter come before any unknown
    // code.
    while (cursor.position() < statusEnd) {
      switch (cursor.readByte()) {
        case 0, 3, 10 -> cursor.skip(4);
        case 1 -> mode = cursor.readInteger(8);
        case 4 -> {
          collation = (int) cursor.readInteger(2);
          cursor.skip(4);
        }
        case 5, 6 -> cursor.skip(cursor.readByte());
        case 7, 8 -> cursor.skip(2);
        case 9 -> cursor.skip(8);
        case 11 -> cursor.skip(cursor.readByte()).skip(cursor.readByte());
        case 12 -> {
          accessedDatabases = databases(cursor.readByte(), event, cursor.position(), statusEnd);
          cursor.skip(statusEnd - cursor.position());
        }
        default -> cursor.skip(statusEnd - cursor.position());
      }
    }
    String database = new String(event, statusEnd, databaseLength, UTF_8);
    int start = statusEnd + databaseLength + 1;
    byte[] sql =
        type == COMPRESSED
            ? RowsEvent.inflate(event, start, end)
            : Arrays.copyOfRange(event, start, end);
    return new QueryEvent(
        database,
        charsets.decodeStatement(collation, sql),
        (mode & NO_BACKSLASH_ESCAPES) == 0,
        mayUseTemporaryTable,
        accessedDatabases);
  }

  /** Each name ends with a zero. A higher count means that the server has not listed them. */
  private static List<String> databases(int count, byte[] event, int from, int to) {
    String[] names = new String(event, from, to - from, UTF_8).split("\0", -1);
    return count > MAX_LISTED_DATABASES || count >= names.length
        ? List.of()
        : List.of(names).subList(0, count);
  }
}

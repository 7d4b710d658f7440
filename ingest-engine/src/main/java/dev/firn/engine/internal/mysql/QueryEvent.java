package dev.firn.engine.internal.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;

/**
 * A statement in the log.
 *
 * @param database the session's default one
 * @param escapes whether a backslash in a string escapes
 * @param temporary whether it may mean a temporary table, and not the real one of that name
 * @param reached the databases of all tables that it may have used; empty if that is not known
 */
record QueryEvent(
    String database, String sql, boolean escapes, boolean temporary, List<String> reached) {
  static final int PLAIN = 2;
  static final int LOAD = 18;
  static final int COMPRESSED = 165;

  private static final long NO_BACKSLASH_ESCAPES = 1L << 20;
  private static final int THREAD_SPECIFIC = 4;
  private static final int MAX_LISTED_DATABASES = 16;

  static QueryEvent read(int type, byte[] event, int end, Charsets charsets) {
    Cursor cursor = new Cursor(event, Dump.HEADER_BYTES - 2);
    boolean temporary = (cursor.number(2) & THREAD_SPECIFIC) != 0;
    int databaseLength = cursor.skip(8).next();
    int statusLength = (int) cursor.skip(2).number(2);
    int statusEnd = cursor.skip(type == LOAD ? 13 : 0).at() + statusLength;
    long mode = 0;
    int collation = 0;
    List<String> reached = List.of();
    // The session's variables, each behind its code. Those of interest come before any new one.
    while (cursor.at() < statusEnd) {
      switch (cursor.next()) {
        case 0, 3, 10 -> cursor.skip(4);
        case 1 -> mode = cursor.number(8);
        case 4 -> {
          collation = (int) cursor.number(2);
          cursor.skip(4);
        }
        case 5, 6 -> cursor.skip(cursor.next());
        case 7, 8 -> cursor.skip(2);
        case 9 -> cursor.skip(8);
        case 11 -> cursor.skip(cursor.next()).skip(cursor.next());
        case 12 -> {
          reached = databases(cursor.next(), event, cursor.at(), statusEnd);
          cursor.skip(statusEnd - cursor.at());
        }
        default -> cursor.skip(statusEnd - cursor.at());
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
        charsets.statement(collation, sql),
        (mode & NO_BACKSLASH_ESCAPES) == 0,
        temporary,
        reached);
  }

  /** Each name ends with a zero. A higher count means that the server has not listed them. */
  private static List<String> databases(int count, byte[] event, int from, int to) {
    String[] names = new String(event, from, to - from, UTF_8).split("\0", -1);
    return count > MAX_LISTED_DATABASES || count >= names.length
        ? List.of()
        : List.of(names).subList(0, count);
  }
}

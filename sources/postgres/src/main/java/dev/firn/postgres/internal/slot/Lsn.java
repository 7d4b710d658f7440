package dev.firn.postgres.internal.slot;

import dev.firn.source.SourcePosition;
import java.util.Locale;

/**
 * Parses and formats log sequence numbers. As a position, an LSN includes the transactions whose
 * commit records start before it.
 */
public final class Lsn {
  private Lsn() {}

  public static long parse(String position) {
    int slash = position.indexOf('/');
    return Long.parseLong(position, 0, slash, 16) << 32
        | Long.parseLong(position, slash + 1, position.length(), 16);
  }

  public static long parse(SourcePosition position) {
    return parse(position.text());
  }

  public static SourcePosition toPosition(long lsn) {
    return new SourcePosition(format(lsn));
  }

  public static String format(long lsn) {
    return (Long.toHexString(lsn >>> 32) + "/" + Long.toHexString(lsn & 0xffffffffL))
        .toUpperCase(Locale.ROOT);
  }
}

package dev.firn.mysql.internal.position;

/**
 * How far the binlog has been read: a file and offset, a MySQL GTID set, or MariaDB's GTIDs. Each
 * stands for a set of transactions.
 */
public sealed interface BinlogOffset permits FileOffset, MySqlGtidSet, MariaDbGtidSet {
  /** How a set of no GTIDs is written. */
  String NONE = "none";

  /**
   * Tells the kind of offset from the text. Only for an empty set does the kind of server decide.
   *
   * @throws IllegalArgumentException if it has none of the three forms
   */
  static BinlogOffset parse(String text, boolean mariaDb) {
    String plain = text.equals(NONE) ? "" : text.replaceAll("\\s", "");
    if (plain.matches("[^/]+\\.\\d{1,10}:\\d{1,18}")) {
      int colon = plain.lastIndexOf(':');
      return new FileOffset(plain.substring(0, colon), Long.parseLong(plain.substring(colon + 1)));
    }
    return (plain.isEmpty() ? mariaDb : !plain.contains(":"))
        ? MariaDbGtidSet.parse(plain)
        : MySqlGtidSet.parse(plain);
  }

  /** Whether this includes every transaction of the other. False if that is of another kind. */
  boolean isAtOrAfter(BinlogOffset other);

  /** The transactions that both include. Both must be of the same kind. */
  BinlogOffset intersect(BinlogOffset other);

  boolean includes(BinlogTransaction transaction);

  /** This offset with one more transaction, which ends at {@code end}. */
  BinlogOffset plus(BinlogTransaction transaction, FileOffset end);
}

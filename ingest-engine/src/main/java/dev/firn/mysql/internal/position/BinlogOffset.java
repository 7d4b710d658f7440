package dev.firn.mysql.internal.position;

/**
 * A set of the log's transactions that a reader can have behind it, in one of the servers' three
 * forms.
 */
public sealed interface BinlogOffset permits FileOffset, MySqlGtidSet, MariaDbGtidSet {
  /** How a set of no GTIDs is written. */
  String NONE = "none";

  /**
   * Tells the form from the text, unless that is empty.
   *
   * @throws IllegalArgumentException if it has none of the forms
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

  /** False for another form. */
  boolean isAtOrAfter(BinlogOffset other);

  /** What both have, given the same form. */
  BinlogOffset intersect(BinlogOffset other);

  boolean includes(BinlogTransaction transaction);

  /** With one more transaction, which ends at the coordinates. */
  BinlogOffset plus(BinlogTransaction transaction, FileOffset end);
}

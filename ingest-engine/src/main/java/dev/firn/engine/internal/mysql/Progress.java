package dev.firn.engine.internal.mysql;

/**
 * A set of the log's transactions that a reader can have behind it, in one of the servers' three
 * forms.
 */
sealed interface Progress permits Coordinates, GtidSet, DomainGtids {
  /** How a set of no GTIDs is written. */
  String NONE = "none";

  /**
   * Tells the form from the text, unless that is empty.
   *
   * @throws IllegalArgumentException if it has none of the forms
   */
  static Progress parse(String text, boolean mariaDb) {
    String plain = text.equals(NONE) ? "" : text.replaceAll("\\s", "");
    if (plain.matches("[^/]+\\.\\d{1,10}:\\d{1,18}")) {
      int colon = plain.lastIndexOf(':');
      return new Coordinates(plain.substring(0, colon), Long.parseLong(plain.substring(colon + 1)));
    }
    return (plain.isEmpty() ? mariaDb : !plain.contains(":"))
        ? DomainGtids.parse(plain)
        : GtidSet.parse(plain);
  }

  /** False for another form. */
  boolean covers(Progress other);

  /** What both have, given the same form. */
  Progress common(Progress other);

  boolean includes(Begin transaction);

  /** With one more transaction, which ends at the coordinates. */
  Progress plus(Begin transaction, Coordinates end);
}

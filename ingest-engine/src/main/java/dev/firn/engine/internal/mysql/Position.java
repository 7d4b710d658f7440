package dev.firn.engine.internal.mysql;

/**
 * A position as the lake stores it.
 *
 * @param era counts the gaps after which the pipeline has started afresh. A server that was reset
 *     uses its GTIDs and file names again, so an earlier era's must never pass for today's.
 */
record Position(int era, Progress progress) {
  static Position parse(String text, boolean mariaDb) {
    int slash = text.indexOf('/');
    return new Position(
        slash < 0 ? 0 : Integer.parseInt(text, 0, slash, 10),
        Progress.parse(text.substring(slash + 1), mariaDb));
  }

  boolean covers(Position other) {
    return era == other.era ? progress.covers(other.progress) : era > other.era;
  }

  Position earliest(Position other) {
    if (era == other.era) {
      return new Position(era, progress.common(other.progress));
    }
    return era < other.era ? this : other;
  }

  @Override
  public String toString() {
    return (era == 0 ? "" : era + "/") + progress;
  }
}

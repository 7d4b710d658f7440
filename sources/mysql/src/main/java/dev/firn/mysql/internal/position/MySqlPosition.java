package dev.firn.mysql.internal.position;

import dev.firn.source.SourcePosition;

/**
 * A position as the lake stores it.
 *
 * @param epoch counts the gaps after which the pipeline has started afresh. A server that was reset
 *     uses its GTIDs and file names again, so an offset of an earlier epoch must never be mistaken
 *     for a current one.
 */
public record MySqlPosition(int epoch, BinlogOffset offset) {
  public static MySqlPosition parse(String text, boolean mariaDb) {
    int slash = text.indexOf('/');
    return new MySqlPosition(
        slash < 0 ? 0 : Integer.parseInt(text, 0, slash, 10),
        BinlogOffset.parse(text.substring(slash + 1), mariaDb));
  }

  public boolean isAtOrAfter(MySqlPosition other) {
    return epoch == other.epoch ? offset.isAtOrAfter(other.offset) : epoch > other.epoch;
  }

  public MySqlPosition earliest(MySqlPosition other) {
    if (epoch == other.epoch) {
      return new MySqlPosition(epoch, offset.intersect(other.offset));
    }
    return epoch < other.epoch ? this : other;
  }

  public SourcePosition toSourcePosition() {
    return new SourcePosition(toString());
  }

  @Override
  public String toString() {
    return (epoch == 0 ? "" : epoch + "/") + offset;
  }
}

package dev.firn.engine.internal.events.format;

/**
 * When an event was produced. It orders a table's events across Kafka's partitions, which nothing
 * else does. Of two equal moments, neither is known to be the earlier.
 *
 * @param millis the producer's time
 * @param tiebreak orders the events of one millisecond, such as the place in the database's log; 0
 *     if there is nothing of the kind
 */
public record Moment(long millis, long tiebreak) {
  public static final Moment UNKNOWN = new Moment(0, 0);

  /** Before every event. */
  public static final Moment BEGINNING = new Moment(Long.MIN_VALUE, 0);

  public boolean isBefore(Moment other) {
    if (millis != other.millis) {
      return millis != 0 && other.millis != 0 && millis < other.millis;
    }
    return tiebreak != 0 && other.tiebreak != 0 && tiebreak < other.tiebreak;
  }
}

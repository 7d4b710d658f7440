package dev.firn.events.format;

/**
 * When an event was produced. It orders a table's events across Kafka's partitions, which nothing
 * else does. Of two equal moments, neither is known to be the earlier.
 *
 * @param millis the producer's time
 * @param tiebreak orders the events of one millisecond, such as the place in the database's log; 0
 *     if there is nothing of the kind
 */
public record EventTime(long millis, long tiebreak) {
  public static final EventTime UNKNOWN = new EventTime(0, 0);

  /** Before every event. */
  public static final EventTime BEGINNING = new EventTime(Long.MIN_VALUE, 0);

  public boolean isBefore(EventTime other) {
    if (millis != other.millis) {
      return millis != 0 && other.millis != 0 && millis < other.millis;
    }
    return tiebreak != 0 && other.tiebreak != 0 && tiebreak < other.tiebreak;
  }
}

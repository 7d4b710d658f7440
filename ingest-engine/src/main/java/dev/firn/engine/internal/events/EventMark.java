package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.format.Moment;

/** Where and when an event was. */
record EventMark(Lane lane, Moment moment) {
  /** Whether this event was produced before one that was read earlier. */
  boolean wasOvertakenBy(EventMark earlierRead) {
    return !lane.equals(earlierRead.lane) && moment.isBefore(earlierRead.moment);
  }

  /** Whether this event may have been produced after one that was read later. */
  boolean mayFollow(EventMark laterRead) {
    return !lane.equals(laterRead.lane) && !moment.isBefore(laterRead.moment);
  }
}

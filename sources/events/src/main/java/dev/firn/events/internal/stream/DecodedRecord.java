package dev.firn.events.internal.stream;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import org.jspecify.annotations.Nullable;

/**
 * A record and what it says.
 *
 * @param event null if the record changes no row, or is bad
 */
public record DecodedRecord(
    LogRecord record,
    @Nullable ChangeEvent event,
    @Nullable BadEventException bad,
    Advance advance) {
  /** What taking an item does to the position. */
  public enum Advance {
    /** It moves to after the record. */
    PAST_RECORD,
    /** It moves only with the next item, whose event stands for this one too unless it is bad. */
    WITH_NEXT,
    /** It stays. The event tells a present state, which is right however often it is applied. */
    NONE
  }

  int bytes() {
    RawMessage message = record.message();
    return message == null ? 0 : message.length();
  }
}

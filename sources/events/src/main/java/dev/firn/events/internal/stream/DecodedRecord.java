package dev.firn.events.internal.stream;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import org.jspecify.annotations.Nullable;

/**
 * A record of the log, with the event that it holds or the reason why it is bad.
 *
 * @param event null if the record changes no row, or is bad
 */
public record DecodedRecord(
    LogRecord record,
    @Nullable ChangeEvent event,
    @Nullable BadEventException bad,
    Advance advance) {
  /** How the stream's position moves when the record has been applied. */
  public enum Advance {
    /** It moves to after the record. */
    PAST_RECORD,
    /** It moves only with the next record, whose event replaces this one unless it is bad. */
    WITH_NEXT,
    /** It stays. The event is a row's current state, which is safe to apply again. */
    NONE
  }

  int bytes() {
    RawMessage message = record.message();
    return message == null ? 0 : message.length();
  }
}

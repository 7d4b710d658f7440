package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.Message;
import dev.firn.engine.internal.events.log.LogRecord;
import org.jspecify.annotations.Nullable;

/**
 * A record and what it says.
 *
 * @param event null if the record changes no row, or is bad
 */
public record Item(
    LogRecord record, @Nullable ChangeEvent event, @Nullable BadEvent bad, Step step) {
  /** What taking an item does to the position. */
  public enum Step {
    /** It moves to after the record. */
    PASS,
    /** It moves only with the next item, whose event stands for this one too unless it is bad. */
    PASS_INSIDE,
    /** It stays. The event tells a present state, which is right however often it is applied. */
    STAY
  }

  int bytes() {
    Message message = record.message();
    return message == null ? 0 : message.length();
  }
}

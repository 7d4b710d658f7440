package dev.firn.events.internal.stream;

import dev.firn.events.history.TableHistory;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.schema.EventRowBatcher;
import dev.firn.events.schema.EventTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableSubscription;
import org.jspecify.annotations.Nullable;

/** Gathers a table's events into batches, and knows which records the table has already. */
final class EventTableSink extends EventRowBatcher {
  private final EventTable table;
  private final SourcePosition position;
  private final LogCursor from;
  private final @Nullable TableHistory history;

  /**
   * @param history null for an append-mode table, which stores every event as it comes
   */
  EventTableSink(TableSubscription subscription, LogCursor from, @Nullable TableHistory history) {
    super(subscription.projection(), subscription.receiver());
    this.table = (EventTable) subscription.projection().table();
    this.position = subscription.from();
    this.from = from;
    this.history = history;
  }

  EventTable table() {
    return table;
  }

  /** Where the table stood as the stream began. */
  SourcePosition position() {
    return position;
  }

  @Nullable TableHistory history() {
    return history;
  }

  /** Whether the table had the record before this stream began. */
  boolean has(LogRecord record) {
    return from.has(record);
  }
}

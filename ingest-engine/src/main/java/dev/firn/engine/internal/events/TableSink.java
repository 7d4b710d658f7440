package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.RowBatches;
import dev.firn.engine.internal.source.Subscription;
import org.jspecify.annotations.Nullable;

/** A table's batches, and where in the log it stood as the stream began. */
final class TableSink extends RowBatches {
  private final EventTable table;
  private final String position;
  private final Cursor from;
  private final @Nullable TableHistory history;

  /**
   * @param history null for a table that keeps its events as they come
   */
  TableSink(Subscription subscription, Cursor from, @Nullable TableHistory history) {
    super(subscription.projection(), subscription.receiver());
    this.table = (EventTable) subscription.projection().table();
    this.position = subscription.from().text();
    this.from = from;
    this.history = history;
  }

  EventTable table() {
    return table;
  }

  /** Where the table stood as the stream began. */
  String position() {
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

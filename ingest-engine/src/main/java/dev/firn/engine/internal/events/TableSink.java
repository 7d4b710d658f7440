package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.shape.RowBatches;
import dev.firn.engine.internal.source.Subscription;

/** A table's batches, and where in the log it stood as the stream began. */
final class TableSink extends RowBatches {
  private final Cursor from;

  TableSink(Subscription subscription, Cursor from) {
    super(subscription.projection(), subscription.receiver());
    this.from = from;
  }

  /** Whether the table had the record before this stream began. */
  boolean has(LogRecord record) {
    return from.has(record);
  }
}

package dev.firn.events.schema;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.ChangeEvent;
import dev.firn.source.TableSubscription;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import java.util.EnumSet;
import java.util.Set;

/** Gathers one table's events into batches for its receiver. */
public class EventRowBatcher implements AutoCloseable {
  private final TableSubscription.Receiver receiver;
  private final RowBatcher batches;
  private final EventRowWriter rows;
  private final Set<ChangeEvent.Kind> wanted = EnumSet.noneOf(ChangeEvent.Kind.class);

  public EventRowBatcher(Projection projection, TableSubscription.Receiver receiver) {
    this.receiver = receiver;
    this.batches = RowBatcher.ofLog(projection.outputs(), RowBatcher.LARGE_BATCH_BYTES, receiver);
    this.rows = new EventRowWriter(projection, batches);
    for (ChangeEvent.Kind kind : ChangeEvent.Kind.values()) {
      boolean wants =
          switch (kind) {
            case READ -> receiver.wantsReads();
            case INSERT -> receiver.wants(ChangeBatch.Operation.INSERT);
            case UPDATE, PATCH -> receiver.wants(ChangeBatch.Operation.UPDATE);
            case DELETE -> receiver.wants(ChangeBatch.Operation.DELETE);
            // A tombstone may only repeat a delete, so a table of events leaves it out.
            case TOMBSTONE -> !receiver.keepsEvents();
            case TRUNCATE -> true;
            case RESHARD -> false;
          };
      if (wants) {
        wanted.add(kind);
      }
    }
  }

  public final void write(ChangeEvent event, int size) {
    if (event.kind() == ChangeEvent.Kind.TRUNCATE) {
      truncate(event.origin());
    } else if (wanted.contains(event.kind())) {
      rows.write(event, size);
    }
  }

  public final void truncate(ChangeOrigin origin) {
    flush();
    receiver.truncate(origin);
  }

  public final void flush() {
    batches.flush();
  }

  @Override
  public final void close() {
    batches.close();
  }
}

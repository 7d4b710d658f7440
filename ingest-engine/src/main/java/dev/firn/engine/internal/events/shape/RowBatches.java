package dev.firn.engine.internal.events.shape;

import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Gathers one table's events into batches for its receiver. */
public class RowBatches implements AutoCloseable {
  private static final int BATCH_ROWS = 16_384;
  private static final int BATCH_BYTES = 8 << 20;

  private final Subscription.Receiver receiver;
  private final RowWriter rows;

  private final Set<ChangeEvent.Kind> wanted = EnumSet.noneOf(ChangeEvent.Kind.class);
  private @Nullable ChangeBatch batch;
  private long bytes;

  public RowBatches(Projection projection, Subscription.Receiver receiver) {
    this.receiver = receiver;
    this.rows = new RowWriter(projection);
    for (ChangeEvent.Kind kind : ChangeEvent.Kind.values()) {
      boolean wants =
          switch (kind) {
            case READ -> receiver.wantsReads();
            case INSERT -> receiver.wants(ChangeBatch.Operation.INSERT);
            case UPDATE, PATCH -> receiver.wants(ChangeBatch.Operation.UPDATE);
            case DELETE -> receiver.wants(ChangeBatch.Operation.DELETE);
            // It may follow a delete that the table has, so it is no event of its own.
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
      if (rows.mustStartBatch(event)) {
        flush();
      }
      batch = batch != null ? batch : receiver.newBatch();
      rows.write(event, batch);
      bytes += size;
      if (batch.size() >= BATCH_ROWS || bytes >= BATCH_BYTES) {
        flush();
      }
    }
  }

  public final void truncate(Origin origin) {
    flush();
    receiver.truncate(origin);
  }

  public final void flush() {
    ChangeBatch full = batch;
    batch = null;
    bytes = 0;
    if (full != null) {
      receiver.accept(full);
    }
  }

  @Override
  public final void close() {
    if (batch != null) {
      batch.close();
      batch = null;
    }
  }
}

package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.EventFormat;
import dev.firn.engine.internal.events.format.Message;
import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.log.RecordLog;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * A log's records, read in a format.
 *
 * <p>Debezium writes a change of key as a delete and an insert, and the insert lacks the unchanged
 * TOAST values. Where the two follow each other they become one update, so those follow the row.
 */
final class Decoding implements Feed {
  private final RecordLog.Reader reader;
  private final EventFormat format;

  /** A delete and the records without events after it, while an insert may yet follow. */
  private final List<Item> held = new ArrayList<>();

  private boolean progressed;

  Decoding(RecordLog.Reader reader, EventFormat format) {
    this.reader = reader;
    this.format = format;
  }

  @Override
  public boolean poll(Duration wait, List<Item> items) {
    progressed = false;
    boolean more = reader.poll(wait, record -> add(decode(record), items));
    if (!more || !progressed) {
      release(items);
    }
    return more;
  }

  @Override
  public void close() {
    reader.close();
  }

  private Item decode(LogRecord record) {
    Message message = record.message();
    try {
      return new Item(
          record, message == null ? null : format.decode(message), null, Item.Step.PASS);
    } catch (BadEvent bad) {
      return new Item(record, null, bad, Item.Step.PASS);
    }
  }

  private void add(Item item, List<Item> items) {
    ChangeEvent event = item.event();
    ChangeEvent delete = held.isEmpty() ? null : held.get(0).event();
    progressed |= event != null;
    if (delete != null && event == null && item.bad() == null) {
      held.add(item);
    } else if (delete != null && event != null && completes(event, delete)) {
      held.forEach(
          each -> items.add(new Item(each.record(), each.event(), null, Item.Step.PASS_INSIDE)));
      held.clear();
      items.add(
          new Item(
              item.record(),
              new ChangeEvent(
                  event.table(),
                  ChangeEvent.Kind.UPDATE,
                  delete.before(),
                  event.after(),
                  event.key(),
                  event.origin(),
                  event.context()),
              null,
              Item.Step.PASS));
    } else {
      release(items);
      (event != null && event.kind() == ChangeEvent.Kind.DELETE && event.origin().lsn() != null
              ? held
              : items)
          .add(item);
    }
  }

  private static boolean completes(ChangeEvent event, ChangeEvent delete) {
    return event.kind() == ChangeEvent.Kind.INSERT
        && Objects.equals(event.origin().lsn(), delete.origin().lsn())
        && event.table().equals(delete.table())
        && event.after().hasUnchanged();
  }

  private void release(List<Item> items) {
    if (!held.isEmpty()) {
      items.addAll(held);
      held.clear();
    }
  }
}

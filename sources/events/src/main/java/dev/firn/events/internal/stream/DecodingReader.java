package dev.firn.events.internal.stream;

import static java.util.Objects.requireNonNull;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.EventOutline;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.RecordLog;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Decodes a log's records with an event format.
 *
 * <p>Debezium writes a change of key as a delete and an insert, and the insert lacks the unchanged
 * TOAST values. Where the two follow each other they become one update, so that the row keeps those
 * values.
 */
public final class DecodingReader implements EventReader {
  private final RecordLog.Reader reader;
  private final EventFormat format;

  /** A delete, and any tombstone or heartbeat after it, held back in case its insert follows. */
  private final List<DecodedRecord> pendingDelete = new ArrayList<>();

  private boolean sawEvent;

  public DecodingReader(RecordLog.Reader reader, EventFormat format) {
    this.reader = reader;
    this.format = format;
  }

  @Override
  public boolean poll(Duration wait, List<DecodedRecord> items) {
    sawEvent = false;
    boolean more = reader.poll(wait, record -> add(decode(record), items));
    if (!more || !sawEvent) {
      releasePending(items);
    }
    return more;
  }

  @Override
  public void close() {
    reader.close();
  }

  private DecodedRecord decode(LogRecord record) {
    RawMessage message = record.message();
    try {
      return new DecodedRecord(
          record,
          message == null ? null : format.decode(message),
          null,
          DecodedRecord.Advance.PAST_RECORD);
    } catch (BadEventException bad) {
      TableName table =
          bad.table().or(() -> EventOutline.tableOf(requireNonNull(message), format)).orElse(null);
      return new DecodedRecord(
          record,
          null,
          new BadEventException(table, bad.reason()),
          DecodedRecord.Advance.PAST_RECORD);
    }
  }

  private void add(DecodedRecord item, List<DecodedRecord> items) {
    ChangeEvent event = item.event();
    ChangeEvent delete = pendingDelete.isEmpty() ? null : pendingDelete.get(0).event();
    sawEvent |= event != null;
    if (delete != null && event == null && item.bad() == null) {
      pendingDelete.add(item);
    } else if (delete != null && event != null && completesKeyChange(event, delete)) {
      pendingDelete.forEach(
          each ->
              items.add(
                  new DecodedRecord(
                      each.record(), each.event(), null, DecodedRecord.Advance.WITH_NEXT)));
      pendingDelete.clear();
      items.add(
          new DecodedRecord(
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
              DecodedRecord.Advance.PAST_RECORD));
    } else {
      releasePending(items);
      (event != null && event.kind() == ChangeEvent.Kind.DELETE && event.origin().lsn() != null
              ? pendingDelete
              : items)
          .add(item);
    }
  }

  private static boolean completesKeyChange(ChangeEvent event, ChangeEvent delete) {
    return event.kind() == ChangeEvent.Kind.INSERT
        && Objects.equals(event.origin().lsn(), delete.origin().lsn())
        && event.table().equals(delete.table())
        && event.after().hasUnchanged();
  }

  private void releasePending(List<DecodedRecord> items) {
    if (!pendingDelete.isEmpty()) {
      items.addAll(pendingDelete);
      pendingDelete.clear();
    }
  }
}

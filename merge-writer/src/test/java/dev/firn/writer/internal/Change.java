package dev.firn.writer.internal;

import dev.firn.feed.internal.Cells;
import dev.firn.writer.internal.ChangeBatch.Operation;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import org.apache.iceberg.util.DateTimeUtil;

/** A row change as plain Java values, in the form that Iceberg's generic reader returns. */
record Change(Operation operation, List<Object> values) {
  /** Stands for a column that the change leaves out. */
  static final Object ABSENT = Marker.LEFT_OUT;

  private enum Marker {
    LEFT_OUT
  }

  /** What the column holds in place of a value, and that value's exact text. */
  record Rescued(Object standIn, String text) {}

  /** Edits of the column's earlier value. */
  record Patched(List<Patch> patches) {
    Patched(Patch... patches) {
      this(List.of(patches));
    }
  }

  static List<Object> row(Object... values) {
    return Arrays.asList(values);
  }

  static Change insert(Object... values) {
    return new Change(Operation.INSERT, row(values));
  }

  static Change update(Object... values) {
    return new Change(Operation.UPDATE, row(values));
  }

  static Change before(Object... values) {
    return new Change(Operation.BEFORE, row(values));
  }

  static Change delete(Object... values) {
    return new Change(Operation.DELETE, row(values));
  }

  static ChangeBatch batch(MergeWriter writer, List<Change> changes) {
    ChangeBatch batch = writer.newBatch();
    try {
      changes.forEach(change -> change.addTo(batch));
    } catch (RuntimeException e) {
      batch.close();
      throw e;
    }
    return batch;
  }

  static Object internal(Object value) {
    if (value instanceof LocalDate date) {
      return DateTimeUtil.daysFromDate(date);
    } else if (value instanceof LocalTime time) {
      return DateTimeUtil.microsFromTime(time);
    } else if (value instanceof LocalDateTime time) {
      return DateTimeUtil.microsFromTimestamp(time);
    } else if (value instanceof OffsetDateTime time) {
      return DateTimeUtil.microsFromTimestamptz(time);
    }
    return value instanceof List<?> list ? list.stream().map(Change::internal).toList() : value;
  }

  void addTo(ChangeBatch batch) {
    for (int column = 0; column < values.size(); column++) {
      Object value = values.get(column);
      if (value instanceof Rescued rescued) {
        batch.rescue(column, rescued.text());
        value = rescued.standIn();
      }
      if (value == ABSENT) {
        batch.markAbsent(column);
      } else if (value instanceof Patched patched) {
        for (Patch patch : patched.patches()) {
          batch.patch(column, patch);
        }
      } else {
        Cells.set(batch.vector(column), batch.size(), internal(value));
      }
    }
    batch.endRow(operation);
  }
}

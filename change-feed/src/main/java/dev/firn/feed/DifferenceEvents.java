package dev.firn.feed;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.columnar.keys.BatchKeyEncoder;
import dev.firn.columnar.keys.ExternalRowSorter;
import dev.firn.feed.RowDifference.FileRows;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongConsumer;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Reads a commit's removed and added rows, and writes their events.
 *
 * <p>It reads as few columns as decide the events. Where rows were only added or only removed,
 * those are the selected ones. Otherwise it pairs the rows by key. A pair that differs in a
 * selected column is an update. Only for the pairs that are left does it read the other compared
 * columns, to tell an update of those from a row that is as it was.
 */
record DifferenceEvents(
    FeedColumns columns, FileRowsReader reader, EventBatchWriter events, Path spillFolder) {
  private static final long SORT_BYTES = 64L << 20;

  /**
   * @param insertEvent the event for an added row that has no removed partner
   */
  void write(List<FileRows> parts, RowEventType insertEvent) {
    // A table of events is sorted all the same, so that they come in their order.
    if (!RowDifference.removesAndAdds(parts) && !FirnColumns.isEventLog(columns.table())) {
      writeUnpaired(parts, insertEvent);
      return;
    }
    FeedColumns narrow = columns.comparingOnlySelected();
    if (narrow.read().size() == columns.read().size()) {
      pair(parts, columns, insertEvent, null);
      return;
    }
    List<FileRows> undecided = RowDifference.withoutRows(parts);
    pair(
        parts,
        narrow,
        insertEvent,
        tag -> undecided.get(RowTag.part(tag)).positions().add(RowTag.position(tag)));
    pair(undecided, columns, insertEvent, null);
  }

  private void writeUnpaired(List<FileRows> parts, RowEventType insertEvent) {
    reader.read(
        parts,
        columns.written(),
        part -> {
          boolean added = parts.get(part).added();
          return (vectors, positions, count) -> {
            for (int row = 0; row < count; row++) {
              events.add(added ? insertEvent : RowEventType.DELETE, vectors, row, added ? row : -1);
            }
            events.flush(vectors);
          };
        });
  }

  private void pair(
      List<FileRows> parts,
      FeedColumns by,
      RowEventType insertEvent,
      @Nullable LongConsumer undecided) {
    List<NestedField> fields = by.read();
    try (ExternalRowSorter sorter =
        new ExternalRowSorter(
            fields,
            new BatchKeyEncoder(fields, by.key()),
            new ExternalRowSorter.SortBudget(reader.allocator(), SORT_BYTES, spillFolder))) {
      reader.read(
          parts,
          fields,
          part -> {
            boolean added = parts.get(part).added();
            return (vectors, positions, count) ->
                sorter.add(vectors, count, row -> RowTag.of(part, positions[row], added));
          });
      sorter.drain(new ChangePairer(by, events, insertEvent, undecided));
    }
  }
}

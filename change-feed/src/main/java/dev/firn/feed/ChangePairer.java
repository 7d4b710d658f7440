package dev.firn.feed;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.columnar.keys.BatchKeyEncoder;
import dev.firn.columnar.keys.ExternalRowSorter;
import dev.firn.columnar.keys.KeyList;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import it.unimi.dsi.fastutil.ints.IntOpenHashSet;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/**
 * Turns removed and added rows, sorted by key, into events. Under one key, a removed row and an
 * equal added row cancel out, which is why a new copy of a table gives only the differences. Of the
 * rest, a removed and an added row make an update. Each row has a {@link RowTag}.
 */
final class ChangePairer implements ExternalRowSorter.Receiver {
  private final FeedColumns columns;
  private final EventBatchWriter events;
  private final BatchKeyEncoder key;
  private final BatchKeyEncoder compared;
  private final BatchKeyEncoder whole;
  private final KeyList keys = new KeyList();
  private final KeyList values = new KeyList();
  private final KeyList wholeRows = new KeyList();
  private final IntArrayList removed = new IntArrayList();
  private final IntArrayList added = new IntArrayList();
  private final RowEventType insertEvent;
  private final boolean holdsEvents;
  private final @Nullable LongConsumer undecided;

  /**
   * @param insertEvent the event for an added row that has no removed partner
   * @param undecided if there are further columns to compare, takes the tags of the rows that those
   *     decide on, for which no event is written
   */
  ChangePairer(
      FeedColumns columns,
      EventBatchWriter events,
      RowEventType insertEvent,
      @Nullable LongConsumer undecided) {
    this.undecided = undecided;
    this.insertEvent = insertEvent;
    this.holdsEvents = FirnColumns.isEventLog(columns.table());
    this.columns = columns;
    this.events = events;
    this.key = new BatchKeyEncoder(columns.read(), columns.key());
    this.compared = new BatchKeyEncoder(columns.read(), columns.compared());
    this.whole = new BatchKeyEncoder(columns.read(), columns.read());
  }

  @Override
  public void accept(List<FieldVector> vectors, BigIntVector tags, int count) {
    encode(key, vectors, count, keys);
    encode(compared, vectors, count, values);
    wholeRows.clear();

    for (int row = 0; row < count; row++) {
      (RowTag.isAdded(tags.get(row)) ? added : removed).add(row);
      if (row + 1 == count || keys.compare(row, keys, row + 1) != 0) {
        if (undecided != null && mayCancel()) {
          for (int each = row + 1 - removed.size() - added.size(); each <= row; each++) {
            undecided.accept(tags.get(each));
          }
          removed.clear();
          added.clear();
        }
        if (removed.size() + added.size() > 2) {
          // Identical rows cancel first, so that those which remain have the right metadata
          // columns.
          if (wholeRows.size() == 0) {
            encode(whole, vectors, count, wholeRows);
          }
          cancelEqualRows(wholeRows);
        }
        cancelEqualRows(values);
        emit(vectors);
      }
    }
    events.flush(vectors);
  }

  private boolean mayCancel() {
    return !removed.isEmpty()
        && !added.isEmpty()
        && (removed.size() + added.size() > 2
            || values.compare(removed.getInt(0), values, added.getInt(0)) == 0);
  }

  private void cancelEqualRows(KeyList by) {
    if (removed.isEmpty() || added.isEmpty()) {
      return;
    }
    if (removed.size() + added.size() == 2) {
      if (by.compare(removed.getInt(0), by, added.getInt(0)) == 0) {
        removed.clear();
        added.clear();
      }
      return;
    }
    Map<ByteBuffer, Deque<Integer>> unmatched = new HashMap<>();
    removed.forEach(
        row -> unmatched.computeIfAbsent(by.view(row), unused -> new ArrayDeque<>()).push(row));
    IntOpenHashSet matched = new IntOpenHashSet();
    for (int row : added.toIntArray()) {
      Deque<Integer> equal = unmatched.get(by.view(row));
      if (equal != null && !equal.isEmpty()) {
        matched.add((int) equal.pop());
        matched.add(row);
      }
    }
    removed.removeAll(matched);
    added.removeAll(matched);
  }

  private void emit(List<FieldVector> vectors) {
    int pairs = columns.keyed() ? Math.min(removed.size(), added.size()) : 0;
    for (int i = pairs; i < removed.size(); i++) {
      events.add(RowEventType.DELETE, vectors, removed.getInt(i), -1);
    }
    // An event that was written again, with another type for its numbers, has not happened again.
    for (int i = holdsEvents ? pairs : 0; i < added.size(); i++) {
      int row = added.getInt(i);
      if (i < pairs) {
        events.add(RowEventType.UPDATE_PREIMAGE, vectors, removed.getInt(i), row);
      }
      events.add(i < pairs ? RowEventType.UPDATE_POSTIMAGE : insertEvent, vectors, row, row);
    }
    removed.clear();
    added.clear();
  }

  private static void encode(
      BatchKeyEncoder encoder, List<FieldVector> vectors, int count, KeyList list) {
    list.clear();
    encoder.encodeAll(vectors, count, list);
  }
}

package dev.firn.feed;

import dev.firn.feed.internal.Event;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.feed.internal.KeyList;
import dev.firn.feed.internal.RowKeys;
import dev.firn.feed.internal.RowSorter;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import it.unimi.dsi.fastutil.ints.IntOpenHashSet;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;

/**
 * Turns removed and added rows, sorted by key, into events. Under one key, a removed row and an
 * equal added row cancel out, which is why a new copy of a table gives only the differences. Of the
 * rest, a removed and an added row make an update.
 */
final class Pairing implements RowSorter.Receiver {
  /** The tags with which rows are given to the sorter. */
  static final long LEFT = 0;

  static final long JOINED = 1;

  private final FeedColumns columns;
  private final EventBatches events;
  private final RowKeys key;
  private final RowKeys compared;
  private final RowKeys whole;
  private final KeyList keys = new KeyList();
  private final KeyList values = new KeyList();
  private final KeyList stampedValues = new KeyList();
  private final IntArrayList left = new IntArrayList();
  private final IntArrayList joined = new IntArrayList();
  private final Event arrival;
  private final boolean holdsEvents;

  /**
   * @param arrival the event for an added row that has no removed partner
   */
  Pairing(FeedColumns columns, EventBatches events, Event arrival) {
    this.arrival = arrival;
    this.holdsEvents = FirnColumns.isEventLog(columns.table());
    this.columns = columns;
    this.events = events;
    this.key = new RowKeys(columns.read(), columns.key());
    this.compared = new RowKeys(columns.read(), columns.compared());
    this.whole = new RowKeys(columns.read(), columns.read());
  }

  @Override
  public void accept(List<FieldVector> vectors, BigIntVector tags, int count) {
    encode(key, vectors, count, keys);
    encode(compared, vectors, count, values);
    stampedValues.clear();

    for (int row = 0; row < count; row++) {
      (tags.get(row) == JOINED ? joined : left).add(row);
      if (row + 1 == count || keys.compare(row, keys, row + 1) != 0) {
        if (left.size() + joined.size() > 2) {
          // Identical rows cancel first, so that those which remain have the right metadata
          // columns.
          if (stampedValues.size() == 0) {
            encode(whole, vectors, count, stampedValues);
          }
          cancel(stampedValues);
        }
        cancel(values);
        emit(vectors);
      }
    }
    events.flush(vectors);
  }

  private void cancel(KeyList by) {
    if (left.isEmpty() || joined.isEmpty()) {
      return;
    }
    if (left.size() + joined.size() == 2) {
      if (by.compare(left.getInt(0), by, joined.getInt(0)) == 0) {
        left.clear();
        joined.clear();
      }
      return;
    }
    Map<ByteBuffer, Deque<Integer>> unmatched = new HashMap<>();
    left.forEach(
        row -> unmatched.computeIfAbsent(by.view(row), unused -> new ArrayDeque<>()).push(row));
    IntOpenHashSet matched = new IntOpenHashSet();
    for (int row : joined.toIntArray()) {
      Deque<Integer> equal = unmatched.get(by.view(row));
      if (equal != null && !equal.isEmpty()) {
        matched.add((int) equal.pop());
        matched.add(row);
      }
    }
    left.removeAll(matched);
    joined.removeAll(matched);
  }

  private void emit(List<FieldVector> vectors) {
    int pairs = columns.keyed() ? Math.min(left.size(), joined.size()) : 0;
    for (int i = pairs; i < left.size(); i++) {
      events.add(Event.DELETE, vectors, left.getInt(i), -1);
    }
    // An event that was written again, with another type for its numbers, has not happened again.
    for (int i = holdsEvents ? pairs : 0; i < joined.size(); i++) {
      int row = joined.getInt(i);
      if (i < pairs) {
        events.add(Event.UPDATE_PREIMAGE, vectors, left.getInt(i), row);
      }
      events.add(i < pairs ? Event.UPDATE_POSTIMAGE : arrival, vectors, row, row);
    }
    left.clear();
    joined.clear();
  }

  private static void encode(RowKeys encoder, List<FieldVector> vectors, int count, KeyList list) {
    list.clear();
    encoder.encodeAll(vectors, count, list);
  }
}

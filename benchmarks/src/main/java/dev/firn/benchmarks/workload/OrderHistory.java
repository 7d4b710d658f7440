package dev.firn.benchmarks.workload;

import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Changes to one shard of the orders, the same every time. The first ones each copy a row; of the
 * rest 70% update a random row, 20% insert and 10% delete. Shards have no id in common.
 */
public final class OrderHistory {
  private static final int DELETED = -1;

  public enum Operation {
    COPY,
    INSERT,
    UPDATE,
    DELETE
  }

  /** A delete has the row that goes, and the others the row that comes. */
  public record Event(Operation operation, Order order) {}

  private final int shard;
  private final int shards;
  private final int copies;
  private final SplittableRandom random;

  /** How often each row has been updated. */
  private final int[] updates;

  private int rows;

  /** For so many events of this shard at most, of which so many are copies. */
  public OrderHistory(int shard, int shards, int copies, int events) {
    this.shard = shard;
    this.shards = shards;
    this.copies = copies;
    this.random = new SplittableRandom(1L + shard);
    this.updates = new int[events];
  }

  public Event next() {
    if (rows < copies) {
      return new Event(Operation.COPY, order(rows++));
    }
    int tenth = random.nextInt(10);
    if (tenth == 7 || tenth == 8) {
      return new Event(Operation.INSERT, order(rows++));
    }
    int row = random.nextInt(rows);
    while (updates[row] == DELETED) {
      row = random.nextInt(rows);
    }
    if (tenth < 7) {
      updates[row]++;
      return new Event(Operation.UPDATE, order(row));
    }
    Order last = order(row);
    updates[row] = DELETED;
    return new Event(Operation.DELETE, last);
  }

  /** The rows that the events so far leave. */
  public Stream<Order> rows() {
    return IntStream.range(0, rows).filter(row -> updates[row] != DELETED).mapToObj(this::order);
  }

  private Order order(int row) {
    return Order.of((long) row * shards + shard, updates[row]);
  }
}

package dev.firn.benchmarks.sinks;

import static java.util.Objects.requireNonNull;

import dev.firn.benchmarks.workload.OrderHistory;
import org.apache.flink.api.common.functions.MapFunction;
import org.jspecify.annotations.Nullable;

/** Turns a sequence of numbers into events. Each of its equal splits is one shard's history. */
final class Generator implements MapFunction<Long, OrderHistory.Event> {
  private static final long serialVersionUID = 1L;

  private final int shards;
  private final int copies;
  private final int events;
  private transient @Nullable OrderHistory history;

  /** Takes the counts of one shard. */
  Generator(int shards, int copies, int events) {
    this.shards = shards;
    this.copies = copies;
    this.events = events;
  }

  @Override
  public OrderHistory.Event map(Long number) {
    if (number % events == 0) {
      history = new OrderHistory((int) (number / events), shards, copies, events);
    }
    return requireNonNull(history).next();
  }
}

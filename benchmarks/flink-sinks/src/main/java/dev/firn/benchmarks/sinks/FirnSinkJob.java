package dev.firn.benchmarks.sinks;

import dev.firn.benchmarks.workload.Order;
import dev.firn.benchmarks.workload.OrderHistory;
import dev.firn.flink.Change;
import dev.firn.flink.FirnSink;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.ParameterTool;

/** Firn's sink, with a bucket for each task. */
final class FirnSinkJob extends TimedJob {
  private static final String TABLE = "public.orders";
  private static final String FILE =
      """
      name: orders
      source: {type: flink}
      lake: {path: lake}
      cache-dir: cache
      maintenance:
        enabled: ${maintenance}
      tables:
        - match: public.orders
          partition-by: ["bucket(${buckets}, id)"]
          columns: {amount: {type: "decimal(12,2)"}}
      """;

  private FirnSinkJob() {}

  public static void main(String[] arguments) {
    new FirnSinkJob().runAndExit(arguments);
  }

  @Override
  void write(DataStream<OrderHistory.Event> events, Path folder, ParameterTool settings) {
    Map<String, String> variables =
        Map.of(
            "maintenance",
            settings.getRequired("maintenance"),
            "buckets",
            Integer.toString(events.getParallelism()));
    FirnSink.parse(FILE, folder, variables).write(events, FirnSinkJob::change);
  }

  private static Change change(OrderHistory.Event event) {
    Order order = event.order();
    if (event.operation() == OrderHistory.Operation.DELETE) {
      return Change.delete(TABLE).key("id", order.id());
    }
    return Change.upsert(TABLE)
        .key("id", order.id())
        .set("customer_id", order.customerId())
        .set("status", order.status())
        .set("amount", order.amount())
        .set("qty", order.qty())
        .set("note", order.note())
        .set("ref", order.ref())
        .set("created_at", order.createdAt())
        .set("updated_at", order.updatedAt())
        .set("flag", order.flag());
  }
}

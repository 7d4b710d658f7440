package dev.firn.benchmarks.flink;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** Gives each table a side output, so that one slot serves them all. */
final class Router extends ProcessFunction<Tuple2<String, RowData>, RowData> {
  private static final long serialVersionUID = 1L;

  private final Map<String, OutputTag<RowData>> outputs = new HashMap<>();

  Router(List<String> tables, RowType type) {
    tables.forEach(table -> outputs.put(table, new OutputTag<>(table, InternalTypeInfo.of(type))));
  }

  OutputTag<RowData> output(String table) {
    return requireNonNull(outputs.get(table), table);
  }

  @Override
  public void processElement(Tuple2<String, RowData> row, Context context, Collector<RowData> out) {
    context.output(output(row.f0), row.f1);
  }
}

package dev.firn.benchmarks.flink;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.cdc.connectors.shaded.org.apache.kafka.connect.data.Struct;
import org.apache.flink.cdc.connectors.shaded.org.apache.kafka.connect.source.SourceRecord;
import org.apache.flink.cdc.debezium.DebeziumDeserializationSchema;
import org.apache.flink.cdc.debezium.table.DebeziumChangelogMode;
import org.apache.flink.cdc.debezium.table.RowDataDebeziumDeserializeSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;

/** Flink CDC's own conversion to an upsert changelog, with each row's table beside it. */
final class TaggedRows implements DebeziumDeserializationSchema<Tuple2<String, RowData>> {
  private static final long serialVersionUID = 1L;

  /** The whole cluster is in this JVM. */
  private static final LongAdder EMITTED = new LongAdder();

  private final RowDataDebeziumDeserializeSchema rows;

  TaggedRows(RowType type) {
    this.rows =
        RowDataDebeziumDeserializeSchema.newBuilder()
            .setPhysicalRowType(type)
            .setResultTypeInfo(InternalTypeInfo.of(type))
            .setChangelogMode(DebeziumChangelogMode.UPSERT)
            .build();
  }

  static long emitted() {
    return EMITTED.sum();
  }

  @Override
  public void deserialize(SourceRecord record, Collector<Tuple2<String, RowData>> out)
      throws Exception {
    Struct value = (Struct) record.value();
    if (value.getString("op").equals("m")) {
      return;
    }
    List<RowData> converted = new ArrayList<>(1);
    rows.deserialize(record, new ListCollector<>(converted));
    for (RowData row : converted) {
      out.collect(Tuple2.of(value.getStruct("source").getString("table"), row));
    }
    EMITTED.increment();
  }

  @Override
  public TypeInformation<Tuple2<String, RowData>> getProducedType() {
    return Types.TUPLE(Types.STRING, rows.getProducedType());
  }
}

package dev.firn.benchmarks.sinks;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;

import dev.firn.benchmarks.workload.Order;
import dev.firn.benchmarks.workload.OrderHistory;
import dev.firn.catalog.storage.LocalFileIO;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.ParameterTool;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.flink.CatalogLoader;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.IcebergSink;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.UUIDUtil;

/** Iceberg's own upsert sink, with the same kind of catalog and the same file system as Firn's. */
final class IcebergJob extends TimedJob {
  private static final TableIdentifier ORDERS = TableIdentifier.of("public", "orders");
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              required(1, "id", Types.LongType.get()),
              optional(2, "customer_id", Types.IntegerType.get()),
              optional(3, "status", Types.StringType.get()),
              optional(4, "amount", Types.DecimalType.of(12, 2)),
              optional(5, "qty", Types.IntegerType.get()),
              optional(6, "note", Types.StringType.get()),
              optional(7, "ref", Types.UUIDType.get()),
              optional(8, "created_at", Types.TimestampType.withZone()),
              optional(9, "updated_at", Types.TimestampType.withZone()),
              optional(10, "flag", Types.BooleanType.get())),
          Set.of(1));

  private IcebergJob() {}

  public static void main(String[] arguments) {
    new IcebergJob().runAndExit(arguments);
  }

  @Override
  void write(DataStream<OrderHistory.Event> events, Path folder, ParameterTool settings)
      throws IOException {
    Path lake = Files.createDirectories(folder.resolve("lake"));
    CatalogLoader catalog =
        CatalogLoader.custom(
            "firn",
            Map.of(
                "uri",
                "jdbc:sqlite:" + lake + "/catalog.db?journal_mode=WAL&busy_timeout=30000",
                "warehouse",
                LocalFileIO.location(lake),
                "jdbc.schema-version",
                "V1",
                "io-impl",
                LocalFileIO.class.getName()),
            new Configuration(false),
            JdbcCatalog.class.getName());
    int buckets = settings.getInt("buckets");
    catalog
        .loadCatalog()
        .createTable(
            ORDERS,
            SCHEMA,
            buckets == 0
                ? PartitionSpec.unpartitioned()
                : PartitionSpec.builderFor(SCHEMA).bucket("id", buckets).build(),
            Map.of(
                TableProperties.FORMAT_VERSION,
                "3",
                TableProperties.PARQUET_COMPRESSION_LEVEL,
                COMPRESSION_LEVEL));
    IcebergSink.forRowData(
            events.map(IcebergJob::row, InternalTypeInfo.of(FlinkSchemaUtil.convert(SCHEMA))))
        .tableLoader(TableLoader.fromCatalog(catalog, ORDERS))
        .upsert(true)
        .append();
  }

  private static RowData row(OrderHistory.Event event) {
    Order order = event.order();
    if (event.operation() == OrderHistory.Operation.DELETE) {
      GenericRowData key = new GenericRowData(RowKind.DELETE, SCHEMA.columns().size());
      key.setField(0, order.id());
      return key;
    }
    return GenericRowData.ofKind(
        event.operation() == OrderHistory.Operation.UPDATE ? RowKind.UPDATE_AFTER : RowKind.INSERT,
        order.id(),
        order.customerId(),
        StringData.fromString(order.status()),
        DecimalData.fromBigDecimal(order.amount(), 12, 2),
        order.qty(),
        StringData.fromString(order.note()),
        UUIDUtil.convert(order.ref()),
        TimestampData.fromInstant(order.createdAt()),
        TimestampData.fromInstant(order.updatedAt()),
        order.flag());
  }
}

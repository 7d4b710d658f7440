package dev.firn.benchmarks.flink;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;

import dev.firn.benchmarks.flink.internal.PlainFileIO;
import java.io.File;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.flink.CatalogLoader;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.types.Types;

/** Flink's tables, in the same kind of SQLite catalog as Firn's embedded lake. */
final class FlinkLake {
  private final CatalogLoader loader;
  private final Catalog catalog;
  private final Schema schema;

  FlinkLake(String folder, String keyType) {
    new File(folder).mkdirs();
    this.loader =
        CatalogLoader.custom(
            "firn",
            Map.of(
                "uri",
                "jdbc:sqlite:" + folder + "/catalog.db?journal_mode=WAL&busy_timeout=30000",
                "warehouse",
                "file://" + folder,
                "jdbc.schema-version",
                "V1",
                "io-impl",
                PlainFileIO.class.getName()),
            new Configuration(false),
            JdbcCatalog.class.getName());
    this.catalog = loader.loadCatalog();
    // Flink CDC reads a uuid as text.
    Types.StringType text = Types.StringType.get();
    this.schema =
        new Schema(
            List.of(
                required(1, "id", keyType.equals("uuid") ? text : Types.LongType.get()),
                optional(2, "customer_id", Types.IntegerType.get()),
                optional(3, "status", text),
                optional(4, "amount", Types.DecimalType.of(12, 2)),
                optional(5, "qty", Types.IntegerType.get()),
                optional(6, "note", text),
                optional(7, "ref", text),
                optional(8, "created_at", Types.TimestampType.withZone()),
                optional(9, "updated_at", Types.TimestampType.withZone()),
                optional(10, "flag", Types.BooleanType.get())),
            Set.of(1));
  }

  Schema schema() {
    return schema;
  }

  void create(List<String> tables) {
    tables.forEach(
        table -> catalog.createTable(identifier(table), schema, PartitionSpec.unpartitioned()));
  }

  Table table(String name) {
    return catalog.loadTable(identifier(name));
  }

  TableLoader loader(String name) {
    return TableLoader.fromCatalog(loader, identifier(name));
  }

  private static TableIdentifier identifier(String table) {
    return TableIdentifier.of("public", table);
  }
}

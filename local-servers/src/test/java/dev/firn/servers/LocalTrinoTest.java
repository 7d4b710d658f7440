package dev.firn.servers;

import static dev.firn.servers.Queries.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.servers.process.Loopback;
import java.io.IOException;
import java.net.ConnectException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("server")
class LocalTrinoTest {
  @Test
  void servesALakeThatIsAddedWhileItRuns(@TempDir Path folder) throws IOException, SQLException {
    Map<String, String> lake = emptyLake(Files.createDirectory(folder.resolve("o'lake")));
    var trino = LocalTrino.start();
    try (trino) {
      assertThat(run(trino.connect(), "SELECT version()")).containsExactly("483");
      trino.addCatalog("my-lake", lake);

      for (int format : new int[] {2, 3}) {
        String table = "\"my-lake\".shop.orders_v" + format;
        assertThat(
                run(
                    trino.connect(),
                    "CREATE SCHEMA IF NOT EXISTS \"my-lake\".shop",
                    "CREATE TABLE "
                        + table
                        + " (item varchar) WITH (format_version = "
                        + format
                        + ")",
                    "INSERT INTO " + table + " VALUES 'axe', 'rope', 'tent'",
                    "DELETE FROM " + table + " WHERE item = 'rope'",
                    "SELECT item FROM " + table + " ORDER BY item"))
            .containsExactly("axe", "tent");
      }

      trino.dropCatalog("my-lake");
      assertThat(run(trino.connect(), "SHOW CATALOGS")).containsExactly("system");
      assertThatThrownBy(() -> trino.addCatalog("bare", Map.of()))
          .hasMessageContaining("connector.name");
    }
    assertThatThrownBy(() -> new Socket(Loopback.HOST, trino.port()).close())
        .isInstanceOf(ConnectException.class);
  }

  private static Map<String, String> emptyLake(Path lake) throws SQLException {
    String url = "jdbc:sqlite:" + lake + "/catalog.db?journal_mode=WAL&busy_timeout=30000";
    run(
        DriverManager.getConnection(url),
        """
        CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name,
          metadata_location, previous_metadata_location, iceberg_type)
        """,
        """
        CREATE TABLE iceberg_namespace_properties (catalog_name, namespace,
          property_key, property_value)
        """);
    return Map.of(
        "connector.name", "iceberg",
        "iceberg.catalog.type", "jdbc",
        "iceberg.jdbc-catalog.catalog-name", "firn",
        "iceberg.jdbc-catalog.driver-class", "org.sqlite.JDBC",
        "iceberg.jdbc-catalog.connection-url", url,
        "iceberg.jdbc-catalog.default-warehouse-dir", "file://" + lake,
        "fs.local.enabled", "true",
        "local.location", "/");
  }
}

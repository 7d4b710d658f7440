package dev.firn.spark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import dev.firn.servers.LocalTrino;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Array;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.jdk.javaapi.CollectionConverters;

/** PostgreSQL, the firn command, and Spark and Trino on its lake. Rows come as lines of text. */
final class Engines implements AutoCloseable {
  private static final DateTimeFormatter MICROS =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS");

  private final Path folder;
  private final LocalPostgres postgres = LocalPostgres.start();
  private final LocalTrino trino = LocalTrino.start();
  private final SparkSession spark;
  private final Connection session;

  /**
   * @param tables the value of the pipeline file's key of that name
   */
  Engines(Path folder, String tables) throws IOException, InterruptedException, SQLException {
    this.folder = folder;
    Files.writeString(
        folder.resolve("firn.yaml"),
        """
        name: spark
        source: {type: postgres, url: "%s", reader: direct}
        lake: {path: ./lake}
        cache-dir: ./cache
        maintenance: {enabled: false}
        tables: %s
        """
            .formatted(postgres.url("postgres"), tables));
    firn("sync");

    Properties printed = new Properties();
    printed.load(new StringReader(firn("trino-config", "--direct")));
    Map<String, String> catalog = new HashMap<>();
    printed.forEach((key, value) -> catalog.put((String) key, (String) value));
    trino.addCatalog("firn", catalog);
    session = trino.connect();

    String prefix = "spark.sql.catalog.firn";
    spark =
        SparkSession.builder()
            .master("local[1]")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .config("spark.log.level", "WARN")
            .config("spark.sql.codegen.wholeStage", false)
            .config("spark.sql.warehouse.dir", folder.resolve("warehouse").toString())
            .config("spark.sql.session.timeZone", "UTC")
            .config("spark.sql.datetime.java8API.enabled", true)
            .config(prefix, "org.apache.iceberg.spark.SparkCatalog")
            .config(prefix + ".type", "jdbc")
            .config(prefix + ".uri", catalog.get("iceberg.jdbc-catalog.connection-url"))
            .config(prefix + ".warehouse", folder.resolve("lake").toUri().toString())
            .config(prefix + ".cache-enabled", false)
            .getOrCreate();
  }

  void source(String script) throws SQLException {
    try (Connection connection = postgres.connect("postgres");
        Statement statement = connection.createStatement()) {
      statement.execute(script);
    }
  }

  /** Runs a command, which must succeed, and returns what it has printed. */
  String firn(String... arguments) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(System.getProperty("firn.launcher")));
    command.addAll(List.of(arguments));
    Path log = folder.resolve("firn.log");
    Process process =
        new ProcessBuilder(command).directory(folder.toFile()).redirectError(log.toFile()).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    int status = process.waitFor();
    assertThat(status).as(Files.readString(log)).isZero();
    return output;
  }

  SparkSession spark() {
    return spark;
  }

  /** Sorted. */
  List<String> inSpark(String sql) {
    List<String> lines = new ArrayList<>();
    for (Row row : spark.sql(sql).collectAsList()) {
      lines.add(text(row.toSeq()));
    }
    lines.sort(null);
    return lines;
  }

  /** Sorted. */
  List<String> inTrino(String sql) throws SQLException {
    List<String> lines = new ArrayList<>();
    try (Statement statement = session.createStatement();
        ResultSet rows = statement.executeQuery(sql)) {
      while (rows.next()) {
        List<Object> values = new ArrayList<>();
        for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
          boolean temporal = rows.getMetaData().getColumnTypeName(column).matches("date|time.*");
          Object value = temporal ? rows.getString(column) : rows.getObject(column);
          values.add(
              value instanceof Array array ? Arrays.asList((Object[]) array.getArray()) : value);
        }
        lines.add(text(values));
      }
    }
    lines.sort(null);
    return lines;
  }

  @Override
  public void close() throws SQLException {
    try (postgres;
        trino;
        session) {
      spark.stop();
    }
  }

  private static String text(Object value) {
    if (value instanceof scala.collection.Seq<?> values) {
      return text(CollectionConverters.asJava(values));
    } else if (value instanceof scala.collection.Map<?, ?> entries) {
      return text(CollectionConverters.asJava(entries));
    } else if (value instanceof List<?> values) {
      return values.stream().map(Engines::text).toList().toString();
    } else if (value instanceof Map<?, ?> entries) {
      return new TreeMap<>(entries).toString();
    } else if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    } else if (value instanceof Instant time) {
      return text(LocalDateTime.ofInstant(time, ZoneOffset.UTC)) + " UTC";
    }
    return value instanceof LocalDateTime time ? MICROS.format(time) : String.valueOf(value);
  }
}

package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The plugin with each way to a lake. It reads what a query names, and it creates nothing. */
class PluginLakesTest {
  private static final String TABLES =
      """
      CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
      CREATE TABLE other (id int PRIMARY KEY);
      """;

  @ParameterizedTest
  @EnumSource(names = {"POSTGRES_ON_S3", "REST_ON_S3"})
  void showsTheCheckpointAndNotWhatWasCommittedSince(CatalogKind kind) throws SQLException {
    try (CatalogKind.Deployment site = kind.open()) {
      PostgresPipeline pipeline = site.pipeline;
      LakeView lake = pipeline.lake();
      pipeline.sql(TABLES);
      pipeline.sync();
      pipeline.sql("UPDATE t SET id = 2");
      pipeline.sync();
      String plugin =
          lake.pluginCatalog(pipeline.name(), Map.of("firn.changes.allowed-tables", "public.t"));
      lake.table("t").newDelete().deleteFromRowFilter(Expressions.alwaysTrue()).commit();

      assertThat(lake.query("SELECT id FROM t")).isEmpty();
      assertThat(lake.query("SELECT id FROM " + plugin + ".public.t")).containsExactly("2");
      String changes =
          "SELECT id, __commit_event FROM TABLE(%s.system.changes('public.t'))".formatted(plugin);
      assertThat(lake.query(changes)).containsExactlyInAnyOrder("1|read", "1|delete", "2|create");

      if (site.rest != null) {
        site.rest.takeRequests();
        assertThat(lake.query("SHOW TABLES FROM " + plugin + ".public")).hasSize(2);
        assertThat(site.rest.takeRequests()).singleElement().asString().contains("checkpoint_");
        lake.query("SELECT * FROM %1$s.public.t a, %1$s.public.t b".formatted(plugin));
        assertThat(site.rest.takeRequests())
            .noneMatch(request -> request.contains("other"))
            .filteredOn(request -> request.contains("checkpoint_"))
            .hasSize(1);
      } else {
        try (PostgresTestDatabase empty =
            new PostgresTestDatabase(SharedServers.postgres(), "UTF8")) {
          String uri = site.properties.get("uri").replace(site.database.name(), empty.name());
          String wrong = lake.pluginCatalog(pipeline.name(), Map.of("firn.lake.catalog.uri", uri));
          assertThatThrownBy(() -> lake.query("SHOW SCHEMAS FROM " + wrong))
              .hasMessageContaining("finds no lake")
              .hasMessageNotContaining(site.properties.get("jdbc.password"));
          assertThat(empty.query("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).isEmpty();
        }
      }
    }
  }

  @Test
  void followsAnEmbeddedLakeByThePrintedFiles() throws Exception {
    try (PostgresPipeline pipeline = new PostgresPipeline();
        Connection trino = SharedServers.trino().connect()) {
      pipeline.settings("http: {token: the-token, port: " + HttpServiceRun.freePort() + "}");
      pipeline.sql(TABLES);
      Path folder = pipeline.lake().folder();
      List<String> catalogs = new ArrayList<>();
      try {
        String direct = pipeline.name() + "_direct";
        addPrinted(pipeline, direct, catalogs, "--plugin", "--direct");
        String status = "SELECT status FROM " + direct + ".system.tables";
        assertThatThrownBy(() -> JdbcRows.lines(trino, status))
            .hasMessageContainingAll("finds no lake", "firn sync");
        assertThat(folder).doesNotExist();

        pipeline.sync();
        List<String> before = files(folder);
        assertThat(before).noneMatch(file -> file.contains("-wal"));
        assertThat(JdbcRows.lines(trino, status)).containsExactly("live", "live");
        assertThat(files(folder)).isEqualTo(before);

        try (HttpServiceRun service = new HttpServiceRun(pipeline)) {
          String plugin = pipeline.name() + "_firn";
          addPrinted(pipeline, pipeline.name(), catalogs);
          addPrinted(pipeline, plugin, catalogs, "--plugin");
          pipeline.sql("INSERT INTO t VALUES (2)");
          for (String catalog : List.of(plugin, direct)) {
            String count = "SELECT count(*) FROM " + catalog + ".public.t";
            service.await("the row shows", () -> JdbcRows.lines(trino, count).contains("2"));
          }
        }
      } finally {
        catalogs.forEach(SharedServers.trino()::dropCatalog);
      }
    }
  }

  private static void addPrinted(
      PostgresPipeline pipeline, String name, List<String> catalogs, String... options)
      throws IOException {
    String[] words =
        Stream.concat(Stream.of("trino-config"), Stream.of(options)).toArray(String[]::new);
    String text = pipeline.start(words).assertExits(0).out();
    assertThat(text).doesNotContain("the-token");
    Properties printed = new Properties();
    printed.load(new StringReader(text.replace("${ENV:FIRN_TOKEN}", "the-token")));
    Map<String, String> properties = new HashMap<>();
    printed.stringPropertyNames().forEach(key -> properties.put(key, printed.getProperty(key)));
    SharedServers.trino().addCatalog(name, properties);
    catalogs.add(name);
  }

  private static List<String> files(Path folder) throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      return files.map(file -> file + " " + file.toFile().lastModified()).sorted().toList();
    }
  }
}

package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.firn.writer.maintenance.TableMaintenance.Effort;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.iceberg.StatisticsFile;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What Trino's planner gets of Firn's distinct counts, and what Firn does with Trino's. */
class StatisticsTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void theLargestTableOfAJoinIsProbedAlsoAfterThinningAndExpiry() throws SQLException {
    pipeline.sql(
        """
        CREATE TABLE customers (id int PRIMARY KEY, region int);
        CREATE TABLE orders (id int PRIMARY KEY, customer int);
        CREATE TABLE lines (id int PRIMARY KEY, order_id int, amount int);
        INSERT INTO customers SELECT g, g % 5 FROM generate_series(1, 100) g;
        INSERT INTO orders SELECT g, g % 100 + 1 FROM generate_series(1, 2000) g;
        INSERT INTO lines SELECT g, g % 2000 + 1, 0 FROM generate_series(1, 50000) g
        """);
    pipeline.sync();
    assertThat(counts("lines").get("id")).isCloseTo(50_000L, within(2500L));
    assertThat(counts("lines")).containsEntry("order_id", 2000L).containsEntry("amount", 1L);
    assertThat(probed("lines")).isEqualTo("lines");

    for (int commit = 1; commit <= 12; commit++) {
      pipeline.sql("UPDATE lines SET amount = 1 WHERE id = " + commit);
    }
    pipeline.settings("commit: {max-rows: 1}\nmaintenance: {max-snapshots: 4, retain: 1ms}").sync();
    long head = pipeline.lake().table("lines").currentSnapshot().snapshotId();
    assertThat(pipeline.lake().copies("lines")).isZero();
    assertThat(probed("lines")).isEqualTo("lines");
    assertThat(probed("lines FOR VERSION AS OF " + head)).isEqualTo("lines");

    for (String table : List.of("customers", "orders", "lines")) {
      pipeline.lake().execute("ALTER TABLE %s EXECUTE drop_extended_stats".formatted(table));
    }
    assertThat(probed("lines")).as("without counts").isNotEqualTo("lines");
  }

  @Test
  void trinosSketchesMergeWithFirnsAndGoWithAPurge() throws SQLException {
    String insert =
        """
        INSERT INTO t SELECT g, g %% 7 - 3, md5((g %% 11)::text), md5((g %% 13)::text)::uuid,
          date '2024-01-01' + g %% 17, timestamptz '2024-01-01 00:00Z' + g %% 19 * interval '1 s',
          g %% 23 / 4.0, g %% 2 = 0, time '10:00' + g %% 29 * interval '1 s'
        FROM generate_series(%d, %d) g
        """;
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, price numeric(20, 2), secret text, u uuid, day date,
          at timestamptz, weight real, flag boolean, hour time);
        """
            + insert.formatted(1, 300));
    pipeline.sync();
    Map<String, Long> expected = counts("t");
    pipeline.lake().execute("ANALYZE t");
    assertThat(counts("t")).isEqualTo(expected).containsEntry("price", 7L);
    String analyzed = statisticsFiles().get(0);
    pipeline.engine().maintain(Effort.THOROUGH);
    assertThat(statisticsFiles()).containsExactly(analyzed);

    // The new rows repeat the values, so a hash that differs from Trino's would double a count.
    pipeline.sql(insert.formatted(301, 400));
    pipeline.sync();
    try (var service = pipeline.settings("maintenance: {min-files: 100}").run()) {
      pipeline.sql(insert.formatted(401, 590) + "; ALTER TABLE t ADD added int DEFAULT 1");
      service.await("the new column is counted", () -> statisticsFiles().size() > 1);
    }
    expected.putAll(Map.of("id", 590L, "added", 1L));
    assertThat(counts("t")).isEqualTo(expected);

    List<String> tainted = statisticsFiles();
    pipeline.settings("tables: [{match: public.t, columns: {secret: {exclude: true}}}]");
    pipeline.recopy("public.t");
    expected.remove("secret");
    assertThat(counts("t")).isEqualTo(expected);
    assertThat(tainted)
        .contains(analyzed)
        .noneMatch(location -> Files.exists(Path.of(location.substring("file://".length()))));
    assertThat(LakeSearch.filesWith(pipeline, "apache-datasketches-theta-v1"))
        .filteredOn(file -> file.toString().endsWith(".stats"))
        .hasSize(1);
  }

  @Test
  void aCatalogThatRefusesStatisticsTakesTheRowsAndIsNotAskedAgain() throws Exception {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      site.rest.refuseStatistics(400);
      site.pipeline.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
      site.pipeline.sync();
      Table table = site.pipeline.lake().table("t");
      assertThat(table.currentSnapshot().summary()).containsEntry("total-records", "2");
      assertThat(table.statisticsFiles()).isEmpty();

      site.rest.takeRequests();
      site.pipeline.sync();
      assertThat(site.rest.takeRequests()).noneMatch(line -> line.matches("POST .*/tables/t"));

      // A catalog may have a privilege of its own for statistics.
      site.rest.refuseStatistics(403);
      site.pipeline.sql("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)");
      site.pipeline.sync();
      assertThat(site.pipeline.lake().table("u").currentSnapshot().summary())
          .containsEntry("total-records", "1");
    }
  }

  @Test
  void aCatalogThatFailsOnStatisticsOrSortOrdersTakesTheRest() throws Exception {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      String create = "CREATE TABLE %s (id int PRIMARY KEY); INSERT INTO %<s VALUES (1);";
      site.rest.refuseStatistics(500);
      site.pipeline.sql(create.formatted("a"));
      site.pipeline.sync();
      assertThat(site.pipeline.lake().table("a").sortOrder().isSorted()).isTrue();

      site.rest.refuseSortOrders(503);
      site.pipeline.sql(create.formatted("b"));
      site.pipeline.sync();

      // The later commits of b ask for its order again, here within a transaction.
      site.rest.refuseStatistics(0);
      site.rest.refuseSortOrders(400);
      site.pipeline.sql(
          create.formatted("c") + "INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)");
      site.pipeline.sync();
      assertThat(site.pipeline.lake().table("c").statisticsFiles()).hasSize(1);
      assertThat(site.pipeline.lake().query("SELECT * FROM a UNION ALL TABLE b UNION ALL TABLE c"))
          .containsExactlyInAnyOrder("1", "2", "1", "2", "1");
    }
  }

  private List<String> statisticsFiles() {
    return pipeline.lake().table("t").statisticsFiles().stream().map(StatisticsFile::path).toList();
  }

  private Map<String, Long> counts(String table) throws SQLException {
    Map<String, Long> counts = new HashMap<>();
    try (Statement statement = pipeline.lake().session().createStatement();
        ResultSet rows = statement.executeQuery("SHOW STATS FOR " + table)) {
      while (rows.next()) {
        if (rows.getString("column_name") != null) {
          counts.put(rows.getString("column_name"), rows.getLong("distinct_values_count"));
        }
      }
    }
    return counts;
  }

  /** A logical plan lists the probe side of each join first. */
  private String probed(String lines) {
    String plan =
        String.join(
            "\n",
            pipeline
                .lake()
                .query(
                    """
                    EXPLAIN (TYPE LOGICAL) SELECT region, sum(amount) FROM customers c
                    JOIN orders o ON o.customer = c.id JOIN %s l ON l.order_id = o.id
                    WHERE region = 1 GROUP BY region
                    """
                        .formatted(lines)));
    return Pattern.compile("public\\.(\\w+)\\$data")
        .matcher(plan)
        .results()
        .findFirst()
        .orElseThrow()
        .group(1);
  }
}

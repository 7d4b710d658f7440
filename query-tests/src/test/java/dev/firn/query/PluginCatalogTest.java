package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.storage.LocalFileIO;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableUtil;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.assertj.core.api.AbstractThrowableAssert;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What the plugin's catalog shows of one lake, in which some tables are in trouble. */
class PluginCatalogTest {
  @AutoClose private static PostgresPipeline pipeline;
  private static LakeView lake;
  private static String plugin;

  @BeforeAll
  static void fillLake() throws IOException {
    pipeline = new PostgresPipeline().settings("recopy-max-size: 1KB");
    lake = pipeline.lake();
    pipeline.sql(
        """
        CREATE TABLE "select" ("Id" int PRIMARY KEY, "a ""b"", c'" bool, "größe" bigint, "from" real,
          d float8, n numeric(12,2), wide numeric(38,9), day date, t time, ts timestamp, tz timestamptz,
          s text, u uuid, b bytea, list timestamptz[], ns numeric(5,1)[]);
        INSERT INTO "select" VALUES (1, true, 2, 3.5, 4.5, 5.25, 6, '2026-01-02', '03:04:05.678901',
          '2026-01-02 03:04:05.678901', '2026-01-02 03:04:05.678901Z', 'é', gen_random_uuid(), 'xy',
          '{2026-01-02 03:04:05Z}', '{1.5,NaN}');
        CREATE TABLE salaries (id int PRIMARY KEY, region text, amount int);
        INSERT INTO salaries SELECT g, CASE g % 2 WHEN 0 THEN 'eu' ELSE 'us' END, g FROM generate_series(1, 100) g;
        CREATE TABLE empty (id int PRIMARY KEY);
        CREATE TABLE compacted AS SELECT 1 id; ALTER TABLE compacted ADD PRIMARY KEY (id);
        CREATE SCHEMA trouble;
        CREATE TABLE trouble.parked AS SELECT 1 id, 1 n; ALTER TABLE trouble.parked ADD PRIMARY KEY (id);
        CREATE TABLE trouble.altered AS SELECT 1 id, 1 n; ALTER TABLE trouble.altered ADD PRIMARY KEY (id);
        CREATE TABLE trouble.expired (id int PRIMARY KEY);
        CREATE TABLE trouble.damaged (id int PRIMARY KEY);
        CREATE TABLE trouble.gone (id int PRIMARY KEY);
        """);
    pipeline.sync();
    pipeline.sql(
        "INSERT INTO compacted VALUES (2); ALTER TABLE trouble.parked ALTER n TYPE int USING n *"
            + " 10");
    pipeline.sql("CREATE TABLE trouble.\"Never. Copied\" (id int PRIMARY KEY)");
    pipeline.settings(
        "recopy-max-size: 1KB\n"
            + "tables: [{match: 'trouble.Never*', partition-by: [missing]}, {match: '*'}]");
    assertThat(pipeline.engine().sync().parked()).hasSize(2);

    Table altered = lake.table("trouble.altered");
    altered.updateSchema().renameColumn("n", "m").addColumn("x", Types.DateType.get()).commit();
    altered.newAppend().commit();
    Table expired = lake.table("trouble.expired");
    long pinned = expired.currentSnapshot().snapshotId();
    expired.newAppend().commit();
    expired.expireSnapshots().expireSnapshotId(pinned).commit();
    String metadata = TableUtil.metadataFileLocation(lake.table("trouble.damaged"));
    Files.writeString(LocalFileIO.localPath(metadata).orElseThrow(), "{");
    lake.open().catalog().dropTable(TableIdentifier.of("trouble", "gone"), false);
    lake.open().catalog().createTable(TableIdentifier.of("trouble", "foreign"), altered.schema());
    plugin = lake.pluginCatalog(pipeline.name(), Map.of());
  }

  @Test
  void columnsAndValuesAreThoseOfTheIcebergCatalog() {
    for (String sql : List.of("DESCRIBE %s.public.\"select\"", "TABLE %s.PUBLIC.\"Select\"")) {
      assertThat(JdbcRows.read(lake.session(), sql.formatted(plugin)))
          .isNotEmpty()
          .usingRecursiveComparison()
          .isEqualTo(JdbcRows.read(lake.session(), sql.formatted(lake.catalog())));
    }
    assertThat(query("TABLE %s.public.empty")).isEmpty();
  }

  @Test
  void aTableHasTheColumnsOfItsSnapshot() {
    assertThat(query("SELECT id, n FROM %s.trouble.altered")).containsExactly("1|1");
    assertThat(query("DESCRIBE %s.trouble.altered")).containsExactly("id|integer||", "n|integer||");
  }

  @Test
  void aCompactionStandsInForTheSnapshotThatItReplaced() {
    long pinned = lake.table("compacted").currentSnapshot().snapshotId();
    TrinoMaintenance.compactAndExpire(pipeline, "compacted");
    lake.execute("DELETE FROM compacted WHERE id = 1");

    assertThat(lake.table("compacted").snapshot(pinned)).isNull();
    assertThat(query("TABLE %s.public.compacted")).containsExactlyInAnyOrder("1", "2");
  }

  @Test
  void pushdownAndStatisticsAreThoseOfTheIcebergConnector() {
    String select = "SELECT amount FROM %s.public.salaries WHERE id = 7";
    assertThat(query("EXPLAIN " + select).get(0))
        .contains("table = " + lake.catalog() + ":public.salaries$data@")
        .contains("{rows: 100 ")
        .doesNotContain("region:");
    // The connector can tell that no file has such a row only if it is given the predicate.
    assertThat(query("EXPLAIN " + select + "000").get(0))
        .contains("Estimates: {rows: 0 ")
        .doesNotContain("{rows: 100 ");
    assertThat(query("SHOW STATS FOR (TABLE %s.public.salaries)"))
        .isEqualTo(lake.query("SHOW STATS FOR (TABLE salaries)"))
        .anyMatch(row -> row.contains("|100.0|"));
  }

  @Test
  void systemTablesIsTheCheckpoint() {
    String others = "status, snapshot_id, position, checkpointed_at";
    assertThat(
            query("SELECT table_schema || '.' || table_name, " + others + " FROM %s.system.tables"))
        .hasSize(10)
        .containsExactlyInAnyOrderElementsOf(
            lake.query(
                "SELECT lower(table_name), "
                    + others
                    + " FROM firn_meta.checkpoint_"
                    + pipeline.name()));
  }

  @Test
  void aTableThatIsNotLiveIsReadOnlyOnRequest() throws SQLException {
    assertFails("SELECT count(*) FROM %s.trouble.parked")
        .hasMessageContainingAll("trouble.parked is parked", plugin + ".allow_stale_tables");
    assertThat(query("DESCRIBE %s.trouble.parked")).hasSize(2);

    try (Connection session = lake.connect();
        Statement statement = session.createStatement()) {
      statement.execute("SET SESSION " + plugin + ".allow_stale_tables = true");
      assertThat(JdbcRows.lines(session, "TABLE " + plugin + ".trouble.parked"))
          .containsExactly("1|1");
    }
  }

  @Test
  void errorsNameTheirCause() {
    assertFails("TABLE %s.trouble.expired")
        .hasMessageContainingAll("trouble.expired", "has expired");
    assertFails("TABLE %s.trouble.\"never. copied\"")
        .hasMessageContaining("is parked, and has not been copied whole");
    assertFails("TABLE %s.trouble.damaged").hasMessageContaining("Cannot load trouble.damaged");
    assertFails("TABLE %s.trouble.gone").hasMessageContaining("has gone from the lake's catalog");
    assertFails("TABLE %s.trouble.foreign").hasMessageContaining("foreign' does not exist");
    assertFails("TABLE %s.nowhere.t").hasMessageContaining("Schema 'nowhere' does not exist");
    assertFails("DELETE FROM %s.public.salaries").hasMessageContaining("not supported");
    assertFails("CREATE TABLE %s.public.t (id int)").hasMessageContaining("does not support");
    assertFails("SELECT * FROM %s.public.salaries FOR VERSION AS OF 1")
        .hasMessageContaining("do not support versioning");
  }

  @Test
  void brokenTablesDoNotFailAListing() {
    assertThat(query("SHOW SCHEMAS FROM %s"))
        .containsExactly("information_schema", "public", "system", "trouble");
    assertThat(query("SHOW TABLES FROM %s.trouble"))
        .containsExactly("altered", "damaged", "expired", "gone", "parked");
    for (String listing : List.of("columns", "views")) {
      assertThat(
              query(
                  "SELECT DISTINCT table_name FROM %s.information_schema."
                      + listing
                      + " WHERE table_schema = 'trouble'"))
          .containsExactlyInAnyOrder("altered", "expired", "parked");
    }
    assertThat(query("SELECT 1 FROM system.metadata.table_comments WHERE catalog_name = '%s'"))
        .isNotEmpty();
  }

  @Test
  void badPropertiesNameTheirCause() {
    Map.of(
            Map.of("firn.pipline", "x"), "unknown properties: [firn.pipline]",
            Map.of("firn.lake.path", "lake"), "absolute path",
            Map.of("firn.lake.catalog.type", "rest"), "either firn.lake.path or")
        .forEach(
            (changes, cause) ->
                assertThatThrownBy(() -> lake.pluginCatalog(pipeline.name(), changes))
                    .hasStackTraceContaining(cause));
    String noPipeline = lake.pluginCatalog("shpo", Map.of());
    assertThatThrownBy(() -> lake.query("TABLE " + noPipeline + ".public.salaries"))
        .hasMessageContainingAll("the pipeline shpo has not run there", "firn.pipeline");
    String noIceberg = lake.pluginCatalog(pipeline.name(), Map.of("firn.iceberg-catalog", "lkae"));
    assertThatThrownBy(() -> lake.query("TABLE " + noIceberg + ".public.salaries"))
        .hasMessageContaining("Catalog 'lkae' not found");
  }

  @Test
  void theRulesOfTheIcebergCatalogApply() throws IOException, SQLException {
    Path rules =
        Files.writeString(
            pipeline.folder().resolve("rules.json"),
            """
            {"tables": [
              {"user": "auditor", "privileges": ["SELECT"], "filter": "region = 'eu'",
               "columns": [{"name": "amount", "mask": "0"}]},
              {"user": "clerk", "privileges": ["SELECT"], "columns": [{"name": "amount", "allow": false}]}
            ]}
            """);
    String guarded =
        lake.icebergCatalog(
            Map.of("iceberg.security", "file", "security.config-file", rules.toString()));
    String over = lake.pluginCatalog(pipeline.name(), Map.of("firn.iceberg-catalog", guarded));
    String sql = "SELECT count(*), sum(amount) FROM " + over + ".public.salaries";

    assertThat(queryAs("auditor", sql)).containsExactly("50|0");
    for (String user : List.of("clerk", "stranger")) {
      assertThatThrownBy(() -> queryAs(user, sql))
          .hasMessageContaining("Access Denied: Cannot select from table public.salaries");
    }
  }

  /** {@code trino-rules.json} denies this user the table in the plugin's catalogs. */
  @Test
  void theRulesOfItsOwnCatalogAlsoHideNames() throws SQLException {
    assertThatThrownBy(() -> queryAs("restricted", "TABLE " + plugin + ".public.salaries"))
        .hasMessageContaining("Access Denied");
    for (String listing :
        List.of("system.tables", "information_schema.tables", "information_schema.columns")) {
      assertThat(queryAs("restricted", "SELECT table_name FROM " + plugin + "." + listing))
          .contains("empty")
          .doesNotContain("salaries");
    }
  }

  private static List<String> query(String sql) {
    return lake.query(sql.formatted(plugin));
  }

  private static AbstractThrowableAssert<?, ?> assertFails(String sql) {
    // The cause, whose message lacks the text of the statement.
    return assertThatThrownBy(() -> lake.execute(sql.formatted(plugin))).cause();
  }

  private static List<String> queryAs(String user, String sql) throws SQLException {
    try (Connection session = SharedServers.trino().connect(user)) {
      return JdbcRows.lines(session, sql);
    }
  }
}

package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.trino.jdbc.QueryStats;
import io.trino.jdbc.TrinoResultSet;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.assertj.core.api.AbstractThrowableAssert;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/** {@code system.changes}: its values, what it reads, its errors, and who may call it. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class PluginChangesTest {
  private static final String ALLOWED = "firn.changes.allowed-tables";
  private static final int WIDE_ROWS = 6000;
  private static final int SAMPLE_ROWS = 25;

  /** Between them and their arrays, these have every type of Iceberg that Firn writes. */
  private static final Set<String> TYPES =
      Set.of(
          "bool",
          "int4",
          "int8",
          "float4",
          "float8",
          "price",
          "numeric",
          "date",
          "time",
          "timestamp",
          "timestamptz",
          "text",
          "bytea",
          "uuid");

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final LakeView lake = pipeline.lake();
  private String plugin;

  @BeforeAll
  void copyAndChangeTheTables() {
    pipeline.settings(
        "tables: [{match: public.parked, compatibility: full}, {match: public.visits, mode:"
            + " append}, {match: public.*}]");
    pipeline.sql(
        """
        CREATE TABLE people (id int PRIMARY KEY, name text, phone text);
        INSERT INTO people VALUES (1, 'ann', '555'), (2, 'bob', '556');
        CREATE TABLE secrets (id int PRIMARY KEY, code text);
        CREATE TABLE parked (id int PRIMARY KEY, v int);
        INSERT INTO parked VALUES (1, 1);
        CREATE TABLE visits (id int PRIMARY KEY, page text);
        CREATE TABLE vacant (id int PRIMARY KEY);
        CREATE TABLE wide (id int PRIMARY KEY, n int, filler text);
        INSERT INTO wide SELECT id, 0,
          (SELECT string_agg(encode(sha512((id * 99 + g)::text::bytea), 'base64'), '') FROM generate_series(1, 24) g)
        FROM generate_series(1, %s) id;
        """
            .formatted(WIDE_ROWS));
    createSamples();
    pipeline.sync();
    pipeline.sql(
        """
        UPDATE people SET name = 'anne' WHERE id = 1; UPDATE people SET phone = '557' WHERE id = 2;
        ALTER TABLE people RENAME phone TO mobile;
        UPDATE samples SET version = 1;
        INSERT INTO visits VALUES (1, 'a'); UPDATE visits SET page = 'b'; DELETE FROM visits;
        UPDATE wide SET n = 1;
        ALTER TABLE parked ALTER v TYPE text;
        """);
    pipeline.syncExpectingParked("public.parked");
    plugin =
        lake.pluginCatalog(
            pipeline.name(),
            Map.of(
                ALLOWED,
                "public.people, PUBLIC.\"Samples\",public.wide, public.parked, public.vacant,"
                    + " public.visits, other.*"));
  }

  @Test
  void everyTypeHasTheValueOfTheIcebergConnector() throws SQLException {
    String values =
        lake.table("samples").schema().columns().stream()
            .map(field -> PostgresInputText.expression(field.name(), field.type()))
            .collect(joining(", ", "SELECT ", " FROM "));
    String old = "samples FOR VERSION AS OF " + first("samples");

    assertThat(
            rows(values + changes("table_name => 'public.samples', net => true") + " ORDER BY id"))
        .hasSize(SAMPLE_ROWS)
        .isEqualTo(rows(values + "samples ORDER BY id"));
    assertThat(
            rows(
                values
                    + since("samples")
                    + " WHERE __commit_event = 'update_preimage' ORDER BY id"))
        .isEqualTo(rows(values + old + " ORDER BY id"));
    assertThat(lake.query("SELECT count(_rescued) > 0 FROM samples")).containsExactly("true");
    assertThat(columnsOf(since("samples")))
        .startsWith(columnsOf("samples").toArray(String[]::new))
        .endsWith(
            "__commit_event varchar",
            "__event_timestamp timestamp(6) with time zone",
            "__snapshot_id bigint");
  }

  @Test
  void aLargeCommitIsSplitAndOnlyTheAskedColumnsAreRead() throws SQLException {
    QueryStats narrow = statistics("SELECT sum(n) FROM " + since("wide"), WIDE_ROWS);
    QueryStats all =
        statistics("SELECT count(filler) + sum(n) FROM " + since("wide"), 3 * WIDE_ROWS);
    QueryStats small = statistics("SELECT count(name) FROM " + since("people"), 4);

    assertThat(all.getPhysicalInputBytes()).isGreaterThan(2L * 1500 * WIDE_ROWS);
    assertThat(narrow.getPhysicalInputBytes()).isBetween(1L, all.getPhysicalInputBytes() / 50);
    assertThat(all.getTotalSplits()).isGreaterThan(small.getTotalSplits());
    assertThat(lake.query("SELECT id FROM " + since("wide") + " WHERE filler > '' LIMIT 1"))
        .hasSize(1);
  }

  @Test
  void theSelectListDropsNoEventButTheArgumentColumnsDoes() {
    assertThat(lake.query("SELECT name FROM " + since("people")))
        .containsExactlyInAnyOrder("ann", "anne", "bob", "bob");
    assertThat(lake.value("SELECT count(*) FROM " + since("people"))).isEqualTo("4");
    assertThat(
            lake.query(
                "SELECT name FROM "
                    + changes("'public.people', %s, NULL, NULL, ARRAY['NAME']", first("people"))))
        .containsExactlyInAnyOrder("ann", "anne");
    assertThat(lake.query("SELECT id FROM " + changes("'public.vacant'"))).isEmpty();
  }

  @Test
  void aTableOfEventsGivesItsOwn() {
    String query = "SELECT id, __commit_event, __event_timestamp FROM %s ORDER BY __event_number";
    assertThat(lake.query(query.formatted(changes("'public.visits'"))))
        .hasSizeGreaterThan(2)
        .isEqualTo(lake.query(query.formatted("visits")));
  }

  @Test
  void thePlanIsAScanOfTheAskedColumns() {
    assertThat(lake.value("EXPLAIN SELECT name FROM " + since("people")))
        .contains("TableScan", "changes of public.people up to", "name := name")
        .doesNotContain("mobile");
  }

  @Test
  void aListThatCouldBeMisreadFailsTheCatalog() {
    for (String list : List.of("people", "public.peo*", "public.people public.wide")) {
      assertThatThrownBy(() -> lake.pluginCatalog(pipeline.name(), Map.of(ALLOWED, list)))
          .hasStackTraceContaining(ALLOWED + " takes names such as");
    }
    assertThatThrownBy(
            () -> lake.pluginCatalog(pipeline.name(), Map.of("firn.changes.allow", "*.*")))
        .hasStackTraceContaining("firn.changes.allow is unknown");
  }

  @Test
  void withoutAnEndItStopsAtTheCheckpointThatSystemTablesShows() {
    lake.execute("INSERT INTO secrets VALUES (1, 'after the checkpoint')");
    String open = lake.pluginCatalog(pipeline.name(), Map.of(ALLOWED, "*.*"));

    assertThat(
            lake.query("SELECT id FROM TABLE(%s.system.changes('public.secrets'))".formatted(open)))
        .isEmpty();
    assertThat(
            lake.query(
                "SELECT id FROM TABLE(%s.system.changes('public.secrets', NULL, %s))"
                    .formatted(open, lake.table("secrets").currentSnapshot().snapshotId())))
        .containsExactly("1");
    assertThat(
            lake.query(
                "SELECT __commit_event, __snapshot_id = snapshot_id FROM %s, %s.system.tables WHERE table_name = 'people'"
                    .formatted(changes("table_name => 'public.people', net => true"), plugin)))
        .containsExactly("read|true", "read|true");
  }

  @Test
  void aBadNameOrRangeSaysWhy() {
    long last = lake.table("people").currentSnapshot().snapshotId();
    for (String name : List.of("'people'", "'a.public.people'", "NULL", "'public.\"people'")) {
      failure("firn", changes(name)).hasMessageContaining("table_name takes a schema and a table");
    }
    failure("firn", changes("'other.t'")).hasMessageContaining("The pipeline has no table other.t");
    failure("firn", changes("'public.people', 7")).hasMessageContaining("has no snapshot 7");
    failure("firn", changes("'public.people', NULL, %s", first("wide")))
        .hasMessageContaining("or is another table's");
    failure("firn", changes("'public.people', %s, %s", last, first("people")))
        .hasMessageContaining("is older than " + last);
    failure("firn", changes("table_name => 'public.people', columns => ARRAY['nam']"))
        .hasMessageContaining("public.people has no column nam");
    failure("firn", changes("table_name => 'public.people', columns => ARRAY[]"))
        .hasMessageContaining("columns takes one or more names");
    Table people = lake.table("people");
    people.newDelete().deleteFromRowFilter(Expressions.alwaysTrue()).toBranch("side").commit();
    failure("firn", changes("'public.people', %s, %s", last, people.snapshot("side").snapshotId()))
        .hasMessageContaining("is not on the main branch of public.people");
    failure("firn", changes("'public.parked'")).hasMessageContaining("public.parked is parked");
    assertThat(lake.query("SELECT v FROM " + changes("'public.parked', NULL, %s", first("parked"))))
        .containsExactly("1");
  }

  @Test
  void aTableIsDeniedUnderEverySpellingUntilTheCatalogAllowsIt() {
    for (String name :
        List.of(
            "public.secrets",
            "PUBLIC.Secrets",
            " \"public\".\"secrets\" ",
            "public.*",
            "\"public.people\".files",
            "public.\"people.files\"",
            "public.people$files",
            "public.missing")) {
      // A bad range or column must not show that the table exists either.
      failure("firn", changes("'%s', 7, 8, false, ARRAY['x']", name))
          .hasMessageContainingAll("Access Denied: Cannot read the changes of", ALLOWED);
    }
    failure("firn", changes("'public.people, public.secrets'"))
        .hasMessageContaining("table_name takes");
    String closed = lake.pluginCatalog(pipeline.name(), Map.of());
    failure("firn", "TABLE(" + closed + ".system.changes('public.people'))")
        .hasMessageContaining("Access Denied");
  }

  /** The users are those of {@code trino-rules.json}. */
  @Test
  void trinosOwnRulesForThePluginsCatalogDenyItToo() throws SQLException {
    failure("changes_denied", changes("'public.people', 7"))
        .hasMessageContaining("Access Denied: Cannot select from table");
    failure("changes_filtered", changes("'public.people', 7"))
        .hasMessageContainingAll("Access Denied", "has a row filter");
    for (String user : List.of("changes_masked", "changes_without_column")) {
      failure(user, changes("'public.people'")).hasMessageContaining("Access Denied");
      // The column had another name then.
      failure(user, changes("'public.people', NULL, %s", first("people")))
          .hasMessageContaining("Access Denied");
      try (Connection session = SharedServers.trino().connect(user)) {
        String names =
            changes("table_name => 'public.people', net => true, columns => ARRAY['name']");
        assertThat(JdbcRows.lines(session, "SELECT name FROM " + names))
            .containsExactlyInAnyOrder("anne", "bob");
      }
    }
  }

  private void createSamples() {
    pipeline.sql(SampleTypes.DEFINITIONS);
    List<SampleType> types =
        new SampleTypes(pipeline.source())
            .all().stream().filter(type -> TYPES.contains(type.declared())).toList();
    assertThat(types).hasSameSizeAs(TYPES);
    pipeline.sql(
        types.stream()
            .map(type -> "c_%1$s %1$s, list_%1$s %1$s[]".formatted(type.declared()))
            .collect(
                joining(
                    ", ",
                    "CREATE TABLE samples (id int PRIMARY KEY, version int, huge numeric(38,7), ",
                    ")")));
    Random random = new Random(1);
    SampleType huge = SampleTypes.numeric(38, 7);
    IntStream.range(0, SAMPLE_ROWS)
        .forEach(
            row ->
                pipeline.sql(
                    "INSERT INTO samples VALUES (%s, 0, %s, %s)"
                        .formatted(
                            row,
                            huge.value(row, random),
                            types.stream()
                                .map(
                                    type ->
                                        type.value(row, random) + ", " + type.array(row, random))
                                .collect(joining(", ")))));
  }

  private String changes(String arguments, Object... values) {
    return "TABLE(%s.system.changes(%s))".formatted(plugin, arguments.formatted(values));
  }

  /** The changes since a table's first copy. */
  private String since(String table) {
    return changes("'public.%s', %s", table, first(table));
  }

  private long first(String table) {
    return lake.snapshots(table, "copy").get(0).snapshotId();
  }

  private List<List<Object>> rows(String query) {
    return JdbcRows.read(lake.session(), query);
  }

  private List<String> columnsOf(String relation) throws SQLException {
    try (PreparedStatement query = lake.session().prepareStatement("SELECT * FROM " + relation)) {
      ResultSetMetaData columns = query.getMetaData();
      List<String> described = new ArrayList<>();
      for (int column = 1; column <= columns.getColumnCount(); column++) {
        described.add(columns.getColumnName(column) + " " + columns.getColumnTypeName(column));
      }
      return described;
    }
  }

  private QueryStats statistics(String query, long expected) throws SQLException {
    try (Statement statement = lake.session().createStatement();
        ResultSet result = statement.executeQuery(query)) {
      assertThat(result.next()).isTrue();
      assertThat(result.getLong(1)).isEqualTo(expected);
      assertThat(result.next()).isFalse();
      return result.unwrap(TrinoResultSet.class).getStats();
    }
  }

  private static AbstractThrowableAssert<?, ?> failure(String user, String relation) {
    return assertThatThrownBy(
            () -> {
              try (Connection session = SharedServers.trino().connect(user);
                  Statement statement = session.createStatement()) {
                statement.executeQuery("SELECT * FROM " + relation).next();
              }
            })
        .as(relation)
        .isInstanceOf(SQLException.class);
  }
}

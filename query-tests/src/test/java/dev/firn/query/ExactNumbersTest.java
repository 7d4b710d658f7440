package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.feed.ChangeFeed;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** PostgreSQL's numerics whose type in the lake is Firn's choice. */
class ExactNumbersTest {
  private static final String QUIET = "maintenance: {enabled: false}\n";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline().settings(QUIET);

  @Test
  void aColumnTakesTheSmallestScaleThatHoldsItsNumbersElseText() {
    pipeline.step(
        """
        CREATE DOMAIN rate AS numeric;
        CREATE TABLE t (id int PRIMARY KEY, third rate, later numeric, wide numeric(65,30), list numeric[], large numeric);
        INSERT INTO t VALUES (1, 1.0 / 3, 2.50, 1.5, '{1,NULL}', 1), (2, 0.000000000123, 'NaN', 2, '{{1e-30}}', 2);
        """);
    assertThat(types("t"))
        .isEqualTo(
            "int decimal(38,20) decimal(38,9) decimal(38,30) list<decimal(38,9)> decimal(38,9)");
    assertThat(pipeline.lake().history("t")).as("no snapshot has rounded numbers").hasSize(1);

    pipeline.step(
        """
        INSERT INTO t VALUES (3, 1, 1e-10, 123456789012.5, '{NaN,1e-11}', 1e30);
        INSERT INTO t VALUES (4, 1, 1e-12, 1, '{}', 1);
        """);
    assertThat(types("t"))
        .isEqualTo(
            "int decimal(38,20) decimal(38,12) decimal(38,9) list<decimal(38,11)> decimal(38,0)");
    assertThat(pipeline.lake().copies("t")).as("one rewrite does for all").isEqualTo(2);
    assertThat(pipeline.lake().value("SELECT CAST(sum(later) AS varchar) FROM t"))
        .isEqualTo("2.500000000101");
    assertThat(pipeline.lake().value("SELECT CAST(list[2] AS varchar) FROM t WHERE id = 3"))
        .isEqualTo("0.00000000001");

    long before = head("t");
    String lineage = "SELECT \"$row_id\", \"$last_updated_sequence_number\" FROM t WHERE id = 1";
    List<String> moved = pipeline.lake().query(lineage);
    pipeline.step("INSERT INTO t VALUES (5, 1, 1e40 + 0.50, 1e34 + 1e-30, '{1e40,0.10}', 1)");
    assertThat(types("t")).isEqualTo("int decimal(38,20) string string list<string> decimal(38,0)");
    assertThat(
            pipeline
                .lake()
                .query("SELECT later, list, map_keys(_rescued) FROM t WHERE id < 4 ORDER BY id"))
        .containsExactly(
            "2.5|[1, null]|null", "NaN|null|[list]", "0.0000000001|[NaN, 0.00000000001]|null");
    assertThat(pipeline.lake().query(lineage)).isEqualTo(moved);
    assertThat(changes("t", before, "id", "wide"))
        .containsExactly("5 1" + "0".repeat(34) + "." + "0".repeat(29) + "1 create");
    assertVerified(pipeline);
  }

  @Test
  void keysPartitionsAndKeptRowsOutliveARewrite() {
    pipeline.settings(
        QUIET
            + """
            tables:
              - {match: public.keyed, partition-by: ['bucket(2, n)']}
              - {match: public.parts, partition-by: [n]}
              - {match: public.events, mode: append}
              - {match: public.soft, deletes: soft, metadata-columns: true}
              - {match: public.filled, merge: non-null}
              - {match: '*'}
            """);
    List<String> tables = List.of("keyed", "keyless", "parts", "events", "soft", "filled");
    pipeline.sql(
        """
        CREATE TABLE keyed (id int, n numeric PRIMARY KEY);
        CREATE TABLE keyless (id int, n numeric); ALTER TABLE keyless REPLICA IDENTITY FULL;
        CREATE TABLE parts (id int PRIMARY KEY, n numeric);
        CREATE TABLE events (LIKE parts INCLUDING ALL);
        CREATE TABLE soft (LIKE parts INCLUDING ALL);
        CREATE TABLE filled (LIKE parts INCLUDING ALL);
        """);
    for (String change :
        List.of(
            "INSERT INTO %s VALUES (1, 1.50), (2, 2.50), (3, 3.50), (4, 4.50)",
            "DELETE FROM %s WHERE id = 1; UPDATE filled SET n = NULL WHERE id = 4",
            "INSERT INTO %1$s VALUES (5, 1e-20); DELETE FROM %1$s WHERE id = 2",
            "INSERT INTO %1$s VALUES (6, 1e30); DELETE FROM %1$s WHERE id = 3")) {
      tables.forEach(table -> pipeline.sql(change.formatted(table)));
      pipeline.sync();
    }

    String tiny = "0." + "0".repeat(19) + "1";
    String huge = "1" + "0".repeat(30);
    for (String table : List.of("keyed", "keyless", "parts", "filled")) {
      assertThat(pipeline.lake().query("SELECT n FROM " + table + " ORDER BY id"))
          .as(table)
          .containsExactly("4.5", tiny, huge);
    }
    assertThat(pipeline.lake().query("SELECT id FROM parts WHERE n = '4.5'")).containsExactly("4");
    assertThat(
            pipeline
                .lake()
                .query("SELECT n, _firn_deleted, _change_operation_type FROM soft WHERE id < 5"))
        .containsExactlyInAnyOrder("1.5|true|d", "2.5|true|d", "3.5|true|d", "4.5|false|r");
    assertThat(pipeline.lake().query("SELECT __commit_event, id FROM events WHERE id IN (1, 5)"))
        .containsExactlyInAnyOrder("read|1", "delete|1", "create|5");
    long second = pipeline.lake().history("keyed").get(1).snapshotId();
    assertThat(changes("keyed", second, "n"))
        .containsExactlyInAnyOrder(tiny + " create", "2.5 delete", huge + " create", "3.5 delete");
    assertVerified(pipeline);
  }

  @Test
  void aLargeTableParksUntilItIsCopiedAgain() {
    pipeline.settings(
        QUIET + "recopy-max-size: 1B\ntables: [{match: public.soft, deletes: soft}, {match: '*'}]");
    pipeline.step(
        """
        CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 1.0 / 3);
        CREATE TABLE soft (id int PRIMARY KEY, n numeric); INSERT INTO soft VALUES (1, 1), (2, 2);
        """);
    pipeline.step("DELETE FROM soft WHERE id = 1");
    pipeline.sql("INSERT INTO t VALUES (2, 1e-25); INSERT INTO soft VALUES (3, 1e-10)");

    Map<String, String> parked = pipeline.engine().sync().parked();

    assertThat(parked).containsOnlyKeys("public.t", "public.soft");
    assertThat(parked.get("public.t"))
        .contains("column n", "recopy-max-size", "firn recopy public.t");
    assertThat(pipeline.lake().query("SELECT id FROM t")).containsExactly("1");
    pipeline.recopy("public.t", "public.soft");
    pipeline.assertEqual();
    assertThat(types("t")).isEqualTo("int decimal(38,25)");
    assertThat(pipeline.lake().query("SELECT CAST(n AS varchar) FROM soft ORDER BY id"))
        .containsExactly("1.0000000000", "2.0000000000", "0.0000000001");
  }

  @Test
  void aDeclaredTypeStaysAndRescuesWhatItCannotHold() {
    pipeline.settings(QUIET + "tables: [{match: public.t, columns: {n: {type: 'decimal(6,1)'}}}]");
    pipeline.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n numeric(50,2)); INSERT INTO t VALUES (1, 1.25)");
    pipeline.sync();
    assertThat(pipeline.lake().query("SELECT n, _rescued FROM t")).containsExactly("1.2|{n=1.25}");
  }

  @Test
  void aFirstCopyOfManyRangesStartsOverOnlyOnce() {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, n numeric, pad char(1000) DEFAULT '');
        INSERT INTO t SELECT g, ('1e-' || g / 20)::numeric FROM generate_series(1, 600) g;
        ANALYZE t;
        """);
    System.setProperty("firn.copy.range-bytes", "50000");
    try {
      pipeline.sync();
    } finally {
      System.clearProperty("firn.copy.range-bytes");
    }

    assertThat(pipeline.log()).containsOnlyOnce("Copying public.t anew");
    assertThat(types("t")).isEqualTo("int decimal(38,30) string");
    pipeline.assertEqual();
  }

  @Test
  void aRepairWritesNoRoundedNumber() {
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 1)");
    // A change that the pipeline never sees.
    pipeline.sql(
        """
        UPDATE pg_publication_rel SET prrelid = 0;
        UPDATE t SET n = 1e-10;
        UPDATE pg_publication_rel SET prrelid = 't'::regclass;
        """);

    pipeline.engine().verify(true, verdict -> assertThat(verdict.repaired()).isFalse());

    assertThat(pipeline.lake().value("SELECT CAST(n AS varchar) FROM t")).isEqualTo("1.000000000");
    pipeline.sync();
    assertThat(pipeline.log()).doesNotContain("Comparing");
    pipeline.engine().verify(true, verdict -> {});
    assertThat(pipeline.lake().value("SELECT CAST(n AS varchar) FROM t")).isEqualTo("0.0000000001");
  }

  @Test
  void aSharedTableKeepsTheOtherPipelinesRows() throws Exception {
    String rule = QUIET + "tables: [{match: public.t, shared: true}]";
    pipeline.settings(rule);
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 1)");
    try (PostgresPipeline other = new PostgresPipeline().settings(rule)) {
      IngestEngine inOurLake =
          new IngestEngine(
              PipelineFile.load(other.file(), Map.of()),
              () -> Lake.embedded(pipeline.lake().folder()));
      other.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (2, 1e-10)");
      assertThat(inOurLake.sync().parked()).isEmpty();
      pipeline.sql("UPDATE t SET n = 1e-11");
      pipeline.sync();
      other.sql("INSERT INTO t VALUES (3, 3)");
      assertThat(inOurLake.sync().parked()).isEmpty();
    }
    assertThat(pipeline.lake().query("SELECT id, CAST(n AS varchar) FROM t ORDER BY id"))
        .containsExactly("1|0.00000000001", "2|0.00000000010", "3|3.00000000000");
    assertThat(types("t")).isEqualTo("int decimal(38,11)");
  }

  @Test
  void tablesOfTheFirstReleaseAreMendedWhereTheyHoldRoundedNumbers() {
    String declared = "columns: {n: {type: 'decimal(38,9)'}}";
    pipeline.settings(
        QUIET
            + """
            tables:
              - {match: public.events, mode: append, %s}
              - {match: public.wide, columns: {n: {type: string}}}
              - {match: '*', %1$s}
            """
                .formatted(declared));
    pipeline.sql(
        """
        CREATE TABLE rounded (id int PRIMARY KEY, n numeric); INSERT INTO rounded VALUES (1, 1.0 / 3), (2, 'NaN'), (3, 3);
        CREATE TABLE events (id int PRIMARY KEY, n numeric); INSERT INTO events VALUES (1, 1e40);
        CREATE TABLE healthy (id int PRIMARY KEY, n numeric); INSERT INTO healthy VALUES (1, 'NaN');
        CREATE TABLE wide (id int PRIMARY KEY, n numeric(50,2)); INSERT INTO wide VALUES (1, 1.5);
        """);
    pipeline.sync();
    // That release wrote for a column without a rule just what these rules have written.
    for (Table table : pipeline.lake().tables().values()) {
      asIfNoTypeWasDeclared(table);
    }
    long rounded = head("rounded");
    long events = head("events");
    long healthy = head("healthy");
    pipeline.settings(QUIET + "tables: [{match: public.events, mode: append}, {match: '*'}]");

    pipeline.sync();

    assertThat(
            pipeline.lake().query("SELECT CAST(n AS varchar), _rescued FROM rounded ORDER BY id"))
        .containsExactly(
            "0.33333333333333333333|null", "null|{n=NaN}", "3.00000000000000000000|null");
    assertThat(changes("rounded", rounded, "n"))
        .containsExactly(
            "0.33333333300000000000 update_preimage", "0.33333333333333333333 update_postimage");
    assertThat(pipeline.lake().query("SELECT n FROM events")).containsExactly("1" + "0".repeat(40));
    assertThat(changes("events", events, "n")).isEmpty();
    assertThat(head("healthy")).isEqualTo(healthy);
    pipeline.sql("INSERT INTO wide VALUES (2, 2)");
    pipeline.sync();
    assertThat(pipeline.lake().query("SELECT n FROM wide ORDER BY id"))
        .containsExactly("1.50", "2.00");
    assertVerified(pipeline);
  }

  @Test
  void eachPipelineMendsItsOwnColumnsOfASharedTable() throws Exception {
    String rule = QUIET + "tables: [{match: public.t, shared: true, merge: non-null%s}]";
    pipeline.settings(rule.formatted(""));
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY, a numeric); INSERT INTO t VALUES (1, 1)");
    try (PostgresPipeline other = new PostgresPipeline()) {
      Runnable syncOther =
          () ->
              new IngestEngine(
                      PipelineFile.load(other.file(), Map.of()),
                      () -> Lake.embedded(pipeline.lake().folder()))
                  .sync();
      other.sql("CREATE TABLE t (id int PRIMARY KEY, b numeric); INSERT INTO t VALUES (1, 1e-10)");
      other.settings(rule.formatted(", columns: {b: {type: 'decimal(38,9)'}}"));
      syncOther.run();
      asIfNoTypeWasDeclared(pipeline.lake().table("t"));
      other.settings(rule.formatted(""));

      pipeline.sync();
      syncOther.run();
    }
    assertThat(pipeline.lake().value("SELECT CAST(b AS varchar) FROM t")).isEqualTo("0.0000000001");
  }

  static void asIfNoTypeWasDeclared(Table table) {
    table
        .properties()
        .forEach(
            (key, value) -> {
              String plain = value.replaceAll("\"of type [^\"]*\"", "\"as it is\"");
              if (!plain.equals(value)) {
                table.updateProperties().set(key, plain).commit();
              }
            });
    table.properties().keySet().stream()
        .filter(key -> key.startsWith("firn.exact-numbers"))
        .forEach(key -> table.updateProperties().remove(key).commit());
  }

  static void assertVerified(PipelineFixture fixture) {
    List<VerifyResult> verdicts = new ArrayList<>();
    fixture.engine().verify(false, verdicts::add);
    assertThat(verdicts)
        .filteredOn(verdict -> !verdict.table().equals("public.events"))
        .isNotEmpty()
        .allSatisfy(
            verdict -> {
              assertThat(verdict.notCompared()).isEmpty();
              assertThat(verdict.examples()).as(verdict.table()).isEmpty();
            });
  }

  static String types(Table table) {
    return table.schema().columns().stream()
        .filter(field -> !field.name().equals(LakeComparison.RESCUED))
        .map(field -> field.type().toString().replace(" ", ""))
        .collect(Collectors.joining(" "));
  }

  private String types(String table) {
    return types(pipeline.lake().table(table));
  }

  private long head(String table) {
    Snapshot head = pipeline.lake().table(table).currentSnapshot();
    return head.snapshotId();
  }

  /** Each change since a snapshot, as its columns and its event. */
  private List<String> changes(String table, long since, String... columns) {
    List<String> changes = new ArrayList<>();
    ChangeFeed.of(pipeline.lake().table(table))
        .select(List.of(columns))
        .between(since, head(table))
        .forEachRow(
            row ->
                changes.add(
                    row.subList(0, columns.length + 1).stream()
                        .map(String::valueOf)
                        .collect(Collectors.joining(" "))));
    return changes;
  }
}

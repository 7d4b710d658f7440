package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Everyday migrations happen in place: field ids stay, and nothing is copied again. */
class SchemaEvolutionTest {
  private static final List<String> MIGRATIONS =
      List.of(
          "ADD tier text NOT NULL DEFAULT 'basic'",
          "RENAME name TO full_name",
          "ALTER id TYPE bigint, ALTER n TYPE bigint",
          "ALTER ratio TYPE float8",
          "ALTER owed TYPE numeric(20,2), ALTER full_name TYPE text",
          "ALTER cells TYPE bigint[]",
          "ALTER code DROP NOT NULL",
          "DROP fax");

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private int lastId = 20;

  @BeforeEach
  void createTable() {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, name varchar(20), n int, ratio real DEFAULT 0.1,
          owed numeric(6,2), cells int[] DEFAULT '{1,2}', code int NOT NULL, fax text);
        INSERT INTO t SELECT g, 'guest ' || g, g, g / 10.0, g, ARRAY[g], g, 'none' FROM generate_series(1, 20) g;
        """);
  }

  @ParameterizedTest(name = "a sync after every {0}")
  @ValueSource(ints = {1, 8})
  void migrationsKeepFieldIdsAndFiles(int migrationsPerSync) {
    pipeline.sync();
    Map<String, Integer> ids = pipeline.lake().fieldIds("t");

    for (int i = 0; i < MIGRATIONS.size(); i++) {
      write();
      pipeline.sql("ALTER TABLE t " + MIGRATIONS.get(i));
      write();
      if ((i + 1) % migrationsPerSync == 0) {
        pipeline.sync();
        pipeline.assertEqual();
      }
    }
    pipeline.step(
        "INSERT INTO t (id, n, ratio, owed) VALUES (1e12, 1e12, 1e100, 1e15); DELETE FROM t WHERE"
            + " id = 20");

    ids.put("full_name", ids.remove("name"));
    ids.remove("fax");
    assertThat(pipeline.lake().fieldIds("t")).containsAllEntriesOf(ids).hasSize(ids.size() + 1);
    assertThat(pipeline.lake().copies("t")).as(pipeline.log()).isOne();
  }

  @Test
  void oldRowsShowTheDefaultOfAnAddedColumnOfEachPrimitiveType() {
    pipeline.sync();
    List<String> columns =
        List.of(
            "bool DEFAULT true",
            "int2 DEFAULT -7",
            "int4 DEFAULT 2147483647",
            "int8 DEFAULT -9007199254740993",
            "float4 DEFAULT 0.1",
            "float8 DEFAULT 0.30000000000000004",
            "numeric(9,2) DEFAULT -12.5",
            "numeric(38,10) DEFAULT 0.0000000001",
            "numeric DEFAULT 0",
            "date DEFAULT '1969-12-31'",
            "time DEFAULT '23:59:59.999999'",
            "timestamp DEFAULT '1969-12-31 23:59:59.000001'",
            "timestamptz DEFAULT now()",
            "uuid DEFAULT '80000000-0000-0000-0000-0000000000ff'",
            "bytea DEFAULT '\\x00ff'",
            "text DEFAULT 'it''s \"ß\" \\'",
            "text DEFAULT ''",
            "text DEFAULT 'NULL'",
            "jsonb DEFAULT '{\"a\": [1]}'");
    for (int i = 0; i < columns.size(); i++) {
      pipeline.sql("ALTER TABLE t ADD added" + i + " " + columns.get(i));
    }
    pipeline.step("INSERT INTO t (id, code, added0, added15) VALUES (21, 0, NULL, NULL)");
    pipeline.step("UPDATE t SET n = 0 WHERE id = 1");

    assertThat(pipeline.lake().copies("t")).as(pipeline.log()).isOne();
    assertThat(pipeline.lake().value("SELECT count(*) FROM t WHERE added1 = -7 AND added0"))
        .isEqualTo("20");
  }

  @Test
  void oldRowsShowEvenTheMostAwkwardDefaults() {
    pipeline.sql(SampleTypes.DEFINITIONS);
    Random random = new Random(0);
    List<SampleType> types =
        new SampleTypes(pipeline.source())
            .all().stream()
                .filter(type -> type.declared().matches("float.|date|time(stamp(tz)?)?|bytea|text"))
                .toList();
    // One default that the lake cannot declare has a table copied, which would hide the others.
    List<String> additions =
        types.stream()
            .flatMap(
                type ->
                    IntStream.range(0, type.edges().size())
                        .filter(edge -> !type.edges().get(edge).matches("(?i).*(inf|nan).*"))
                        .filter(
                            edge ->
                                !type.edges()
                                    .get(edge)
                                    .matches("24:00|7.038531e-26|\\d{5,6}-.*\\+00"))
                        .mapToObj(edge -> type.declared() + " DEFAULT " + type.value(edge, random)))
            .toList();
    pipeline.sync();
    for (int i = 0; i < additions.size(); i++) {
      pipeline.sql("ALTER TABLE t ADD added" + i + " " + additions.get(i));
    }
    pipeline.step("");
    assertThat(pipeline.lake().copies("t")).as(pipeline.log()).isOne();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ADD x real DEFAULT 7.038531e-26",
        "ADD x float8 DEFAULT 'NaN'",
        "ADD x int[] DEFAULT '{1}'",
        "ADD x int; ALTER TABLE t ALTER x SET DEFAULT 5; VACUUM FULL t",
        "ADD x timestamp DEFAULT date '2020-01-01'; VACUUM FULL t"
      })
  void aDefaultThatCannotBeDeclaredOrKnownHasTheTableCopiedAgain(String addition) {
    pipeline.sync();
    write();
    pipeline.step("ALTER TABLE t " + addition);
    assertThat(pipeline.lake().copies("t")).isEqualTo(2);
  }

  @Test
  void formatVersion2HasNoDefaultsSoTheTableIsCopiedAgain() {
    pipeline.lakeKeys("format-version: 2").sync();
    pipeline.step("ALTER TABLE t ADD memo text");
    assertThat(pipeline.lake().copies("t")).isOne();

    pipeline.step("ALTER TABLE t ADD tier text DEFAULT 'basic'");
    assertThat(pipeline.lake().copies("t")).isEqualTo(2);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "n TYPE int USING n * 10",
        "n TYPE bigint USING CASE id WHEN 1 THEN 2 WHEN 2 THEN 1 ELSE n END",
        "id TYPE bigint USING 21 - id"
      })
  void aRewriteThatChangesValuesIsCaught(String change) {
    pipeline.sync();
    pipeline.step("ALTER TABLE t ALTER " + change);
    assertThat(pipeline.lake().copies("t")).isEqualTo(2);
  }

  private void write() {
    lastId++;
    pipeline.sql(
        """
        INSERT INTO t (id, code) VALUES (%1$s, 0);
        UPDATE t SET n = n + 1 WHERE id = %1$s - 20;
        DELETE FROM t WHERE id = %1$s - 3;
        """
            .formatted(lastId));
  }
}

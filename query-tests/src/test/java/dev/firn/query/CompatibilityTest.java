package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What each compatibility mode lets through, and what becomes of a table that it stops. */
class CompatibilityTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @BeforeEach
  void createTables() {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, n int, code int NOT NULL);
        CREATE TABLE other (LIKE t INCLUDING ALL);
        INSERT INTO t VALUES (1, 1, 1);
        INSERT INTO other VALUES (1, 1, 1);
        """);
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          backward | ALTER n TYPE bigint  | ALTER n TYPE int          | "n bigint" to "n integer"
          forward  | ALTER n SET NOT NULL | ALTER code DROP NOT NULL  | "code integer NOT NULL" to "code integer"
          full     | ADD note text        | ALTER n TYPE bigint       | "n integer" to "n bigint"
          """)
  void refusedChangeParksOnlyItsTableUntilARecopy(
      String mode, String accepted, String refused, String columns) {
    pipeline.settings("compatibility: " + mode).sync();
    pipeline.step("ALTER TABLE t " + accepted + "; INSERT INTO t VALUES (2, 2, 2)");

    pipeline.sql("ALTER TABLE t " + refused + "; INSERT INTO t VALUES (3, 3, 3)");
    assertThat(pipeline.syncExpectingParked("public.t"))
        .contains("compatibility: " + mode, columns, "firn recopy public.t");

    pipeline.sql("INSERT INTO t VALUES (4, 4, 4); INSERT INTO other VALUES (4, 4, 4)");
    String end = pipeline.source().value("SELECT pg_current_wal_insert_lsn()::text");
    pipeline.syncExpectingParked("public.t");
    pipeline.assertEqual("other");
    assertThat(pipeline.lake().query("SELECT id FROM t ORDER BY id")).containsExactly("1", "2");
    assertThat(
            pipeline
                .source()
                .query(
                    "SELECT confirmed_flush_lsn >= '%s' FROM pg_replication_slots WHERE database = current_database()"
                        .formatted(end)))
        .containsExactly("true");

    pipeline.recopy("public.t");
    pipeline.step("INSERT INTO t VALUES (5, 5, 5)");
    assertThat(pipeline.lake().copies("other")).isOne();
  }

  @Test
  void noneAcceptsWhatEveryOtherModeRefuses() {
    pipeline.settings("compatibility: none").sync();
    pipeline.step("ALTER TABLE t ALTER n TYPE text; INSERT INTO t VALUES (2, 'two', 2)");
  }

  @Test
  void aTablesOwnModeWinsOverThePipelines() {
    List<String> modes = List.of("backward", "forward", "full", "none");
    pipeline.settings(
        """
        compatibility: full
        tables:
          - {match: "*.*_backward", compatibility: backward}
          - {match: "*.*_forward", compatibility: forward}
          - {match: "*.*_full", compatibility: full}
          - {match: "*.*_none", compatibility: none}
          - {match: public.t}
        """);
    for (String mode : modes) {
      for (String change : List.of("relaxed", "tightened", "added")) {
        pipeline.sql("CREATE TABLE %s_%s (LIKE t INCLUDING ALL)".formatted(change, mode));
      }
    }
    pipeline.sync();
    for (String mode : modes) {
      pipeline.sql(
          """
          ALTER TABLE relaxed_%1$s ALTER code DROP NOT NULL;
          ALTER TABLE tightened_%1$s ALTER n SET NOT NULL;
          ALTER TABLE added_%1$s ADD note text;
          """
              .formatted(mode));
    }
    pipeline.sql("ALTER TABLE t ALTER code DROP NOT NULL");

    assertThat(pipeline.engine().sync().parked())
        .containsOnlyKeys("public.t", "public.relaxed_forward", "public.relaxed_full");
  }

  @Test
  void whatFrameworksWritePassesAndWhatLosesValuesParks() {
    pipeline.sql(
        """
        CREATE TYPE mood AS ENUM ('calm', 'wild');
        CREATE TABLE kinds (id int PRIMARY KEY, doc json, felt mood, said text, ref uuid, big bigint,
          ratio real, flag boolean, codes int[], days date[], rate numeric(20,12), small smallint);
        INSERT INTO kinds VALUES (1, '{"b": 1,  "a": 2}', 'calm', 'wild', gen_random_uuid(), 9223372036854775807,
          0.1, true, '{1,2}', '{2026-01-01}', 0.123456789012, 5);
        CREATE TABLE events (id int PRIMARY KEY, due date);
        INSERT INTO events VALUES (1, '2026-01-01');
        CREATE TABLE soft (LIKE t INCLUDING ALL);
        CREATE TABLE common (LIKE t INCLUDING ALL);
        CREATE TABLE kept (LIKE t INCLUDING ALL);
        CREATE TABLE soft_wide (id int PRIMARY KEY, n numeric(45,9));
        INSERT INTO soft TABLE t;
        INSERT INTO common TABLE t;
        """);
    pipeline
        .settings(
            """
            tables:
              - {match: public.events, mode: append, partition-by: [month(due)]}
              - {match: public.soft*, deletes: soft}
              - {match: public.kept, merge: non-null}
              - {match: public.common, shared: true}
              - {match: public.*}
            """)
        .sync();
    pipeline.sql("DELETE FROM soft");
    pipeline.sync();

    pipeline.sql(
        """
        ALTER TABLE kinds ALTER doc TYPE jsonb, ALTER felt TYPE text, ALTER said TYPE mood USING said::mood,
          ALTER ref TYPE text, ALTER big TYPE numeric, ALTER ratio TYPE float8, ALTER flag TYPE int USING flag::int,
          ALTER codes TYPE text[], ALTER days TYPE timestamptz[], ALTER rate TYPE numeric,
          ALTER small TYPE numeric(8,2), ADD tier text NOT NULL DEFAULT 'basic';
        ALTER TABLE kinds ALTER tier DROP DEFAULT;
        ALTER TABLE t ALTER id TYPE text;
        INSERT INTO t VALUES ('two', 2, 2);
        ALTER TABLE events ALTER due TYPE timestamp;
        INSERT INTO events VALUES (2, '2026-02-02 10:00');
        ALTER TABLE soft ALTER n TYPE text;
        ALTER TABLE soft_wide ALTER n TYPE text;
        ALTER TABLE kept ALTER n TYPE text;
        ALTER TABLE common ALTER n TYPE text;
        ALTER TABLE other ALTER n TYPE real;
        """);
    Map<String, String> parked = pipeline.engine().sync().parked();

    assertThat(parked)
        .containsOnlyKeys(
            "public.soft", "public.soft_wide", "public.kept", "public.common", "public.other");
    assertThat(parked.get("public.soft")).contains("softly deleted rows would lose");
    assertThat(parked.get("public.common")).contains("other pipelines' rows would lose");
    assertThat(parked.get("public.other")).contains("cannot hold every value");
    pipeline.assertEqual("kinds", "t");
    assertThat(pipeline.lake().query("SELECT n FROM soft")).containsExactly("1");
    assertThat(
            pipeline
                .lake()
                .query("SELECT id, hour(due), month(due_2) FROM events WHERE id IS NOT NULL"))
        .contains("1|null|1", "1|0|null", "2|10|null");
  }

  @Test
  void aDomainOverPlainNumericCountsAsPlainNumeric() {
    pipeline.step(
        """
        CREATE DOMAIN amount AS numeric;
        ALTER TABLE t ADD due amount;
        ALTER TABLE other ADD due numeric;
        """);

    pipeline.sql(
        "ALTER TABLE t ALTER due TYPE numeric(38,9); ALTER TABLE other ALTER due TYPE amount");
    Map<String, String> parked = pipeline.engine().sync().parked();

    assertThat(parked).containsOnlyKeys("public.t");
    assertThat(parked.get("public.t")).contains("cannot hold every value");
  }

  @Test
  void aTableAboveTheSizeLimitIsParkedInsteadOfCopiedAgain() {
    pipeline.settings("recopy-max-size: 1KB").sync();
    pipeline.sql("ALTER TABLE t ALTER n TYPE int USING n * 10");

    assertThat(pipeline.syncExpectingParked("public.t"))
        .contains("recopy-max-size", "firn recopy public.t");
    assertThat(pipeline.lake().query("SELECT n FROM t")).containsExactly("1");

    pipeline.recopy("public.t");
    pipeline.assertEqual();
  }
}

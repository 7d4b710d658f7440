package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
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
        .contains("compatibility: " + mode, columns, "a reader with the", "firn recopy public.t");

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
        .containsOnlyKeys(
            "public.t",
            "public.relaxed_forward",
            "public.relaxed_full",
            "public.tightened_backward",
            "public.tightened_full");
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

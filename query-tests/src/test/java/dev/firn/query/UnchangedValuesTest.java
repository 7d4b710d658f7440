package dev.firn.query;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The log leaves out a large value that an update did not change. */
class UnchangedValuesTest {
  /** Each makes a value of several kilobytes from a number {@code n}. */
  private static final List<String> LARGE_VALUES =
      List.of(
          "noise(n)",
          "noise(n)::varchar",
          "noise(n)::char(9700)",
          "noise(n)::citext",
          "noise(n)::refcursor",
          "decode(noise(n), 'hex')",
          "to_json(noise(n))",
          "to_jsonb(noise(n))",
          "('$.a' || noise(n))::jsonpath",
          "noise(n)::xml",
          "translate(noise(n), 'abcdef', '123456')::numeric",
          "('x' || noise(n))::varbit",
          "('x' || noise(n))::bit(38400)",
          "array_to_tsvector(ARRAY(SELECT md5(v::text) FROM many(n) v))",
          "hstore('k', noise(n))",
          "ROW(n, noise(n), NULL, NULL)::pair",
          "noise(n)::label",
          "ARRAY(SELECT many(n))::scores",
          "ARRAY(SELECT v / 7.0::float8 FROM many(n) v)",
          "ARRAY(SELECT v::numeric FROM many(n) v) || 'NaN'::numeric",
          "ARRAY(SELECT md5(v::text)::uuid FROM many(n) v)",
          "ARRAY(SELECT to_timestamp(v) FROM many(n) v)",
          "ARRAY(SELECT v * interval '1 second' FROM many(n) v)",
          "ARRAY(SELECT ARRAY[v, n] FROM many(n) v)",
          "ARRAY[noise(n), NULL]",
          "(SELECT string_agg(point(v, n)::text, ',') FROM many(n) v)::path",
          "(SELECT string_agg(point(v, n)::text, ',') FROM many(n) v)::polygon",
          "(SELECT string_agg(md5(v::text), '.') FROM many(n) v WHERE v % 4 = 0)::ltree",
          "numrange(0, translate(noise(n), 'abcdef', '123456')::numeric)",
          "(SELECT range_agg(int8range(v, v + 1)) FROM many(n) v)");

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @BeforeEach
  void defineLargeValues() {
    pipeline.sql(SampleTypes.DEFINITIONS);
    pipeline.sql(
        """
        CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql IMMUTABLE
          AS $$ SELECT string_agg(md5(n || ':' || g), '' ORDER BY g) FROM generate_series(1, 300) g $$;
        CREATE FUNCTION many(n int) RETURNS SETOF int LANGUAGE sql IMMUTABLE
          AS $$ SELECT hashtext(n || ':' || g) / 2 FROM generate_series(1, 700) g $$;
        CREATE VIEW large AS SELECT n AS id, 'a'::text AS region, 0 AS rev, %s FROM generate_series(1, 12) n;
        """
            .formatted(
                IntStream.range(0, LARGE_VALUES.size())
                    .mapToObj(i -> LARGE_VALUES.get(i) + " AS c" + i)
                    .collect(joining(", "))));
  }

  @AfterEach
  void nothingWasCopiedAgain() {
    assertThat(pipeline.lake().copies("t")).as(pipeline.log()).isOne();
  }

  @Test
  void surviveUpdatesKeyChangesAndMovesBetweenLakePartitions() {
    pipeline.settings("tables: [{match: public.t, partition-by: [region]}]");
    pipeline.step(
        "CREATE TABLE t (LIKE large, PRIMARY KEY (id)); INSERT INTO t SELECT * FROM large WHERE id"
            + " < 9");
    changeEverythingButTheLargeValues();
  }

  @Test
  void surviveMovesBetweenSourcePartitions() {
    pipeline.step(
        """
        CREATE TABLE t (LIKE large, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
        CREATE TABLE t_a PARTITION OF t FOR VALUES IN ('a');
        CREATE TABLE t_rest PARTITION OF t DEFAULT;
        INSERT INTO t SELECT * FROM large WHERE id < 9;
        """);
    changeEverythingButTheLargeValues();
  }

  @Test
  void surviveInAKeylessTable() {
    pipeline.step(
        """
        CREATE TABLE t AS SELECT * FROM large WHERE id < 9;
        ALTER TABLE t REPLICA IDENTITY FULL;
        """);
    changeEverythingButTheLargeValues();
  }

  @Test
  void aKeyThatIsStoredOutOfLineStillFindsItsRow() {
    pipeline.step(
        """
        CREATE TABLE t (name text, part int, rev int, body text, PRIMARY KEY (name, part));
        ALTER TABLE t ALTER name SET STORAGE EXTERNAL;
        INSERT INTO t SELECT left(noise(g), 2400), g, 0, noise(-g) FROM generate_series(1, 5) g;
        """);
    pipeline.step(
        """
        UPDATE t SET rev = 1 WHERE part = 1;
        UPDATE t SET part = 20 WHERE part = 2;
        UPDATE t SET name = left(noise(30), 2400) WHERE part = 3;
        DELETE FROM t WHERE part = 4;
        UPDATE t SET rev = rev + 1;
        """);
  }

  @Test
  void generatedColumnsFollowTheirLargeInputs() {
    pipeline.step(
        """
        CREATE TABLE t (id int PRIMARY KEY, rev int, body text,
          size int GENERATED ALWAYS AS (length(body)) STORED,
          loud text GENERATED ALWAYS AS (upper(body)) STORED,
          stamp text GENERATED ALWAYS AS (md5(body) || rev::text) STORED);
        INSERT INTO t SELECT g, 0, noise(g) FROM generate_series(1, 8) g;
        """);
    pipeline.step(
        """
        UPDATE t SET rev = 1 WHERE id <= 6;
        UPDATE t SET body = noise(20) || 'longer' WHERE id = 2;
        UPDATE t SET id = 30 WHERE id = 3;
        DELETE FROM t WHERE id = 4;
        UPDATE t SET id = 50 WHERE id = 5;
        UPDATE t SET id = 51 WHERE id = 50;
        UPDATE t SET id = 5 WHERE id = 6;
        UPDATE t SET id = 70 WHERE id = 7;
        INSERT INTO t VALUES (7, 0, noise(70) || 'other');
        """);
  }

  /** The source has gone on when the log is read, so its row cannot tell what the input was. */
  @Test
  void aGeneratedValueIsRightInEverySnapshot() {
    pipeline.settings("commit: {max-rows: 1}");
    pipeline.step(
        """
        CREATE TABLE t (id int PRIMARY KEY, rev int, body text, parts text[],
          stamp text GENERATED ALWAYS AS (md5(body || parts[1]) || rev::text) STORED);
        INSERT INTO t SELECT g, 0, noise(g), ARRAY[noise(g) || ' "\\', NULL] FROM generate_series(1, 3) g;
        """);
    pipeline.step(
        """
        UPDATE t SET rev = 1;
        BEGIN;
        UPDATE t SET body = noise(4) WHERE id = 1;
        UPDATE t SET id = 10, rev = 2 WHERE id = 1;
        UPDATE t SET id = 1, rev = 3 WHERE id = 2;
        UPDATE t SET rev = rev + 10;
        COMMIT;
        DELETE FROM t WHERE id = 3;
        UPDATE t SET body = noise(5), parts = ARRAY[noise(6)];
        """);

    List<Snapshot> history = pipeline.lake().history("t");
    assertThat(history).hasSizeGreaterThanOrEqualTo(5);
    for (Snapshot snapshot : history) {
      assertThat(
              pipeline
                  .lake()
                  .query(
                      "SELECT stamp = lower(to_hex(md5(to_utf8(body || parts[1])))) || CAST(rev AS"
                          + " varchar) FROM t FOR VERSION AS OF "
                          + snapshot.snapshotId()))
          .containsOnly("true");
    }
  }

  @Test
  void anEventSaysThatItsGeneratedValueIsUnknown() {
    pipeline.settings("tables: [{match: public.t, mode: append, operations: [update]}]");
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, rev int, body text,
          size int GENERATED ALWAYS AS (length(body) + rev) STORED);
        INSERT INTO t VALUES (1, 0, noise(1));
        """);
    pipeline.sync();
    pipeline.sql("UPDATE t SET rev = 1; UPDATE t SET body = 'short'");
    pipeline.sync();

    assertThat(
            pipeline
                .lake()
                .query(
                    "SELECT coalesce(CAST(size AS varchar), array_join(__unchanged_columns, ' '))"
                        + " FROM t ORDER BY __event_number"))
        .containsExactly("body size", "6");
  }

  private void changeEverythingButTheLargeValues() {
    pipeline.step(
        """
        UPDATE t SET rev = 1 WHERE id = 1;
        UPDATE t SET id = 20 WHERE id = 2;
        UPDATE t SET region = 'b' WHERE id = 3;
        BEGIN;
        UPDATE t SET id = 0 WHERE id = 4;
        UPDATE t SET id = 4, region = 'c' WHERE id = 5;
        UPDATE t SET id = 5 WHERE id = 0;
        COMMIT;
        UPDATE t SET c0 = noise(60), c10 = 1.5 WHERE id = 6;
        UPDATE t SET c1 = NULL, id = 60 WHERE id = 6;
        UPDATE t SET rev = 2 WHERE id = 60;
        INSERT INTO t SELECT * FROM large WHERE id >= 9;
        UPDATE t SET id = 90, region = 'b' WHERE id = 9;
        UPDATE t SET rev = 1 WHERE id = 10;
        """);
    pipeline.deleteCache();
    pipeline.step("UPDATE t SET rev = rev + 1; UPDATE t SET id = -id, region = 'a' WHERE id > 3");
  }
}

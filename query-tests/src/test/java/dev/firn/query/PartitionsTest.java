package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The source's partitions, and the lake's. */
class PartitionsTest {
  private static final String SALES =
      """
      CREATE TABLE t (id int PRIMARY KEY, region text, at timestamp, n int, note text);
      CREATE TABLE other (id serial PRIMARY KEY);
      INSERT INTO t SELECT g, 'r' || g % 2, timestamp '2024-01-01' + g % 3 * interval '1 day', g % 2, 'n' || g % 3
      FROM generate_series(1, 12) g;
      """;

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void aChangedSourcePartitionCostsOnlyThatPartition() {
    pipeline.step(
        """
        CREATE TABLE t (yr int, id int, v text, PRIMARY KEY (yr, id)) PARTITION BY RANGE (yr);
        CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM (1) TO (2);
        CREATE TABLE t_2 PARTITION OF t FOR VALUES FROM (2) TO (3);
        CREATE TABLE t_rest PARTITION OF t DEFAULT;
        INSERT INTO t SELECT yr, id, 'first' FROM unnest('{1,2,9}'::int[]) yr, generate_series(1, 5) id;
        """);
    String places = "SELECT id, \"$path\" FROM t WHERE yr = 1 ORDER BY id";
    List<String> before = pipeline.lake().query(places);

    for (String change :
        List.of(
            "CREATE TABLE t_3 PARTITION OF t FOR VALUES FROM (3) TO (4); INSERT INTO t VALUES (3,"
                + " 1, 'new')",
            """
            CREATE TABLE t_4 (v text, id int NOT NULL, yr int NOT NULL);
            INSERT INTO t_4 VALUES ('attached', 1, 4), ('attached', 2, 4);
            ALTER TABLE t ATTACH PARTITION t_4 FOR VALUES FROM (4) TO (5);
            UPDATE t SET v = 'updated' WHERE yr = 4 AND id = 1\
            """,
            "TRUNCATE t_2; INSERT INTO t VALUES (2, 7, 'after')",
            "ALTER TABLE t DETACH PARTITION t_4",
            "INSERT INTO t VALUES (3, 2, 'doomed'); DROP TABLE t_3; INSERT INTO t VALUES (3, 3,"
                + " 'rest')",
            "TRUNCATE t_rest")) {
      pipeline.step(change);
      assertThat(pipeline.lake().query(places)).as(change).isEqualTo(before);
    }
    assertThat(pipeline.lake().copies("t")).isOne();
  }

  @Test
  void nestedPartitionsWithOtherColumnOrdersArriveAtTheRoot() {
    pipeline.step(
        """
        CREATE TABLE t (yr int, id int, v text, PRIMARY KEY (yr, id)) PARTITION BY LIST (yr);
        CREATE TABLE t_1 (gone int, v text, id int NOT NULL, yr int NOT NULL) PARTITION BY HASH (id);
        ALTER TABLE t_1 DROP gone;
        CREATE TABLE t_1a PARTITION OF t_1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t_1b (id int NOT NULL, v text, yr int NOT NULL);
        ALTER TABLE t_1 ATTACH PARTITION t_1b FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        ALTER TABLE t ATTACH PARTITION t_1 FOR VALUES IN (1);
        CREATE TABLE t_2 PARTITION OF t FOR VALUES IN (2);
        INSERT INTO t SELECT yr, 10 * yr + id, 'first' FROM generate_series(1, 2) yr, generate_series(1, 8) id;
        """);
    pipeline.step(
        """
        INSERT INTO t_1 VALUES ('direct', 50, 1), ('direct', 51, 1);
        UPDATE t SET yr = 3 - yr WHERE id % 3 = 0;
        UPDATE t SET v = 'changed' WHERE id % 2 = 0;
        DELETE FROM t WHERE id % 5 = 0;
        """);
    pipeline.step("TRUNCATE t_1b");
    pipeline.step("DROP TABLE t_1");
    assertThat(pipeline.lake().tables()).containsOnlyKeys("public.t");
    assertThat(pipeline.lake().copies("t")).isOne();
  }

  @Test
  void aPartitionWhoseBoundNoLongerParsesCanBeDropped() {
    pipeline.step(
        """
        CREATE TYPE stage AS ENUM ('draft', 'live', 'old');
        CREATE TABLE t (id int, s stage, PRIMARY KEY (id, s)) PARTITION BY LIST (s);
        CREATE TABLE t_draft PARTITION OF t FOR VALUES IN ('draft');
        CREATE TABLE t_live PARTITION OF t FOR VALUES IN ('live');
        CREATE TABLE t_old PARTITION OF t FOR VALUES IN ('old');
        INSERT INTO t VALUES (1, 'draft'), (2, 'live'), (3, 'old');
        """);
    pipeline.step("ALTER TYPE stage RENAME VALUE 'old' TO 'gone'; DROP TABLE t_old");
    pipeline.step("ALTER TYPE stage RENAME TO phase; DROP TABLE t_draft");
  }

  @Test
  void changingPartitionByNeedsNoCopy() {
    pipeline.sql(SALES);
    for (String terms : List.of("", "region", "day(at), \"bucket(2, id)\"", "month(at)", "")) {
      partitionBy(terms);
      writeAndCompare();
    }
    assertThat(pipeline.lake().copies("t")).isOne();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ALTER TABLE t ALTER n TYPE bigint",
        "ALTER TABLE t ALTER n TYPE text",
        "ALTER TABLE t ALTER at TYPE date",
        "ALTER TABLE t DROP region; ALTER TABLE t ADD region text",
        "ALTER TABLE t RENAME region TO x; ALTER TABLE t RENAME note TO region; ALTER TABLE t"
            + " RENAME x TO note",
        "ALTER TABLE t RENAME region TO old_region; ALTER TABLE t ADD region text DEFAULT 'new'",
        "ALTER TABLE t ADD at_day int DEFAULT 1",
        "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL); INSERT INTO t TABLE"
            + " old"
      })
  void aPartitionColumnThatChangesIsFollowed(String change) {
    pipeline.sql(SALES);
    partitionBy("region, n, day(at)");
    writeAndCompare();
    writeAndCompare();

    pipeline.sql(change);
    writeAndCompare();
    writeAndCompare();
  }

  @ParameterizedTest
  @ValueSource(strings = {"DROP region", "RENAME region TO area"})
  void aPartitionColumnThatGoesParksTheTableUntilTheFileIsMended(String change) {
    pipeline.sql(SALES);
    partitionBy("region");
    writeAndCompare();

    pipeline.sql("ALTER TABLE t " + change + "; INSERT INTO other DEFAULT VALUES");
    assertThat(pipeline.syncExpectingParked("public.t")).contains("partition-by names region");
    pipeline.assertEqual("other");
    assertThat(pipeline.lake().query("SELECT region FROM t")).isNotEmpty();

    partitionBy("");
    pipeline.recopy("public.t");
    writeAndCompare();
  }

  @ParameterizedTest(name = "in one sync: {0}")
  @ValueSource(booleans = {true, false})
  void aFormerPartitionColumnCanBeDropped(boolean atOnce) {
    pipeline.sql(SALES);
    partitionBy("region, day(at)");
    writeAndCompare();

    partitionBy("");
    if (!atOnce) {
      writeAndCompare();
    }
    pipeline.step("ALTER TABLE t DROP region, DROP at");
    writeAndCompare();
    pipeline.step("ALTER TABLE t ADD region int, ADD at_day text");
    writeAndCompare();
  }

  private void partitionBy(String terms) {
    pipeline.settings(
        "compatibility: none\ntables: [{match: public.t, partition-by: [%s]}, {match: public.*}]"
            .formatted(terms));
  }

  private void writeAndCompare() {
    pipeline.step(
        """
        INSERT INTO t (id) SELECT max(id) + 1 FROM t;
        DELETE FROM t WHERE id = (SELECT min(id) FROM t);
        UPDATE t SET note = 'changed' WHERE id = (SELECT min(id) FROM t);
        """);
  }
}

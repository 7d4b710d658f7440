package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.source.CheckFinding;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Tables whose rows are kept in other tables, or on other servers. */
class RowsElsewhereTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void aParentStopsWhenAChildAppearsThatNoRuleMatches() {
    pipeline.settings("commit: {interval: 100ms}\ntables: [{match: public.metrics}]");
    pipeline.sql("CREATE TABLE metrics (t int PRIMARY KEY); INSERT INTO metrics VALUES (1)");
    pipeline.sync();
    try (BackgroundRun service = pipeline.run()) {
      pipeline.sql("INSERT INTO metrics VALUES (2)");
      service.await("it streams", () -> pipeline.lake().query("TABLE metrics").size() == 2);
      pipeline.sql(
          "CREATE TABLE later (PRIMARY KEY (t)) INHERITS (metrics); INSERT INTO later VALUES (3)");
      service.await("it stops", () -> pipeline.log().contains("public.metrics is parked"));
    }
    assertThat(pipeline.syncExpectingParked("public.metrics"))
        .contains("match: \"public.later\"", "comes back by itself");
    assertThat(pipeline.engine().check())
        .filteredOn(CheckFinding::isFailure)
        .singleElement()
        .satisfies(finding -> assertThat(finding.text()).contains("public.later"));

    pipeline.settings("tables: [{match: public.metrics}, {match: public.later}]");
    pipeline.sync();
    pipeline.assertEqual();
  }

  /** The extensions' own catalogs are stood in for by views. */
  @Test
  void theTablesOfTimescaleAndCitusStopWhateverTheRulesMatch() {
    pipeline.sql(
        """
        CREATE TABLE plain (id int PRIMARY KEY);
        CREATE TABLE hyper (id int PRIMARY KEY);
        CREATE TABLE chunk (PRIMARY KEY (id)) INHERITS (hyper);
        CREATE TABLE packed (PRIMARY KEY (id)) INHERITS (hyper);
        CREATE TABLE sharded (id int PRIMARY KEY);
        INSERT INTO plain VALUES (1);
        INSERT INTO chunk VALUES (1);
        CREATE SCHEMA timescaledb_information;
        CREATE VIEW timescaledb_information.hypertables (hypertable_schema, hypertable_name)
          AS VALUES ('public'::name, 'hyper'::name);
        CREATE VIEW timescaledb_information.chunks (chunk_schema, chunk_name, is_compressed)
          AS VALUES ('public'::name, 'chunk'::name, false), ('public', 'packed', true);
        CREATE VIEW pg_dist_partition (logicalrelid) AS VALUES ('sharded'::regclass);
        """);

    SessionOutcome outcome = pipeline.engine().sync();

    assertThat(outcome.parked())
        .containsOnlyKeys("public.hyper", "public.packed", "public.sharded");
    assertThat(outcome.parked().get("public.hyper")).contains("TimescaleDB");
    assertThat(outcome.parked().get("public.sharded")).contains("Citus");
    pipeline.assertEqual("plain", "chunk");
    assertThat(pipeline.source().query("SELECT tablename FROM pg_publication_tables"))
        .containsExactlyInAnyOrder("plain", "chunk");
  }

  @Test
  void aForeignPartitionIsReadWithItsTableAndAForeignChildStopsItsParent() {
    pipeline.step(
        """
        CREATE EXTENSION file_fdw;
        CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE TABLE parent (n int);
        CREATE TABLE parted (n int) PARTITION BY RANGE (n);
        CREATE TABLE here PARTITION OF parted FOR VALUES FROM (0) TO (10);
        ALTER TABLE here REPLICA IDENTITY FULL;
        INSERT INTO parted VALUES (1);
        """);
    pipeline.sql(
        """
        CREATE FOREIGN TABLE far PARTITION OF parted FOR VALUES FROM (10) TO (20)
          SERVER files OPTIONS (program 'seq 10 11');
        CREATE FOREIGN TABLE child () INHERITS (parent) SERVER files OPTIONS (program 'seq 1');
        """);

    assertThat(pipeline.syncExpectingParked("public.parent")).contains("public.child", "foreign");
    pipeline.sql("ALTER FOREIGN TABLE far OPTIONS (SET program 'seq 11 12')");
    pipeline.syncExpectingParked("public.parent");
    assertThat(pipeline.lake().query("SELECT n FROM parted ORDER BY n"))
        .containsExactly("1", "11", "12");
  }
}

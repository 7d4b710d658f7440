package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Changes in PostgreSQL that the log leaves out, and whose cause is undone before Firn looks. */
class UnloggedChangesTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void aTableThatWasUnloggedForAWhile() {
    pipeline
        .publication("everything")
        .step(
            """
            CREATE TABLE narrow (id int PRIMARY KEY);
            CREATE TABLE wide (id int PRIMARY KEY, v text);
            CREATE TABLE vacuumed (id int PRIMARY KEY, v text);
            CREATE PUBLICATION everything FOR ALL TABLES;
            """);
    pipeline.step(
        """
        ALTER TABLE narrow SET UNLOGGED; INSERT INTO narrow VALUES (1); ALTER TABLE narrow SET LOGGED;
        ALTER TABLE wide SET UNLOGGED; INSERT INTO wide VALUES (1); ALTER TABLE wide SET LOGGED;
        TRUNCATE vacuumed; INSERT INTO vacuumed VALUES (1); VACUUM FULL vacuumed;
        """);

    assertThat(pipeline.log()).doesNotContain("of public.vacuumed with the source");
  }

  @Test
  void aTableThatLeftItsSchemaAndCameBack() {
    assumeTrue(pipeline.source().server().majorVersion() >= 15);
    pipeline
        .publication("by_schema")
        .step(
            """
            CREATE SCHEMA away;
            CREATE TABLE t (id int PRIMARY KEY);
            CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA public;
            """);
    pipeline.step(
        "ALTER TABLE t SET SCHEMA away; INSERT INTO away.t VALUES (1); ALTER TABLE away.t SET"
            + " SCHEMA public");
  }

  @Test
  void firnsOwnPublicationThatLeftOutDeletesForAWhile() {
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
    pipeline.step("CREATE TABLE joins (id int PRIMARY KEY)");
    assertThat(pipeline.log()).doesNotContain("Comparing");

    pipeline.step(
        """
        ALTER PUBLICATION firn_%1$s SET (publish = 'insert');
        DELETE FROM t WHERE id = 1;
        ALTER PUBLICATION firn_%1$s SET (publish = 'insert, update, delete, truncate');
        """
            .formatted(pipeline.name()));
  }

  @Test
  void aTableThatWasAPartitionForAWhile() {
    pipeline.step(
        """
        CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE t (id int PRIMARY KEY);
        """);
    pipeline.step(
        """
        ALTER TABLE whole ATTACH PARTITION t DEFAULT;
        INSERT INTO whole VALUES (1);
        ALTER TABLE whole DETACH PARTITION t;
        """);
  }

  @Test
  void aValueThatNamesARenamedObject() {
    pipeline.step(
        """
        CREATE VIEW first AS SELECT 1;
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE classes (id int PRIMARY KEY, v regclass);
        CREATE TABLE types (id int PRIMARY KEY, v regtype[]);
        INSERT INTO classes VALUES (1, 'first');
        INSERT INTO types VALUES (1, '{mood}');
        """);
    pipeline.step("ALTER VIEW first RENAME TO second; ALTER TYPE mood RENAME TO temper");

    assertThat(pipeline.lake().query("SELECT v FROM classes")).containsExactly("second");
  }

  /**
   * Version 19 lists the exceptions of FOR ALL TABLES among the members. A view stands in for its
   * catalog, and a table that the log lacks all the same for the server's part.
   */
  @Test
  void anExceptionOfAPublicationIsNotTakenForAMember() {
    pipeline.sql(
        """
        CREATE TABLE published (id int PRIMARY KEY);
        CREATE TABLE excepted (id int PRIMARY KEY);
        CREATE PUBLICATION most FOR TABLE published;
        CREATE SCHEMA nineteen;
        CREATE VIEW nineteen.pg_publication AS SELECT oid, xmin, pubname, true AS puballtables,
          pubinsert, pubupdate, pubdelete, pubtruncate, pubviaroot FROM pg_catalog.pg_publication;
        CREATE VIEW nineteen.pg_publication_rel AS SELECT 1::oid AS oid, oid AS prpubid,
          'excepted'::regclass::oid AS prrelid, true AS prexcept, NULL::int2vector AS prattrs,
          (SELECT adbin FROM pg_attrdef WHERE false) AS prqual FROM pg_catalog.pg_publication;
        ALTER DATABASE %s SET search_path = public, nineteen, pg_catalog;
        """
            .formatted(pipeline.name()));
    pipeline.publication("most").sync();

    pipeline.step("INSERT INTO published VALUES (1); INSERT INTO excepted VALUES (1)");

    assertThat(pipeline.lake().copies("published")).isOne();
    assertThat(pipeline.log()).contains("EXCEPT");
  }
}

package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Tables that are not simply a primary key and some columns, and tables that come and go. */
class TableShapesTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void tablesThatCannotBePublishedAreCopiedAndStayWritable() {
    List<String> tables = List.of("bare", "deferred", "silent", "fleeting", "mixed");
    pipeline.step(
        """
        CREATE TABLE fine (id int PRIMARY KEY);
        CREATE TABLE bare (id int, v int);
        CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, v int);
        CREATE TABLE silent (id int PRIMARY KEY, v int);
        ALTER TABLE silent REPLICA IDENTITY NOTHING;
        CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY, v int);
        CREATE TABLE mixed (id int, v int) PARTITION BY LIST (id);
        CREATE TABLE mixed_1 PARTITION OF mixed FOR VALUES IN (1);
        CREATE TABLE mixed_rest PARTITION OF mixed DEFAULT;
        ALTER TABLE mixed_1 REPLICA IDENTITY FULL;
        """);
    for (String table : tables) {
      pipeline.sql(
          "INSERT INTO %1$s VALUES (1, 1), (2, 2), (3, 3); UPDATE %1$s SET v = 0; DELETE FROM %1$s WHERE id = 2"
              .formatted(table));
    }
    pipeline.step("");

    assertThat(published()).containsExactly("fine");
    assertThat(pipeline.log())
        .contains(
            "ALTER TABLE public.bare REPLICA IDENTITY FULL",
            "ALTER TABLE public.mixed_rest REPLICA IDENTITY FULL",
            "ALTER TABLE public.fleeting SET LOGGED");

    pipeline.step("ALTER TABLE bare REPLICA IDENTITY FULL; ALTER TABLE fleeting SET LOGGED");
    int copies = pipeline.lake().copies("bare");
    pipeline.step("UPDATE bare SET v = 5; UPDATE fleeting SET v = 5");
    assertThat(published()).containsExactly("bare", "fine", "fleeting");
    assertThat(pipeline.lake().copies("bare")).isEqualTo(copies);
  }

  @Test
  void aTableThatLosesItsIdentityIsUnpublished() {
    pipeline.step(
        """
        CREATE TABLE keyed (id int PRIMARY KEY, v int);
        CREATE TABLE indexed (id int NOT NULL, v int);
        CREATE UNIQUE INDEX by_id ON indexed (id);
        ALTER TABLE indexed REPLICA IDENTITY USING INDEX by_id;
        INSERT INTO keyed VALUES (1, 1);
        INSERT INTO indexed VALUES (1, 1), (2, 2);
        """);
    pipeline.step("UPDATE indexed SET id = 3 WHERE id = 1; DELETE FROM indexed WHERE id = 2");
    assertThat(pipeline.lake().copies("indexed")).isOne();

    pipeline.step("ALTER TABLE keyed DROP CONSTRAINT keyed_pkey; DROP INDEX by_id");
    assertThat(published()).isEmpty();
    pipeline.step("UPDATE keyed SET v = 2; UPDATE indexed SET v = 2");
  }

  @Test
  void parentAndChildByInheritanceAreSeparateTables() {
    pipeline.step(
        """
        CREATE TABLE parent (id int PRIMARY KEY, v int);
        CREATE TABLE child (extra text, PRIMARY KEY (id)) INHERITS (parent);
        CREATE TABLE keyless_child () INHERITS (parent);
        INSERT INTO parent VALUES (1, 1), (2, 2);
        INSERT INTO child VALUES (1, 10, 'a'), (2, 20, 'b');
        INSERT INTO keyless_child VALUES (1, 100);
        """);
    pipeline.step("UPDATE parent SET v = v + 1; DELETE FROM parent WHERE id = 2");
    pipeline.step("ALTER TABLE parent ADD memo text DEFAULT 'm'; TRUNCATE ONLY parent");
    assertThat(pipeline.lake().copies("child")).isOne();
  }

  @Test
  void aDroppedTableIsKeptAndMarkedUntilItsNameComesBack() {
    pipeline.step("CREATE TABLE stays (id int PRIMARY KEY)");
    pipeline.step("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");

    pipeline.step("DROP TABLE t; INSERT INTO stays VALUES (1)");
    assertThat(pipeline.lake().query("SELECT id FROM t")).containsExactly("1");
    assertThat(pipeline.lake().table("t").properties())
        .containsEntry("firn.source.dropped", "true");

    pipeline.step("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (2, 'back')");
    assertThat(pipeline.lake().table("t").properties())
        .containsEntry("firn.source.dropped", "false");
    assertThat(pipeline.lake().copies("stays")).isOne();
  }

  @Test
  void aTableThatIsSwappedInByRenameTakesOverWithTheSameFieldIds() {
    pipeline.step(
        "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)");
    var ids = pipeline.lake().fieldIds("t");
    pipeline.step(
        """
        CREATE TABLE t_new (v bigint, id int PRIMARY KEY);
        INSERT INTO t_new SELECT v * 10, id FROM t;
        """);
    pipeline.step(
        """
        UPDATE t SET v = 5;
        BEGIN; ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t; COMMIT;
        INSERT INTO t VALUES (30, 3);
        DELETE FROM t_old WHERE id = 1;
        """);
    pipeline.step("DROP TABLE t_old; DELETE FROM t WHERE id = 2");
    assertThat(pipeline.lake().fieldIds("t")).isEqualTo(ids);
  }

  @Test
  void collidingNamesKeepTheirNumbers() {
    pipeline.step(
        """
        CREATE SCHEMA firn_meta;
        CREATE TABLE firn_meta.checkpoints (id int PRIMARY KEY);
        CREATE TABLE "A b" (id int PRIMARY KEY, "Code" text, code text, _rescued numeric, "$path" text, tags int[], "tags.element" int);
        CREATE TABLE "a$history" (id int PRIMARY KEY);
        CREATE TABLE "雪" ("雪" int PRIMARY KEY);
        INSERT INTO "A b" VALUES (1, 'upper', 'lower', 'NaN', 'mine', '{1}', 2);
        INSERT INTO "雪" VALUES (1);
        """);
    pipeline.step(
        """
        CREATE TABLE a_b (id int PRIMARY KEY);
        ALTER TABLE "A b" DROP "Code";
        INSERT INTO "A b" VALUES (2, 'streamed', 'Infinity', 'too', '{3}', 4);
        """);
    assertThat(pipeline.lake().query("SELECT code_2 FROM a_b ORDER BY id"))
        .containsExactly("lower", "streamed");
    assertThat(pipeline.lake().table("a_b_2").properties())
        .containsEntry("firn.source.table", "a_b");
  }

  @Test
  void largeTablesAreCopiedInRangesWhateverTheirKey() {
    pipeline.sql(
        """
        CREATE TABLE by_text (k text COLLATE "und-x-icu" PRIMARY KEY, n int, pad char(1500) DEFAULT '');
        CREATE TABLE by_uuid (k uuid PRIMARY KEY, n int, pad char(1500) DEFAULT '');
        CREATE TABLE by_pair (n int, day date, k numeric, pad char(1500) DEFAULT '', PRIMARY KEY (day, k));
        CREATE TABLE by_page (n int, pad char(1500) DEFAULT '');
        ALTER TABLE by_page REPLICA IDENTITY FULL;
        CREATE VIEW numbers AS SELECT generate_series(1, 48000) n;
        INSERT INTO by_text SELECT translate(md5(n::text), '01234', 'ÄB''\\ '), n FROM numbers;
        INSERT INTO by_uuid SELECT md5(n::text)::uuid, n FROM numbers;
        INSERT INTO by_pair SELECT n, CASE n % 3 WHEN 0 THEN 'infinity' ELSE date '0001-01-01' - n % 3 END, n / 7.0 FROM numbers;
        INSERT INTO by_page TABLE numbers;
        """);
    pipeline.sync();

    for (String table : List.of("by_text", "by_uuid", "by_pair", "by_page")) {
      assertThat(
              pipeline
                  .lake()
                  .query(
                      "SELECT count(*), count(DISTINCT n), count(DISTINCT \"$path\") > 1 FROM "
                          + table))
          .as(table)
          .containsExactly("48000|48000|true");
      // The padding has done its job, and would only slow the comparison.
      pipeline.sql(
          "ALTER TABLE %1$s DROP pad; DELETE FROM %1$s WHERE n %% 1000 = 0".formatted(table));
    }
    pipeline.step("");
    assertThat(pipeline.lake().tables().keySet())
        .allSatisfy(table -> assertThat(pipeline.lake().copies(table)).as(table).isOne());
  }

  private List<String> published() {
    return pipeline.source().query("SELECT tablename FROM pg_publication_tables ORDER BY 1");
  }
}

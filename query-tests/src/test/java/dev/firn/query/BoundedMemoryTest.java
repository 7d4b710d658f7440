package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Each process here has a heap of 512 MB unless it says otherwise. */
class BoundedMemoryTest extends OnBothReaders {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void aTransactionOfFiveMillionRowsIsOneCommit() {
    pipeline.sql("CREATE TABLE t (id bigint PRIMARY KEY, v int)");
    pipeline.sync();
    pipeline.sql(
        "BEGIN; INSERT INTO t SELECT g, g % 1000 FROM generate_series(1, 5000000) g; UPDATE t SET v"
            + " = -1 WHERE id % 100000 = 1; COMMIT");

    pipeline.start(List.of("-XX:TieredStopAtLevel=4"), Map.of(), "sync").assertExits(0);

    String digest =
        "SELECT count(*), min(id), max(id), CAST(sum(id * v) AS varchar), CAST(sum(id % 977 * (v +"
            + " 2)) AS varchar) FROM t";
    assertThat(pipeline.lake().query(digest)).isEqualTo(pipeline.source().query(digest));
    assertThat(pipeline.lake().snapshots("t", "changes")).hasSize(1);
  }

  @Test
  void rowsOfFiftyMegabytesAreCopiedStreamedAndKeptAcrossUpdates() {
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, rev int, body text);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
        INSERT INTO t SELECT 1, 0, repeat(string_agg(md5(g::text), ''), 16) FROM generate_series(1, 102400) g;
        INSERT INTO t SELECT g, 0, g || body FROM t, generate_series(2, 3) g;
        """);
    pipeline.start("sync").assertExits(0);
    pipeline.sql("UPDATE t SET rev = 1; INSERT INTO t SELECT id + 10, 0, 'x' || body FROM t");

    pipeline.start("sync").assertExits(0);

    for (int id : List.of(1, 2, 3, 11, 12, 13)) {
      assertThat(
              pipeline
                  .lake()
                  .query(
                      "SELECT rev, length(body), lower(to_hex(md5(to_utf8(body)))) FROM t WHERE id"
                          + " = "
                          + id))
          .isEqualTo(
              pipeline
                  .source()
                  .query("SELECT rev, length(body), md5(body) FROM t WHERE id = " + id));
    }
  }

  @Test
  void aRowOverTheLimitParksItsTableAndIsNotLost() {
    pipeline.sql(
        "CREATE TABLE t (id int PRIMARY KEY, body text); CREATE TABLE over_heap (LIKE t INCLUDING"
            + " ALL); CREATE TABLE small (id int PRIMARY KEY)");
    pipeline.sync();
    pipeline.sql(
        """
        INSERT INTO t VALUES (1, repeat('x', 50 << 20));
        INSERT INTO over_heap VALUES (1, repeat('x', 170 << 20));
        CREATE TABLE copied (LIKE t INCLUDING ALL); INSERT INTO copied VALUES (2, ''); INSERT INTO copied TABLE t;
        INSERT INTO small VALUES (7)
        """);

    String refusal = pipeline.start(List.of("-Xmx160m"), Map.of(), "sync").assertExits(3).err();

    assertThat(refusal)
        .contains(
            "public.t has a row of 50 MB", "public.over_heap has a row of 170 MB", "FIRN_OPTS")
        .containsPattern("public.copied has a row of 50 MB.* WHERE ctid = '\\(0,2\\)'")
        .doesNotContain("\tat ");
    assertThat(pipeline.lake().query("SELECT id FROM small")).containsExactly("7");
    pipeline.sql("DROP TABLE over_heap, copied");
    pipeline.sync();
    assertThat(pipeline.lake().value("SELECT length(body) FROM t WHERE replace(body, 'x') = ''"))
        .isEqualTo("52428800");
  }
}

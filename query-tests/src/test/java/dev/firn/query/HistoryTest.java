package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalMySql;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;

/** {@code history: true} on each database, as Trino reads it. */
class HistoryTest {
  private static final String RULE = "tables: [{match: '*', history: %s}]";

  /** Each version's values, then e or ~ for whether each end of its period is exact. */
  private static final String VERSIONS =
      """
      SELECT %s, if(_valid_from_exact, 'e', '~')
        || CASE WHEN _valid_to IS NULL THEN '' WHEN _valid_to_exact THEN 'e' ELSE '~' END
      FROM %s_history ORDER BY 1, _valid_from
      """;

  @Test
  void postgres() throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      pipeline.step(
          """
          CREATE TABLE t (id int PRIMARY KEY, v text, n numeric, big text) PARTITION BY RANGE (id);
          ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
          CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
          CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
          INSERT INTO t VALUES (1, 'a', 1, repeat('x', 9000)), (11, 'a', 1, '');
          CREATE TABLE bag (v text); ALTER TABLE bag REPLICA IDENTITY FULL;
          INSERT INTO bag VALUES ('twin'), ('twin');
          """);
      pipeline.settings(RULE.formatted(true));
      pipeline.sql(
          "BEGIN; UPDATE t SET v = 'never' WHERE id = 1; UPDATE t SET v = 'b' WHERE id = 1;"
              + " COMMIT");
      pipeline.sql("ALTER TABLE t RENAME v TO w; UPDATE t SET id = 2 WHERE id = 1");
      pipeline.sql("DELETE FROM bag WHERE ctid = '(0,1)'");
      pipeline.step("TRUNCATE bag; INSERT INTO bag VALUES ('new')");
      pipeline.step("UPDATE t SET n = 0.123456789012 WHERE id = 2");
      pipeline.step("DROP TABLE high");
      pipeline.settings(RULE.formatted(false)).step("UPDATE t SET w = 'unseen'");
      pipeline.settings(RULE.formatted(true)).step("UPDATE t SET w = 'c'");

      LakeView lake = pipeline.lake();
      assertThat(lake.query(VERSIONS.formatted("id, w, cast(n AS double), length(big)", "t")))
          .containsExactly(
              "1|a|1.0|9000|~e",
              "1|b|1.0|9000|ee",
              "2|b|1.0|9000|ee",
              "2|b|0.123456789012|9000|e~",
              "2|unseen|0.123456789012|9000|~e",
              "2|c|0.123456789012|9000|e",
              "11|a|1.0|0|~~");
      assertThat(lake.query(VERSIONS.formatted("v", "bag")))
          .containsExactly("new|e", "twin|~e", "twin|~e");
      assertListed(pipeline, "public.t_history");

      pipeline.settings(
          "tables: [{match: public.u, history: true, columns: {big: {mask: sha256}}}]");
      pipeline.sql("ALTER TABLE t RENAME TO u");
      pipeline.sync();
      assertThat(lake.query(VERSIONS.formatted("id, w, length(big)", "u")))
          .hasSize(8)
          .startsWith("1|a|null|~e", "1|b|null|ee")
          .contains("2|c|null|e~", "2|c|64|~");
    }
  }

  @Test
  void mySql() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(LocalMySql.Flavor.MARIADB)) {
      pipeline.settings(RULE.formatted(true));
      pipeline.step("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
      // MariaDB's commit times are whole seconds, so these share one.
      pipeline.step(
          """
          UPDATE t SET v = 'b'; UPDATE t SET v = 'c';
          BEGIN; UPDATE t SET v = 'never'; UPDATE t SET v = 'd'; COMMIT;
          ALTER TABLE t ADD n int; INSERT INTO t VALUES (2, 'a', 5); TRUNCATE t
          """);

      assertThat(
              pipeline.query(
                  """
                  SELECT id, v, n, _valid_from < _valid_to,
                    _valid_to = lead(_valid_from, 1, _valid_to) OVER (PARTITION BY id ORDER BY _valid_from)
                  FROM $.t_history ORDER BY id, _valid_from
                  """))
          .containsExactly(
              "1|a|null|true|true",
              "1|b|null|true|true",
              "1|c|null|true|true",
              "1|d|null|true|true",
              "2|a|5|true|true");
      assertListed(pipeline, pipeline.inLake("t_history"));
    }
  }

  @Test
  void mongoDb() throws SQLException {
    try (PipelineFixture fixture = new PipelineFixture("mongo_history");
        MongoTestDatabase source = new MongoTestDatabase(SharedServers.mongo(), fixture)) {
      fixture.settings(RULE.formatted(true));
      source.insert("t", "{_id: 1, plan: 'free', home: {city: 'Oslo'}}");
      fixture.sync();
      source.update("t", "{_id: 1}", "{$set: {'home.zip': 1}}");
      source.update("t", "{_id: 1}", "{$set: {plan: 'pro'}}");
      source.update("t", "{_id: 1}", "{$set: {'home.city': 'Bergen', seats: 3}}");
      fixture.sync();

      assertThat(
              fixture.lake().query(VERSIONS.formatted("_id, plan, home, seats", "mongo_history.t")))
          .containsExactly(
              "1|free|{\"city\":\"Oslo\"}|null|~e",
              "1|free|{\"city\":\"Oslo\",\"zip\":1}|null|ee",
              "1|pro|{\"city\":\"Oslo\",\"zip\":1}|null|ee",
              "1|pro|{\"city\":\"Bergen\",\"zip\":1}|3|e");
    }
  }

  private static void assertListed(PipelineFixture pipeline, String history) {
    assertThat(
            pipeline
                .lake()
                .query(
                    "SELECT status, snapshot_id FROM firn_meta.checkpoint_%s WHERE table_name = '%s'"
                        .formatted(pipeline.name(), history)))
        .containsExactly("live|" + pipeline.lake().table(history).currentSnapshot().snapshotId());
  }
}

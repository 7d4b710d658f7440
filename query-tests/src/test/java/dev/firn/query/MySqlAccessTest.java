package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalMySql.Flavor;
import dev.firn.source.CheckFinding;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MySqlAccessTest {
  private static final String PASSWORD = "p@ss/wört:#1";

  @ParameterizedTest
  @EnumSource
  void checkNamesWhatIsMissingAndThoseGrantsAreEnough(Flavor flavor) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(flavor)) {
      String user = pipeline.name();
      pipeline.sql(
          """
          CREATE TABLE t (id int PRIMARY KEY, at time, wide decimal(50,2)); INSERT INTO t VALUES (1, '10:00', 1);
          CREATE TABLE child (t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1);
          CREATE USER %1$s IDENTIFIED BY '%2$s'; GRANT SELECT (id) ON t TO %1$s
          """
              .formatted(user, PASSWORD));
      String keys =
          "{type: mysql, url: 'mysql://%s:%%s@%s/%1$s'}"
              .formatted(user, pipeline.server().address());
      pipeline.sourceKeys(keys.formatted("wrong"));
      assertThatThrownBy(pipeline::sync)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContaining("source.password");

      pipeline.sourceKeys(keys.formatted(PASSWORD));
      pipeline.sql("SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL");
      List<String> failures;
      try {
        failures = texts(pipeline, CheckFinding.Level.FAILURE);
        assertThatThrownBy(pipeline::sync)
            .isInstanceOf(FirnException.BadSettings.class)
            .hasMessageContaining("binlog_format = 'ROW'");
      } finally {
        pipeline.sql("SET GLOBAL binlog_format = ROW, GLOBAL binlog_row_image = FULL");
      }
      assertThat(String.join("\n", failures))
          .contains("binlog_format = 'ROW'", "binlog_row_image = 'FULL'")
          .doesNotContain(PASSWORD);
      failures.stream()
          .filter(text -> text.contains("GRANT "))
          .forEach(text -> pipeline.sql(text.substring(text.indexOf("GRANT "), text.length() - 1)));

      assertThat(texts(pipeline, CheckFinding.Level.FAILURE)).isEmpty();
      assertThat(String.join("\n", texts(pipeline, CheckFinding.Level.WARNING)))
          .contains("_rescued", "ADD PRIMARY KEY");
      pipeline.step("DO 0");
      pipeline.step(
          "ALTER TABLE t ADD n int DEFAULT 4; INSERT INTO t (id) VALUES (2); DELETE FROM t WHERE id"
              + " = 1");
      pipeline.assertVerified();
      assertThat(pipeline.log() + pipeline.lake().table(pipeline.inLake("t")).properties())
          .doesNotContain(PASSWORD);
    }
  }

  @Test
  void aUrlWithoutADatabaseReachesThemAll() throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(Flavor.MARIADB)) {
      pipeline
          .settings("tables: [{match: $.t}, {match: $_b.t}, {match: mysql.*}]")
          .sourceKeys(
              "{type: mariadb, url: 'mariadb://root@%s'}".formatted(pipeline.server().address()));
      pipeline.sql(
          "CREATE TABLE t (id int PRIMARY KEY); CREATE DATABASE %s_b; CREATE TABLE %1$s_b.t LIKE t"
              .formatted(pipeline.name()));
      pipeline.sync();
      pipeline.step(
          "INSERT INTO t VALUES (1); INSERT INTO %s_b.t VALUES (2)".formatted(pipeline.name()));

      assertThat(pipeline.lake().tables())
          .containsOnlyKeys(pipeline.inLake("t"), pipeline.name() + "_b.t");
      assertThat(pipeline.query("SELECT id FROM $_b.t")).containsExactly("2");
    }
  }

  private static List<String> texts(MySqlPipeline pipeline, CheckFinding.Level level) {
    return pipeline.engine().check().stream()
        .filter(finding -> finding.level() == level)
        .map(CheckFinding::text)
        .toList();
  }
}

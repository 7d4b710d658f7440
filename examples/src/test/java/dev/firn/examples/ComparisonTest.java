package dev.firn.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("server")
class ComparisonTest {
  private static final String TABLE =
      """
      CREATE TABLE t (note text, at timestamptz, tags text[]);
      INSERT INTO t VALUES (NULL, '2025-01-01 00:00:00.000001Z', '{a,b}');
      """;

  @Test
  void noticesOneChangedValueOrOneDuplicateRow() throws SQLException {
    PrintStream out = new PrintStream(new ByteArrayOutputStream(), true, UTF_8);
    try (LocalPostgres postgres = LocalPostgres.start()) {
      postgres.createDatabase("copy");
      try (Connection source = postgres.connect("postgres");
          Connection copy = postgres.connect("copy")) {
        source.createStatement().execute(TABLE);
        copy.createStatement().execute(TABLE);
        assertThat(Comparison.agree(source, copy, out)).isTrue();

        copy.setAutoCommit(false);
        for (String damage :
            List.of(
                "UPDATE t SET note = 'null'",
                "UPDATE t SET at = at + interval '1 microsecond'",
                "UPDATE t SET tags = '{b,a}'",
                "INSERT INTO t SELECT * FROM t",
                "DELETE FROM t")) {
          copy.createStatement().execute(damage);
          assertThat(Comparison.agree(source, copy, out)).as(damage).isFalse();
          copy.rollback();
        }
      }
    }
  }
}

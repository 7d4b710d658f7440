package com.example.sqlite;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/** The example's jar in {@code ext}, in the archive as a user unpacks it. */
@Tag("server")
@EnabledIfSystemProperty(
    named = "firn.archive",
    matches = ".+",
    disabledReason = "-Dquick builds none")
class ExtFolderIT {
  @TempDir private Path folder;

  @Test
  void theJarAloneAddsTheSource() throws Exception {
    run(0, "tar", "xzf", System.getProperty("firn.archive"), "--strip-components=1");
    Files.writeString(
        folder.resolve("firn.yaml"),
        "name: app\nsource: {type: sqlite, path: app.db}\nlake: {path: lake}\n");
    assertThat(firn(2, "sync")).contains("source.type cannot be \"sqlite\"", "postgres");

    Files.copy(Path.of(System.getProperty("example.jar")), folder.resolve("ext/sqlite.jar"));
    execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)");
    execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    assertThat(firn(0, "sync")).contains("2 rows copied");

    execute("UPDATE t SET id = 3, v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2");
    firn(0, "verify");
    assertThat(firn(0, "sync")).contains("0 rows copied, 2 changes applied");
    assertThat(firn(0, "read", "main.t", "--format", "csv")).isEqualTo("id,v\n3,c\n");

    execute("ALTER TABLE t ADD COLUMN n INT; INSERT INTO t VALUES (4, 'd', 7)");
    firn(0, "sync");
    assertThat(firn(0, "read", "main.t", "--format", "csv").lines())
        .containsExactlyInAnyOrder("id,v,n", "3,c,", "4,d,7");
  }

  private void execute(String sql) throws SQLException {
    try (Connection database =
            DriverManager.getConnection("jdbc:sqlite:" + folder.resolve("app.db"));
        Statement statement = database.createStatement()) {
      statement.executeUpdate(sql);
    }
  }

  private String firn(int status, String... arguments) throws Exception {
    Stream<String> launcher = Stream.of(folder.resolve("bin/firn").toString());
    return run(status, Stream.concat(launcher, Stream.of(arguments)).toArray(String[]::new));
  }

  /** Returns the standard output of a command that succeeds, and else its error output. */
  private String run(int status, String... command) throws Exception {
    Path out = folder.resolve("out.txt");
    Path err = folder.resolve("err.txt");
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().remove("FIRN_JARS");
    builder.environment().put("FIRN_PREPARE", "no");
    int exit = builder.redirectOutput(out.toFile()).redirectError(err.toFile()).start().waitFor();
    assertThat(exit).as(Files.readString(out) + Files.readString(err)).isEqualTo(status);
    return Files.readString(status == 0 ? out : err);
  }
}

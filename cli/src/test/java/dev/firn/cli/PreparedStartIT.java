package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The list of classes that {@code --prepare} archives must keep up with the code. */
class PreparedStartIT {
  @Test
  void nearlyEveryClassOfASyncComesFromTheArchive(@TempDir Path folder) throws Exception {
    Launcher firn = new Launcher(folder);
    firn.run("--prepare").exited(0);
    Path log = folder.resolve("classes.log");

    try (LocalPostgres postgres = LocalPostgres.start()) {
      CliTestDatabase database =
          CliTestDatabase.create(
              postgres,
              "shop",
              "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
      firn.writePipeline("shop", database.url(), "", "");
      firn.run("sync").exited(0);
      database.execute("UPDATE t SET v = 'b'");
      ProcessBuilder sync =
          new ProcessBuilder(System.getProperty("firn.launcher"), "sync")
              .directory(folder.toFile())
              .redirectErrorStream(true)
              .redirectOutput(folder.resolve("sync.log").toFile());
      sync.environment().put("FIRN_OPTS", "-Xlog:class+load:file=classes.log");
      assertThat(sync.start().waitFor()).isZero();
    }

    List<String> loaded = Files.readAllLines(log);
    assertThat(loaded.stream().filter(line -> line.contains("source: file:")).count())
        .as("classes read from jars; CONTRIBUTING.md says how to renew the list")
        .isLessThan(loaded.size() / 10);
    assertThat(firn.run("read", "public.t", "--format", "csv").exited(0).out())
        .isEqualTo("id,v\n1,b\n");
  }
}

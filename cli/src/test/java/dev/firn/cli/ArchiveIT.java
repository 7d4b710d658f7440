package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import dev.firn.servers.LocalTrino;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The archive as a user gets it: unpacked far from the checkout. */
@EnabledIfSystemProperty(
    named = "firn.archive",
    matches = ".+",
    disabledReason = "-Dquick builds none")
class ArchiveIT {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

  @TempDir private static Path unpacked;
  @AutoClose private static LocalPostgres postgres;
  private static Path home;
  private static Path firn;

  @TempDir private Path folder;

  @BeforeAll
  static void unpack() throws Exception {
    Path place = Files.createDirectory(unpacked.resolve("programs"));
    new ExternalProgram(place, "tar", "xzf", System.getProperty("firn.archive")).run().exited(0);
    home = place.resolve("firn-" + System.getProperty("firn.version"));
    firn = Files.createSymbolicLink(unpacked.resolve("firn"), home.resolve("bin/firn"));
    postgres = LocalPostgres.start();
  }

  @ParameterizedTest
  @ValueSource(ints = {17, 25})
  void syncsWithoutAWordFromTheJvm(int version) throws Exception {
    Path jdk = version == 25 ? LocalTrino.jdk() : Path.of(System.getProperty("java.home"));
    CliTestDatabase database = CliTestDatabase.create(postgres, "on" + version, TABLE);
    new Launcher(folder).writePipeline(database.name(), database.url(), "", "");

    assertQuiet(new ExternalProgram(folder, firn, "sync").with("JAVA_HOME", jdk).run());
    database.execute("UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2");
    assertPrepared(new ExternalProgram(folder, firn, "sync").with("JAVA_HOME", jdk));

    ExternalProgram read =
        new ExternalProgram(folder, firn, "read", "public.t", "--format", "csv")
            .with("JAVA_HOME", jdk);
    assertThat(assertQuiet(read.run())).isEqualTo("id,v\n1,c\n");
  }

  @Test
  void takesACatalogAFileIoAndADriverFromAFolderOfJars() throws Exception {
    Path jars = Files.createDirectory(folder.resolve("more jars"));
    Path source = Path.of(ArchiveIT.class.getResource("/extra").toURI());
    Path classes = folder.resolve("classes");
    tool(
        "javac",
        "-proc:none",
        "-cp",
        home.resolve("lib/firn.jar"),
        "-d",
        classes,
        source.resolve("Extras.java"));
    tool("jar", "cf", jars.resolve("extra.jar"), "-C", classes, ".", "-C", source, "META-INF");
    CliTestDatabase database = CliTestDatabase.create(postgres, "extra", TABLE);
    Files.writeString(
        folder.resolve("firn.yaml"),
        """
        name: extra
        source: {type: postgres, url: "%s"}
        lake:
          catalog:
            catalog-impl: Extras$Shelf
            io-impl: Extras$Drawer
            uri: jdbc:extra:catalog.db
            warehouse: drawer://lake
        """
            .formatted(database.url()));

    assertThat(new ExternalProgram(folder, firn, "status").run().refusal(2))
        .contains("Extras$Shelf", "FIRN_JARS");
    assertPrepared(new ExternalProgram(folder, firn, "sync").with("FIRN_JARS", jars));

    ExternalProgram read =
        new ExternalProgram(folder, firn, "read", "public.t", "--format", "csv")
            .with("FIRN_JARS", jars);
    assertThat(assertQuiet(read.run())).isEqualTo("id,v\n1,a\n2,b\n");
    assertThat(folder.resolve("lake/public/t/data")).isNotEmptyDirectory();
  }

  @Test
  void hasItsManualAndCompletionAndNothingForTests() throws Exception {
    assertThat(home.resolve("docs/install.md")).isRegularFile();
    assertThat(home.resolve("examples/deploy/Dockerfile")).isRegularFile();
    assertThat(home.resolve("lib").toFile().list())
        .contains("firn.jar")
        .noneMatch(
            name ->
                name.matches(
                    "(?i).*(trino|junit|assertj|testcontainers|local-servers|-tests|netty).*"));
    String complete =
        "source completion/firn.bash; COMP_WORDS=(firn sync --sn); COMP_CWORD=2;"
            + " COMP_LINE='firn sync --sn'; _complete_firn; echo \"${COMPREPLY[@]}\"";
    assertThat(new ExternalProgram(home, "bash", "-c", complete).run().out())
        .isEqualTo("--snapshot-only\n");
  }

  @Test
  void copiesTheTrinoPluginInPlaceOfAnEarlierOne() throws Exception {
    new Launcher(folder).writePipeline("shop", "postgresql://127.0.0.1:1/unused", "", "");
    Path plugin = Files.createDirectories(folder.resolve("plugin/firn"));
    Files.createFile(plugin.resolve("iceberg-core-0.1.jar"));
    ExternalProgram install =
        new ExternalProgram(folder, firn, "trino-config", "--plugin-dir", "plugin");

    assertThat(install.run().exited(2).err()).contains("not Firn's plugin");
    Files.createFile(plugin.resolve("firn-trino-plugin.jar"));

    assertThat(install.run().exited(0).out())
        .contains("connector.name=firn", "firn.iceberg-catalog=shop", "--add-opens");
    assertThat(plugin.resolve("firn-trino-plugin.jar"))
        .hasSameBinaryContentAs(home.resolve("trino/firn-trino-plugin.jar"));
    assertThat(plugin.toFile().list())
        .anyMatch(name -> name.startsWith("firn-change-feed"))
        .doesNotContain("iceberg-core-0.1.jar", "firn.jar")
        .noneMatch(name -> name.startsWith("slf4j-simple"));
  }

  /** The class-data archive is made only on request. */
  private void assertPrepared(ExternalProgram job) throws Exception {
    assertQuiet(job.with("FIRN_OPTS", "-Xlog:class+load:file=classes.log").run());
    assertThat(Files.readString(folder.resolve("classes.log")))
        .contains("dev.firn.cli.Main source: shared objects file");
  }

  private static String assertQuiet(Launcher.Result result) {
    assertThat(result.exited(0).err().lines()).allMatch(line -> line.contains(" INFO "));
    assertThat(result.out()).doesNotContainIgnoringCase("warning");
    return result.out();
  }

  private static void tool(String name, Object... arguments) {
    String[] words = Stream.of(arguments).map(String::valueOf).toArray(String[]::new);
    assertThat(ToolProvider.findFirst(name).orElseThrow().run(System.out, System.err, words))
        .isZero();
  }
}

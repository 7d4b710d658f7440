package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.embedded.EmbeddedLake;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the command does without a database. */
class UsageIT {
  private static final String UNUSED_URL = "postgresql://app@127.0.0.1:1/shop";

  @TempDir Path folder;
  private Launcher firn;

  @BeforeEach
  void inAnEmptyFolder() {
    firn = new Launcher(folder);
  }

  @Test
  void helpListsTheCommandsAndExitStatuses() throws Exception {
    Launcher.Result help = firn.run("--help").exited(0);

    assertThat(help.out()).contains("sync", "run", "status", "read", "trino-config", "Exit status");
    assertThat(help.err()).isEmpty();
  }

  @Test
  void aCommandHasHelpOfItsOwn() throws Exception {
    assertThat(firn.run("read", "--help").exited(0).out()).contains("--format", "--config");
  }

  @Test
  void versionIsOneLine() throws Exception {
    assertThat(firn.run("--version").exited(0).out()).matches("firn \\d+\\.\\d+\\.\\d+\\S*\n");
  }

  @Test
  void badUsageExitsWithTwo() throws Exception {
    assertThat(firn.run().exited(2).err()).contains("Usage: firn");
    assertThat(firn.run("snyc").exited(2).err()).contains("snyc");
    assertThat(firn.run("read", "t", "--format", "xml").exited(2).err()).contains("--format");
  }

  @Test
  void aTimeWithoutAUnitIsRefused() throws Exception {
    firn.writePipeline("shop", UNUSED_URL, "", "");

    assertThat(firn.run("sync", "--for", "4").refusal(2)).contains("--for", "4m");
  }

  @Test
  void aMissingFileIsNamed() throws Exception {
    assertThat(firn.run("sync").refusal(2)).contains("firn.yaml", "-c FILE");
  }

  @Test
  void aBadFileGivesTheLineTheKeyAndTheNearestName() throws Exception {
    firn.writePipeline("shop", UNUSED_URL, "", "commit: {intervall: 1s}");

    assertThat(firn.run("sync").refusal(2))
        .contains("firn.yaml, line 8", "commit.intervall", "Did you mean \"interval\"?");
    assertThat(folder.resolve("lake")).doesNotExist();
  }

  @Test
  void readingBeforeTheFirstSyncMakesNoLake() throws Exception {
    firn.writePipeline("shop", UNUSED_URL, "", "");

    assertThat(firn.run("read", "public.orders").refusal(2)).contains("firn sync");
    assertThat(folder.resolve("lake")).doesNotExist();
  }

  @Test
  void trinoConfigPointsAtTheLakeBesideThePipelineFile() throws Exception {
    Path elsewhere = Files.createDirectory(folder.toRealPath().resolve("else where"));
    new Launcher(elsewhere).writePipeline("shop", UNUSED_URL, "hunter2", "");

    String printed = firn.run("trino-config", "-c", "else where/firn.yaml").exited(0).out();

    Properties catalog = new Properties();
    catalog.load(new StringReader(printed));
    assertThat(catalog).isEqualTo(new EmbeddedLake(elsewhere.resolve("lake")).trinoProperties());
    assertThat(printed).contains("etc/catalog/shop.properties").doesNotContain("hunter2");
  }
}

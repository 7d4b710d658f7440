package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.io.File;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * {@code changes}, {@code read --at}, {@code tag} and {@code maintain}, on one lake of three
 * commits.
 */
class ChangesAndTagsIT {
  private static final String SETTINGS = "maintenance: {retain: %s, consumer-retain: 1ms}";

  private static LocalPostgres postgres;
  private static CliTestDatabase database;
  private static Launcher firn;

  @BeforeAll
  static void start(@TempDir Path folder) throws Exception {
    postgres = LocalPostgres.start();
    database =
        CliTestDatabase.create(
            postgres,
            "shop",
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    firn = new Launcher(folder);
    firn.writePipeline("shop", database.url(), "", SETTINGS.formatted("1d"));
  }

  @AfterAll
  static void stop() {
    postgres.close();
  }

  @Test
  void aDayInTheLifeOfADownstreamJob() throws Exception {
    firn.run("sync").exited(0);
    String between = Instant.now().toString();
    assertThat(firn.run("tag", "2026-close").exited(0).out())
        .startsWith("Tagged 1 tables as 2026-close, at 0/");
    assertThat(changes("--consumer", "job")).containsExactly("1,a,read", "2,b,read");
    database.execute(
        "UPDATE t SET v = 'a2' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3,"
            + " 'c')");
    firn.run("sync").exited(0);
    assertThat(firn.run("maintain", "--all-files").exited(0).out())
        .isEqualTo("shop is maintained: 1 compactions.\n");

    List<String> all =
        List.of("1,a,update_preimage", "1,a2,update_postimage", "2,b,delete", "3,c,create");
    assertThat(changes("--consumer", "job", "--no-advance")).isEqualTo(all);
    assertThat(changes("--from", "2026-close", "--net", "--columns", "id"))
        .containsExactly("2,delete", "3,create");
    assertThat(firn.run("read", "public.t", "--format", "csv", "--at", between).exited(0).out())
        .isEqualTo("id,v\n1,a\n2,b\n");
    assertThat(firn.run("read", "public.t", "--at", "2020-01-01").refusal(3))
        .contains("its history starts at");
    assertThat(firn.run("read", "public.t", "--at", "2026-clsoe").refusal(2))
        .contains("Did you mean \"2026-close\"?");
    assertThat(firn.run("changes", "public.t", "--from", "12345").refusal(3)).contains("expired");

    // Output that went nowhere moves no cursor.
    Process full =
        new ProcessBuilder(
                System.getProperty("firn.launcher"), "changes", "public.t", "--consumer", "job")
            .directory(firn.folder().toFile())
            .redirectOutput(new File("/dev/full"))
            .redirectError(ProcessBuilder.Redirect.DISCARD)
            .start();
    assertThat(full.waitFor()).isOne();
    assertThat(changes("--consumer", "job")).isEqualTo(all);

    database.execute("INSERT INTO t VALUES (4, 'd')");
    firn.writePipeline("shop", database.url(), "", SETTINGS.formatted("1ms"));
    assertThat(firn.run("sync").exited(0).err()).contains("The consumer job", "has lost its place");
    assertThat(firn.run("changes", "public.t", "--consumer", "job").refusal(3))
        .contains("--forget");
    firn.run("changes", "public.t", "--consumer", "job", "--forget").exited(0);
    assertThat(changes("--consumer", "job"))
        .containsExactlyInAnyOrder("1,a2,read", "3,c,read", "4,d,read");
  }

  /** The rows of the feed, without their time and snapshot. */
  private static List<String> changes(String... arguments) throws Exception {
    String[] command =
        Stream.concat(Stream.of("changes", "public.t", "--format", "csv"), Stream.of(arguments))
            .toArray(String[]::new);
    List<String> lines = firn.run(command).exited(0).out().lines().toList();
    assertThat(lines.get(0)).endsWith(",__commit_event,__event_timestamp,__snapshot_id");
    return lines.stream()
        .skip(1)
        .map(line -> line.replaceFirst(",\\d{4}-[^,]+Z,\\d+$", ""))
        .toList();
  }
}

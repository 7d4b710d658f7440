package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.servers.LocalPostgres;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** When a consumer's cursor moves, on a table of one row. */
class ConsumerIT {
  private static Launcher firn;

  @BeforeAll
  static void syncAndStopTheSource(@TempDir Path folder) throws Exception {
    firn = new Launcher(folder);
    try (LocalPostgres postgres = LocalPostgres.start()) {
      CliTestDatabase database =
          CliTestDatabase.create(
              postgres, "shop", "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)");
      firn.writePipeline("shop", database.url(), "", "");
      firn.run("sync").exited(0);
    }
  }

  @Test
  void aJobThatFailsGetsItsChangesAgain() throws Exception {
    assertThat(changes("exec", "--exec", "cat > /dev/null; exit 7").refusal(1))
        .contains("exited with 7");
    assertThat(changes("exec", "--exec", "cat").json().path("id").asInt()).isEqualTo(7);
    assertThat(changes("exec").exited(0).out()).isEmpty();
  }

  @Test
  void aPipeIsRefusedAndAckMovesTheCursor() throws Exception {
    String command = "\"$0\" changes public.t --consumer piped --format jsonl ";
    assertThat(shell(command + "| cat").refusal(2))
        .contains("a pipe", "--exec", "firn ack public.t --consumer piped");
    assertThat(shell(command + "> /dev/null").refusal(2)).contains("--no-advance");

    JsonNode snapshot = shell(command + "--no-advance | cat").json().path("__snapshot_id");
    assertThat(snapshot.isTextual()).isTrue();
    firn.run("ack", "public.t", "--consumer", "piped", snapshot.asText()).exited(0);

    assertThat(changes("piped").exited(0).out()).isEmpty();
  }

  @Test
  void theCheckpointsSnapshotIdsAreStrings() throws Exception {
    String row = firn.run("read", "firn_meta.checkpoint_shop", "--format", "jsonl").exited(0).out();

    assertThat(new ObjectMapper().readTree(row).path("snapshot_id").textValue()).matches("\\d+");
  }

  private static Launcher.Result changes(String consumer, String... more) throws Exception {
    return firn.run(
        Stream.concat(
                Stream.of("changes", "public.t", "--format", "jsonl", "--consumer", consumer),
                Stream.of(more))
            .toArray(String[]::new));
  }

  private static Launcher.Result shell(String script) throws Exception {
    String launcher = System.getProperty("firn.launcher");
    return new ExternalProgram(firn.folder(), "bash", "-o", "pipefail", "-c", script, launcher)
        .run();
  }
}

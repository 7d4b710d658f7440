package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The command while it runs: signals, a second instance, and progress. */
class RunIT {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'copied');";

  private static LocalPostgres postgres;

  private Launcher firn;

  @BeforeAll
  static void startPostgres() {
    postgres = LocalPostgres.start();
  }

  @AfterAll
  static void stopPostgres() {
    postgres.close();
  }

  @BeforeEach
  void inAnEmptyFolder(@TempDir Path folder) {
    firn = new Launcher(folder);
  }

  @Test
  void sigtermCommitsWhatWasReadAndExitsWithZero() throws Exception {
    CliTestDatabase database = CliTestDatabase.create(postgres, "signal", TABLE);
    firn.writePipeline("signal", database.url(), "", "commit: {interval: 1h}");
    firn.run("sync").exited(0);

    try (Launcher.Running service = firn.start("run")) {
      service.until(() -> hasSent(database, "0/1"));
      database.execute("INSERT INTO t VALUES (2, 'streamed')");
      String end = database.value("SELECT pg_current_wal_lsn()");
      service.until(() -> hasSent(database, end));
      assertThat(rows()).containsExactly("1,copied");

      assertThat(service.terminate().exited(0).out()).isEmpty();
    }

    assertThat(rows()).containsExactlyInAnyOrder("1,copied", "2,streamed");
  }

  @Test
  void aSyncBesideTheServiceExitsWithOneAndNamesIt() throws Exception {
    CliTestDatabase database = CliTestDatabase.create(postgres, "rivals", TABLE);
    firn.writePipeline("rivals", database.url(), "", "");

    try (Launcher.Running first = firn.start("run")) {
      first.until(() -> database.slots() > 0);

      assertThat(firn.run("sync").refusal(1)).contains("firn pid " + first.process().pid() + " ");
      first.terminate().exited(0);
    }
  }

  @Test
  void aCopyDrawsNoBarAwayFromATerminal() throws Exception {
    CliTestDatabase database = CliTestDatabase.create(postgres, "slow", TABLE);
    firn.writePipeline("slow", database.url(), "", "");

    database.execute("INSERT INTO t SELECT g, md5(g::text) FROM generate_series(2, 200000) g");

    Launcher.Result sync = firn.run("sync").exited(0);

    assertThat(sync.out()).matches("slow is at \\S+: 200,000 rows copied, 0 changes applied.\n");
    assertThat(sync.err()).doesNotContain("\r", "\u001b", "[#", "[-");
  }

  private static boolean hasSent(CliTestDatabase database, String position) throws Exception {
    return database.holds(
        """
        EXISTS (SELECT FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
          WHERE database = current_database() AND state = 'streaming' AND sent_lsn >= '%s')
        """
            .formatted(position));
  }

  private List<String> rows() throws Exception {
    return firn.run("read", "public.t", "--format", "csv").exited(0).out().lines().skip(1).toList();
  }
}

package dev.firn.postgres;

import static dev.firn.postgres.ConnectionFixture.POLL;
import static dev.firn.postgres.ConnectionFixture.await;
import static dev.firn.postgres.ConnectionFixture.streamToEnd;
import static dev.firn.source.support.Timeouts.STALL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.slot.SynchronousStandbyNames;
import dev.firn.servers.LocalPgBouncer;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.ChangeStream;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.support.TransientSettings;
import dev.firn.source.testing.TableCapture;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("server")
class HarmlessReaderTest {
  @AutoClose private static LocalPostgres server;

  @BeforeAll
  static void start() {
    server = LocalPostgres.builder().setting("synchronous_commit", "local").start();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          *                        | firn  | true
          a,FIRN                   | firn  | true
          2 (a, "*")               | firn  | true
          ANY 1("Firn",b)          | firn  | true
          first 1 (a,firn)         | firn  | true
          "a,""(b"                 | a,"(b | true
          ''                       | firn  | false
          firn2, "firn x", "a*"    | firn  | false
          "a,firn"                 | firn  | false
          ANY 1 (a)                | any   | false
          2 (a, b)                 | 2     | false
          """)
  void synchronousStandbyNames(String setting, String name, boolean matches) {
    assertThat(SynchronousStandbyNames.matches(setting, name)).isEqualTo(matches);
  }

  @ParameterizedTest
  @ValueSource(strings = {"debezium", "direct"})
  void firnIsNoSynchronousStandbyEvenIfThatIsSetWhileItStreams(String reader) {
    ConnectionFixture shop = new ConnectionFixture(server);
    try (TableCapture capture = shop.capture(reader, STALL, server.port())) {
      capture.copy();
      try (Source source = capture.connect()) {
        source.lock();
        try (ChangeStream stream = streamToEnd(source)) {
          String position = stream.position().text();
          stream.acknowledge(stream.position());
          // The server never waits for a client without a flushed position.
          String sender =
              "SELECT flush_lsn IS NULL FROM pg_stat_replication WHERE pid = "
                  + shop.slot("active_pid");
          await(
              () ->
                  source.currentPosition() != null
                      && shop.slot("confirmed_flush_lsn").equals(position)
                      && shop.sql(sender).equals("t"));

          shop.sql("ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (other, FIRN)'");
          shop.sql("SELECT pg_reload_conf()");
          await(() -> source.check(List.of()).stream().anyMatch(CheckFinding::isFailure));

          assertIsRefused(() -> stream.acknowledge(stream.position()));
          assertIsRefused(source::logState);
          assertIsRefused(() -> await(() -> stream.advance(POLL) == null));
        }
      }
    } finally {
      shop.sql("ALTER SYSTEM RESET synchronous_standby_names");
      shop.sql("SELECT pg_reload_conf()");
      await(() -> shop.sql("SHOW synchronous_standby_names").isEmpty());
    }
  }

  @Test
  void aFastShutdownWaitsForNeitherReaderWhileTheLakeHoldsThemBack() {
    List<ConnectionFixture> shops =
        List.of(new ConnectionFixture(server), new ConnectionFixture(server));
    try (TableCapture first = shops.get(0).capture("direct", STALL, server.port());
        TableCapture second = shops.get(1).capture("debezium", STALL, server.port())) {
      first.copy();
      second.copy();
      List<String> before = shops.stream().map(shop -> shop.slot("confirmed_flush_lsn")).toList();
      try (Source direct = first.connect();
          Source debezium = second.connect()) {
        List<ChangeStream> streams = List.of(streamToEnd(direct), streamToEnd(debezium));
        // More than a reader fetches ahead, and nobody takes it.
        for (ConnectionFixture shop : shops) {
          shop.sql(
              "INSERT INTO items SELECT g, repeat('x', 1000000) FROM generate_series(2, 150) g");
        }

        boolean stopped = server.stop(Duration.ofSeconds(30));

        server.restart();
        for (ChangeStream stream : streams) {
          assertThatThrownBy(
                  () -> {
                    try (stream) {
                      await(() -> stream.advance(POLL) == null);
                    }
                  })
              .isInstanceOf(FirnException.OutsideFailure.class);
        }
        assertThat(stopped).isTrue();
      }
      assertThat(shops.stream().map(shop -> shop.slot("confirmed_flush_lsn"))).isEqualTo(before);
    }
  }

  @Tag("other-servers")
  @ParameterizedTest
  @ValueSource(
      strings = {
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement"
      })
  void aPoolerThatSharesBackendsIsRefusedWithNothingLeftOnThem(String settings) throws Exception {
    ConnectionFixture shop = new ConnectionFixture(server);
    try (LocalPgBouncer pooler = new LocalPgBouncer(server, settings);
        TableCapture capture = shop.capture("direct", STALL, pooler.port())) {
      assertThatThrownBy(capture::copy)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContaining("transaction mode");

      String url = "jdbc:postgresql://127.0.0.1:" + pooler.port() + "/" + shop.name;
      try (Connection application = DriverManager.getConnection(url, "postgres", "");
          Statement statement = application.createStatement();
          ResultSet left =
              statement.executeQuery(
                  "SELECT current_setting('row_security'), count(*) FROM pg_locks WHERE locktype ="
                      + " 'advisory'")) {
        assertThat(left.next()).isTrue();
        assertThat(List.of(left.getString(1), left.getString(2))).containsExactly("on", "0");
      }
    }
  }

  /** PgBouncer passes replication on from 1.23. */
  @Tag("other-servers")
  @Test
  void aPoolerInSessionModeWorksOrSaysThatItCannotReplicate() {
    ConnectionFixture shop = new ConnectionFixture(server);
    try (LocalPgBouncer pooler = new LocalPgBouncer(server, "pool_mode = session");
        TableCapture capture = shop.capture("debezium", STALL, pooler.port())) {
      List<CheckFinding> failures;
      try (Source source = capture.connect()) {
        source.lock();
        failures = source.check(List.of()).stream().filter(CheckFinding::isFailure).toList();
      }
      if (failures.isEmpty()) {
        assertThat(capture.copy()).hasSize(1);
        shop.sql("INSERT INTO items VALUES (2, 'b')");
        assertThat(capture.stream()).hasSize(1);
      } else {
        assertThat(failures).singleElement().asString().contains("does not pass replication");
      }
    }
  }

  private static void assertIsRefused(ThrowingCallable work) {
    assertThatThrownBy(work)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("synchronous_standby_names")
        .matches(failure -> TransientSettings.isRefusal((FirnException) failure));
  }
}

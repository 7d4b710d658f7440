package dev.firn.postgres;

import static dev.firn.postgres.ConnectionFixture.POLL;
import static dev.firn.postgres.ConnectionFixture.await;
import static dev.firn.postgres.ConnectionFixture.streamToEnd;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalPostgres;
import dev.firn.servers.TcpRelay;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.testing.TableCapture;
import java.sql.Connection;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("server")
@Timeout(value = 240, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class StalledConnectionTest {
  private static final Duration LIMIT = Duration.ofSeconds(3);

  @AutoClose private static LocalPostgres server;

  @BeforeAll
  static void start() {
    // The server would otherwise end a stale walsender by itself.
    server = LocalPostgres.builder().setting("wal_sender_timeout", "0").start();
  }

  @ParameterizedTest
  @ValueSource(strings = {"debezium", "direct"})
  void aFrozenStreamIsGivenUpAndItsLockAndSlotAreTakenBack(String reader) throws Exception {
    ConnectionFixture shop = new ConnectionFixture(server);
    try (TcpRelay relay = new TcpRelay(server.port());
        TableCapture capture = shop.capture(reader, LIMIT, relay.port())) {
      capture.copy();
      try (Source source = capture.connect()) {
        source.lock();
        ChangeStream stream = streamToEnd(source);
        relay.freeze();
        assertIsGivenUp(() -> readForever(stream));
        assertIsGivenUp(source::logState);
      }
      assertThat(shop.slot("active")).isEqualTo("t");
      relay.thaw();
      shop.sql("INSERT INTO items VALUES (2, 'b')");

      assertThat(capture.stream()).singleElement().asString().contains("2, b");
    }
  }

  /** The server answers on other connections, and says that these backends wait for Firn. */
  @Test
  void aStreamOrACopyThatAloneIsFrozenIsGivenUpAndLeavesNoBackend() throws Exception {
    ConnectionFixture streamed = new ConnectionFixture(server);
    ConnectionFixture copied = new ConnectionFixture(server);
    try (TcpRelay streamRelay = new TcpRelay(server.port());
        TcpRelay copyRelay = new TcpRelay(server.port());
        TableCapture stream = streamed.capture("debezium", LIMIT, streamRelay.port());
        TableCapture copy = copied.capture("direct", LIMIT, copyRelay.port())) {
      stream.copy();
      // The status updates are the only messages that begin so.
      streamRelay.freezeAt("d\0\0\0&r");
      copyRelay.freezeAt("COPY (");

      CompletableFuture<?> copying = CompletableFuture.runAsync(() -> assertIsGivenUp(copy::copy));
      try (Source source = stream.connect()) {
        source.lock();
        assertIsGivenUp(() -> readForever(streamToEnd(source)));
      }
      copying.join();

      await(() -> !streamed.hasFirnBackends() && !copied.hasFirnBackends());
    }
  }

  /** The slot waits for a transaction while two streams are idle, for longer than the limit. */
  @Test
  void whatIsAliveIsNotGivenUp() throws Exception {
    Duration limit = LIMIT.multipliedBy(2);
    ConnectionFixture waiting = new ConnectionFixture(server);
    try (TcpRelay relay = new TcpRelay(server.port());
        TableCapture copy = waiting.capture("direct", limit, relay.port());
        TableCapture first = new ConnectionFixture(server).capture("direct", limit, server.port());
        TableCapture second =
            new ConnectionFixture(server).capture("debezium", limit, server.port());
        Connection blocker = server.connect("postgres");
        Statement statement = blocker.createStatement()) {
      first.copy();
      second.copy();
      AtomicInteger probes = new AtomicInteger();
      relay.listen(sent -> probes.addAndGet(sent.contains("SET ROLE NONE") ? 1 : 0));
      try (Source direct = first.connect();
          Source debezium = second.connect();
          ChangeStream directStream = streamToEnd(direct);
          ChangeStream debeziumStream = streamToEnd(debezium)) {
        statement.execute("BEGIN; SELECT txid_current()");
        CompletableFuture<?> copied = CompletableFuture.supplyAsync(copy::copy);

        // A probe is due after a third of the limit.
        await(() -> probes.get() >= 4 || copied.isDone());
        statement.execute("COMMIT");

        assertThat(copied.get()).asString().contains("1, a");
        assertReaches(direct, directStream);
        assertReaches(debezium, debeziumStream);
      }
    }
  }

  /** The stream starts at the log's end, and the server has to read up to there from the slot. */
  @Test
  void aSenderThatDecodesWithNothingToSendCountsAsProgress() {
    ConnectionFixture shop = new ConnectionFixture(server);
    try (TableCapture capture = shop.capture("direct", LIMIT, server.port())) {
      capture.copy();
      shop.sql("INSERT INTO items SELECT generate_series(2, 300000)");
      try (Source source = capture.connect()) {
        SourcePosition end = source.currentPosition();
        await(
            () -> {
              try (ChangeStream stream = source.openStream(end, List.of())) {
                for (int polls = 0; polls < 20 && shop.signsOfProgress.get() == 0; polls++) {
                  stream.advance(POLL);
                }
              }
              return shop.signsOfProgress.get() > 0;
            });
      }
    }
  }

  private static void assertReaches(Source source, ChangeStream stream) {
    SourcePosition end = source.currentPosition();
    stream.stopAt(end);
    await(() -> stream.advance(POLL) == ChangeStream.ReadState.AT_LIMIT);
  }

  private static void readForever(ChangeStream stream) {
    try (stream) {
      while (true) {
        stream.advance(POLL);
      }
    }
  }

  private static void assertIsGivenUp(ThrowingCallable work) {
    assertThatThrownBy(work)
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining("no progress for 3 s");
  }
}

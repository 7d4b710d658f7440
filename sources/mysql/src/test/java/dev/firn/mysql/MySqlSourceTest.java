package dev.firn.mysql;

import static dev.firn.columnar.batch.ChangeBatch.Operation.INSERT;
import static dev.firn.columnar.batch.ChangeBatch.Operation.UPDATE;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.MySqlSettings;
import dev.firn.servers.LocalMySql;
import dev.firn.servers.LocalMySql.Flavor;
import dev.firn.servers.TcpRelay;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsGeneratedColumns;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.support.Timeouts;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.testing.TableCapture;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What the source does on a real server, beyond the contract of all sources. */
@Tag("server")
class MySqlSourceTest {
  private static final Map<Flavor, LocalMySql> SERVERS = new EnumMap<>(Flavor.class);
  private static int databases;

  private final String database = "db" + ++databases;
  private LocalMySql server;
  @AutoClose private Connection session;
  @AutoClose private TableCapture capture;

  @AfterAll
  static void stopServers() {
    SERVERS.values().forEach(LocalMySql::close);
  }

  @ParameterizedTest
  @EnumSource
  void aComputedColumnNamesItsInputs(Flavor flavor) throws SQLException {
    open(flavor);
    execute(
        session,
        """
        CREATE TABLE t (id int PRIMARY KEY, email varchar(9), mail varchar(9), `größe` int, `a``b 'c` int,
          quoted varchar(30) AS (CONCAT('it''s', EMAIL, '"')) VIRTUAL,
          odd int AS (`größe` + `a``b 'c`) STORED,
          filled varchar(9) DEFAULT (LOWER(mail)), constant varchar(9) DEFAULT 'email');
        INSERT INTO t (id) VALUES (1)
        """);
    Map<String, List<Integer>> inputs = new HashMap<>();
    try (Source source = capture.connect()) {
      SourceTable table = source.describeTables(name -> true).get(0);
      for (SourceColumn column : table.columns()) {
        inputs.put(column.name(), ((SupportsGeneratedColumns) table).inputsOf(column));
      }
    }
    inputs.values().removeIf(List::isEmpty);

    assertThat(inputs)
        .isEqualTo(Map.of("quoted", List.of(2), "odd", List.of(4, 5), "filled", List.of(3)));
    assertThat(capture.copy()).as("a copy knows these names too").hasSize(1);
  }

  @ParameterizedTest
  @EnumSource
  void anXaTransactionArrivesWithItsCommitWheneverItWasPrepared(Flavor flavor) throws SQLException {
    open(flavor);
    try (Connection early = server.connect(database);
        Connection undone = server.connect(database)) {
      String prepare =
          "XA START '%1$s'; INSERT INTO t VALUES (%1$s); XA END '%1$s'; XA PREPARE '%1$s';";
      execute(session, "CREATE TABLE t (id int PRIMARY KEY)");
      execute(early, prepare.formatted(1));
      execute(session, "FLUSH BINARY LOGS");
      assertThat(capture.copy()).isEmpty();

      execute(undone, prepare.formatted(2));
      execute(session, prepare.formatted(3) + "XA COMMIT '3'");
      execute(
          session, "XA START '4'; INSERT INTO t VALUES (4); XA END '4'; XA COMMIT '4' ONE PHASE");
      assertThat(capture.stream()).containsExactly(List.of(INSERT, 3), List.of(INSERT, 4));

      execute(early, "XA COMMIT '1'");
      execute(undone, "XA ROLLBACK '2'");
      assertThat(capture.stream()).containsExactly(List.of(INSERT, 1));
    }
  }

  /** The protocol splits what is larger than 16 MB, as this update is with its old row. */
  @Test
  void readsAnEventOfSeveralPackets() throws SQLException {
    open(Flavor.MYSQL);
    execute(session, "CREATE TABLE t (id int PRIMARY KEY, v longblob)");
    execute(session, "INSERT INTO t VALUES (1, REPEAT('a', 17e6)), (2, REPEAT('b', 9e6))");
    ByteBuffer first = US_ASCII.encode("a".repeat(17_000_000));
    String second = "b".repeat(9_000_000);
    assertThat(capture.copy())
        .containsExactly(List.of(INSERT, 1, first), List.of(INSERT, 2, US_ASCII.encode(second)));

    execute(session, "UPDATE t SET v = CONCAT(v, 'c') WHERE id = 2");

    assertThat(capture.stream()).containsExactly(List.of(UPDATE, 2, US_ASCII.encode(second + "c")));
  }

  /** MySQL makes a certificate for itself, which names no host. */
  @Test
  void tlsOptionsHoldForTheBinlogToo() throws SQLException {
    open(Flavor.MYSQL);
    Path authority = Path.of(value("SELECT @@datadir"), "ca.pem");
    Assumptions.assumeTrue(
        Files.isReadable(authority), "The server's certificates are in its container");
    execute(
        session,
        """
        CREATE TABLE t (id int PRIMARY KEY);
        CREATE USER %1$s IDENTIFIED BY 'x' REQUIRE SSL;
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %1$s
        """
            .formatted(database));
    String url = "mysql://%s:x@%s/%1$s?".formatted(database, server.address());

    for (String refused :
        List.of(
            "sslMode=disabled",
            "sslMode=verify-ca",
            "sslMode=verify-full&serverSslCert=" + authority)) {
      try (TableCapture untrusted = capture(url + refused)) {
        assertThatThrownBy(untrusted::connect, refused)
            .isInstanceOf(FirnException.BadSettings.class)
            .hasMessageContaining("TLS");
      }
    }
    try (TableCapture verified = capture(url + "ssl-mode=VERIFY_CA&serverSslCert=" + authority)) {
      verified.copy();
      execute(session, "INSERT INTO t VALUES (1)");
      assertThat(verified.stream()).containsExactly(List.of(INSERT, 1));
    }
  }

  @Test
  void aFilterThatCanKeepATruncateOutOfTheLogIsRefused() throws SQLException {
    try (LocalMySql filtering =
        LocalMySql.builder(Flavor.MARIADB).setting("binlog-ignore-db", "mysql").start()) {
      open(filtering);
      execute(session, "CREATE TABLE t (id int PRIMARY KEY)");
      String before = value("SELECT @@gtid_binlog_pos");
      execute(session, "USE mysql; TRUNCATE %s.t".formatted(database));
      assertThat(value("SELECT @@gtid_binlog_pos")).as("the log's end").isEqualTo(before);

      assertThatThrownBy(capture::copy)
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContainingAll("binlog_ignore_db", "option file", "firn recopy --all");
    }
  }

  /** The second statement's rows fill the buffers, so the server shows it as running too. */
  @ParameterizedTest
  @EnumSource
  @Tag("other-servers")
  void aSlowStatementIsAwaitedUnlessItsAnswerCannotArrive(Flavor flavor) throws Exception {
    open(flavor);
    System.setProperty("firn.stall-millis", Long.toString(Timeouts.STALL.toMillis() / 30));
    try (TcpRelay relay = new TcpRelay(server.port());
        MySqlSession relayed =
            MySqlSession.open(
                MySqlSettings.read(
                    ConfigNode.of(
                        "firn.yaml",
                        "source",
                        JsonTrees.object()
                            .put("url", "mysql://root@127.0.0.1:" + relay.port()))))) {
      assertThat(relayed.queryLong("SELECT SLEEP(5)")).isZero();

      Statement statement = relayed.statement();
      statement.setFetchSize(1);
      ResultSet rows =
          statement.executeQuery(
              "SELECT REPEAT('x', 1e6) FROM information_schema.COLLATIONS LIMIT 200");
      relay.freeze();
      relay.thaw();
      assertThatThrownBy(
              () -> {
                while (rows.next()) {
                  rows.getBytes(1);
                }
              })
          .hasStackTraceContaining("no progress");
    } finally {
      System.clearProperty("firn.stall-millis");
    }
  }

  @ParameterizedTest
  @EnumSource
  @Tag("other-servers")
  void aReplicasWatermarkIsThePrimarysTimeOfWhatItHasApplied(Flavor flavor) throws Exception {
    boolean mariaDb = flavor == Flavor.MARIADB;
    try (LocalMySql primary = LocalMySql.start(flavor);
        LocalMySql replica =
            LocalMySql.builder(flavor)
                .setting("server-id", "2")
                .setting("log-slave-updates", "ON")
                .start();
        Connection application = primary.connect("mysql")) {
      open(replica);
      String table = "CREATE TABLE %s.t (id int PRIMARY KEY)".formatted(database);
      primary.createDatabase(database);
      execute(
          application,
          table
              + (mariaDb
                  ? "; RESET MASTER; SET gtid_seq_no = 1000"
                  : "; RESET BINARY LOGS AND GTIDS"));
      execute(session, table);
      execute(
          session,
          (mariaDb
                  ? "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %s, MASTER_USER ="
                      + " 'root'"
                  : "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s,"
                      + " SOURCE_USER = 'root', SOURCE_SSL = 1")
              .formatted(primary.port()));
      capture.copy();
      try (Source source = capture.connect()) {
        SupportsWatermark watermarks = (SupportsWatermark) source;
        SourcePosition start = source.logState().orElseThrow().end();
        assertThat(watermarks.watermark(Duration.ZERO)).as("while it is stopped").isEmpty();
        Instant before = watermarks.clock();
        execute(application, "INSERT INTO %s.t VALUES (1)".formatted(database));
        Instant after = watermarks.clock();
        // The replica commits it later than the primary has, and then one of its own.
        execute(session, "DO SLEEP(2); START REPLICA");
        while (value("SELECT COUNT(*) FROM t").equals("0")) {
          execute(session, "DO SLEEP(0.05)");
          assertThat(watermarks.clock()).isBefore(after.plusSeconds(60));
        }
        execute(session, "INSERT INTO t VALUES (2)");

        try (ChangeStream stream = source.openStream(start, List.of())) {
          stream.stopAt(source.currentPosition());
          while (stream.advance(Duration.ofMillis(100)) != ChangeStream.ReadState.AT_LIMIT) {
            assertThat(watermarks.clock()).isBefore(after.plusSeconds(60));
          }
          SupportsWatermark.Watermark watermark = watermarks.watermark(Duration.ZERO).orElseThrow();
          assertThat(watermark.time()).isBetween(before.minusMillis(1500), after.minusMillis(500));
          assertThat(watermark.position()).isEqualTo(stream.position());
        }
      }
    }
  }

  /** A session writes the log that a relay of two primaries would send. */
  @Test
  @Tag("other-servers")
  void aReplicaHasNoWatermarkWhileItsLogMixesPrimaries() throws Exception {
    try (LocalMySql replica = LocalMySql.start(Flavor.MARIADB)) {
      open(replica);
      execute(session, "CREATE TABLE t (id int PRIMARY KEY)");
      execute(
          session, "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = " + replica.port());
      capture.copy();
      try (Source source = capture.connect();
          ChangeStream stream =
              source.openStream(source.logState().orElseThrow().end(), List.of())) {
        List<Boolean> known = new ArrayList<>();
        for (int[] commit : new int[][] {{7, 0}, {8, 100}, {7, 10}, {7, 399}, {7, 401}}) {
          execute(
              session,
              "SET server_id = %s, timestamp = %s; INSERT INTO t VALUES (%<s)"
                  .formatted(commit[0], 1_700_000_000 + commit[1]));
          SourcePosition end = source.currentPosition();
          while (!source.isAtOrAfter(stream.position(), end)) {
            stream.advance(Duration.ofMillis(100));
          }
          known.add(((SupportsWatermark) source).watermark(Duration.ZERO).isPresent());
        }
        assertThat(known).containsExactly(true, false, false, false, true);
      }
    }
  }

  /** MySQL's is in the contract suite. */
  @Test
  void aMariaDbPrimaryHasAWatermarkAlsoForAUserWhoMayNotListItsReplication() throws SQLException {
    open(Flavor.MARIADB);
    execute(
        session,
        """
        CREATE TABLE t (id int PRIMARY KEY); CREATE USER %1$s IDENTIFIED BY 'x';
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %1$s
        """
            .formatted(database));
    try (TableCapture limited =
            capture("mysql://%s:x@%s/%1$s".formatted(database, server.address()));
        Source source = limited.connect()) {
      SupportsWatermark watermarks = (SupportsWatermark) source;
      Instant before = Instant.now().truncatedTo(ChronoUnit.MICROS);

      SupportsWatermark.Watermark watermark = watermarks.watermark(Duration.ZERO).orElseThrow();

      assertThat(watermark.time()).isBetween(before, Instant.now());
      assertThat(watermark.position().text()).isEqualTo(value("SELECT @@gtid_binlog_pos"));
    }
  }

  private void open(Flavor flavor) throws SQLException {
    open(SERVERS.computeIfAbsent(flavor, LocalMySql::start));
  }

  private void open(LocalMySql chosen) throws SQLException {
    server = chosen;
    server.createDatabase(database);
    session = server.connect(database);
    capture = capture(server.url(database));
  }

  private TableCapture capture(String url) {
    return new TableCapture(new MySqlSourceFactory(), database, Map.of("url", url));
  }

  private String value(String query) throws SQLException {
    try (Statement statement = session.createStatement();
        ResultSet rows = statement.executeQuery(query)) {
      rows.next();
      return rows.getString(1);
    }
  }

  private static void execute(Connection connection, String script) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(script);
    }
  }
}

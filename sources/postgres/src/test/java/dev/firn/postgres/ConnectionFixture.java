package dev.firn.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.support.Polling;
import dev.firn.source.testing.TableCapture;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/** A new database with one table, for tests of what happens to a source's connections. */
final class ConnectionFixture {
  static final Duration POLL = Duration.ofMillis(20);

  private static final AtomicInteger NEXT = new AtomicInteger();

  final String name = "shop" + NEXT.incrementAndGet();
  final AtomicInteger signsOfProgress = new AtomicInteger();
  private final LocalPostgres server;
  private final SourceMonitor monitor =
      new SourceMonitor() {
        @Override
        public void progressed() {
          signsOfProgress.incrementAndGet();
        }
      };

  ConnectionFixture(LocalPostgres server) {
    this.server = server;
    server.createDatabase(name);
    sql("CREATE TABLE items (id int PRIMARY KEY, body text); INSERT INTO items VALUES (1, 'a')");
  }

  /** The pipeline, through the hosts on these ports. */
  TableCapture capture(String reader, Duration stallLimit, int... ports) {
    StringBuilder hosts = new StringBuilder();
    for (int port : ports) {
      hosts.append(hosts.isEmpty() ? "" : ",").append("127.0.0.1:").append(port);
    }
    String url = "postgresql://postgres@" + hosts + "/" + name;
    return new TableCapture(
        new PostgresSourceFactory(stallLimit), name, Map.of("url", url, "reader", reader), monitor);
  }

  /** Opens a stream without tables, and reads it to the log's end. */
  static ChangeStream streamToEnd(Source source) {
    SourcePosition start = source.logState().orElseThrow().start();
    SourcePosition end = source.currentPosition();
    ChangeStream stream = source.openStream(start, List.of());
    await(
        () -> {
          stream.advance(POLL);
          return source.isAtOrAfter(stream.position(), end);
        });
    return stream;
  }

  static void await(BooleanSupplier condition) {
    assertThat(Polling.until(condition, TableCapture.TIMEOUT, POLL)).as("came true").isTrue();
  }

  /** Runs a script, and returns the first value of its first result, if there is one. */
  String sql(String script) {
    return sql(server, script);
  }

  String sql(LocalPostgres on, String script) {
    try (Connection connection = on.connect(name);
        Statement statement = connection.createStatement()) {
      if (!statement.execute(script)) {
        return "";
      }
      ResultSet rows = statement.getResultSet();
      return rows.next() ? String.valueOf(rows.getString(1)) : "";
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  String slot(String column) {
    return sql("SELECT %s FROM pg_replication_slots WHERE database = '%s'".formatted(column, name));
  }

  boolean hasFirnBackends() {
    return !sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND"
            + " application_name LIKE 'firn%'")
        .isEmpty();
  }
}

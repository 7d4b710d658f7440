package dev.firn.postgres;

import static dev.firn.source.testing.SingleTableReceiver.TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSettings;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.SourceState;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.Polling;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import dev.firn.source.testing.BatchRows;
import dev.firn.source.testing.SingleTableReceiver;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

/** A database of its own, and the calls that the engine makes to a source of several tables. */
final class SourceFixture implements AutoCloseable {
  private static final AtomicInteger COUNT = new AtomicInteger();

  final String name = "db" + COUNT.incrementAndGet();

  /** The reasons of the waits that sources have reported. */
  final List<String> waits = new CopyOnWriteArrayList<>();

  private final LocalPostgres server;
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();
  private final Map<TableName, TableFingerprint> stored = new HashMap<>();
  private final Connection admin;

  SourceFixture(LocalPostgres server, String encoding) {
    this.server = server;
    server.createDatabase(name, encoding);
    admin = session(name);
  }

  static void await(String what, BooleanSupplier condition) {
    assertThat(Polling.until(condition, TIMEOUT, Duration.ofMillis(10))).as(what).isTrue();
  }

  /** Runs statements, and returns the rows of the first, with their values joined by bars. */
  static List<String> sql(Connection connection, String sql) {
    try (Statement statement = connection.createStatement()) {
      List<String> rows = new ArrayList<>();
      ResultSet result = statement.execute(sql) ? statement.getResultSet() : null;
      while (result != null && result.next()) {
        List<String> values = new ArrayList<>();
        for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
          values.add(String.valueOf(result.getString(i)));
        }
        rows.add(String.join("|", values));
      }
      return rows;
    } catch (SQLException e) {
      throw new IllegalStateException(sql, e);
    }
  }

  List<String> sql(String sql) {
    return sql(admin, sql);
  }

  Connection session(String database) {
    try {
      return closeLater(server.connect(database));
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  /** A session with a transaction that has run the statements, and is still open. */
  Connection begin(String sql) {
    Connection session = session(name);
    sql(session, "BEGIN; " + sql);
    return session;
  }

  Source connect() {
    return connect(Map.of());
  }

  /** Takes keys of {@code source} in a pipeline file. */
  Source connect(Map<String, String> keys) {
    Map<String, String> all = new HashMap<>(Map.of("url", server.url(name), "reader", "direct"));
    all.putAll(keys);
    Path unused = Path.of("");
    SourceSettings settings =
        new PostgresSourceFactory()
            .read(
                ConfigNode.of("firn.yaml", "source", new ObjectMapper().valueToTree(all)), unused);
    SourceMonitor monitor =
        new SourceMonitor() {
          @Override
          public Wait waiting(String reason) {
            waits.add(reason);
            return () -> {};
          }
        };
    return closeLater(
        settings.connect(
            new SourceContext(
                name,
                settings,
                List.of(TableRule.plain("*", null, SchemaCompatibility.FULL, "firn.yaml")),
                unused,
                unused,
                Long.MAX_VALUE,
                2,
                () ->
                    new SourceState(Optional.empty(), SourceNote.NONE, stored, Map.of(), Map.of()),
                monitor)));
  }

  /** Publishes the tables, starts the log, and stores their fingerprints as a first copy would. */
  SourcePosition start(Source source) {
    capture(source);
    source.describeTables(all -> true).forEach(one -> stored.put(one.name(), one.fingerprint()));
    try (SourceSnapshot snapshot = source.restartLog()) {
      return snapshot.position();
    }
  }

  static boolean capture(Source source) {
    return ((SupportsTableCapture) source)
        .setCapturedTables(
            source.describeTables(all -> true).stream()
                .filter(table -> table.whyNotCaptured().isEmpty())
                .toList());
  }

  static SourceTable table(Source source, String table) {
    return source.describeTables(name -> name.table().equals(table)).get(0);
  }

  /** A receiver for a table, without the columns that are named. */
  Rows rows(SourceTable table, String... excluded) {
    return closeLater(new Rows(table, List.of(excluded)));
  }

  List<String> copy(SourceSnapshot snapshot, SourceTable table, String... excluded) {
    return rows(table, excluded).copy(snapshot, () -> {});
  }

  /** Gives the receivers the log from a position to its end. */
  static void stream(Source source, SourcePosition from, Rows... tables) {
    SourcePosition end = source.currentPosition();
    List<TableSubscription> subscriptions =
        List.of(tables).stream().map(table -> table.subscription(from)).toList();
    try (ChangeStream stream = source.openStream(from, subscriptions)) {
      advanceTo(stream, end);
    }
  }

  static void advanceTo(ChangeStream stream, SourcePosition position) {
    stream.stopAt(position);
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    while (stream.advance(Duration.ofMillis(100)) != ChangeStream.ReadState.AT_LIMIT) {
      assertThat(System.nanoTime() - deadline).as("time left to reach %s", position).isNegative();
    }
    stream.flush();
  }

  @Override
  public void close() throws Exception {
    while (!resources.isEmpty()) {
      resources.pop().close();
    }
  }

  private <T extends AutoCloseable> T closeLater(T resource) {
    resources.push(resource);
    return resource;
  }

  /** The rows that a table was given, with their values joined by bars. */
  static final class Rows extends SingleTableReceiver {
    final List<String> seen = new ArrayList<>();

    private Rows(SourceTable table, List<String> excluded) {
      List<Projection.Output> outputs = new ArrayList<>();
      for (SourceColumn column : table.columns()) {
        if (!excluded.contains(column.name())) {
          outputs.add(new Projection.Output(column, column.type(), null, outputs.size()));
        }
      }
      projection = new Projection(table, outputs);
    }

    List<String> copy(SourceSnapshot snapshot, Runnable afterBatch) {
      return copy(snapshot, RowCondition.ALL_ROWS, afterBatch);
    }

    List<String> copy(SourceSnapshot snapshot, RowCondition range, Runnable afterBatch) {
      snapshot.read(
          projection,
          range,
          this::newBatch,
          batch -> {
            add(batch);
            batch.clear();
            afterBatch.run();
            return batch;
          });
      return seen;
    }

    TableSubscription subscription(SourcePosition from) {
      return new TableSubscription(
          projection, from, projection.table().fingerprint(), Optional.empty(), this);
    }

    @Override
    public void accept(ChangeBatch batch) {
      try (batch) {
        add(batch);
      }
    }

    private void add(ChangeBatch batch) {
      for (List<Object> row : BatchRows.of(batch)) {
        seen.add(
            row.subList(1, row.size() - 1).stream()
                .map(String::valueOf)
                .collect(Collectors.joining("|")));
      }
    }
  }
}

package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableUtil;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Trino reads while Firn writes, and never sees half of a transfer. */
class ConcurrentReadersTest {
  private static final int ACCOUNTS = 2000;
  private static final int READERS = 4;
  private static final int TELLERS = 2;
  private static final int COMMITS = 50;
  private static final int STATES_TO_SEE = 20;

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @AutoClose("shutdownNow")
  private final ExecutorService threads = Executors.newCachedThreadPool();

  private final Set<Object> statesSeen = ConcurrentHashMap.newKeySet();
  private volatile boolean done;

  @ParameterizedTest(name = "format version {0} through {1}")
  @CsvSource({"3, rest", "3, jdbc", "2, jdbc"})
  void totalNeverChangesDuringTransfers(int formatVersion, String way) throws Exception {
    pipeline
        .lakeKeys("format-version: " + formatVersion)
        .settings(
            "commit: {interval: 50ms}\nhttp: {token: secret, port: "
                + HttpServiceRun.freePort()
                + "}");
    pipeline.step(
        """
        CREATE TABLE accounts (id int PRIMARY KEY, balance numeric(12,2) NOT NULL, moves int NOT NULL);
        INSERT INTO accounts SELECT g, 100, 0 FROM generate_series(1, %s) g;
        """
            .formatted(ACCOUNTS));

    List<Future<?>> clients = new ArrayList<>();
    try (HttpServiceRun service = new HttpServiceRun(pipeline)) {
      String catalog = way.equals("rest") ? addRestCatalog(service) : pipeline.name();
      for (int teller = 0; teller < TELLERS; teller++) {
        Random random = new Random(teller);
        clients.add(threads.submit(() -> transfer(random)));
      }
      for (int reader = 0; reader < READERS; reader++) {
        clients.add(threads.submit(() -> audit(catalog)));
      }
      service.await(
          "readers have seen enough commits",
          () ->
              clients.stream().anyMatch(Future::isDone)
                  || (statesSeen.size() >= STATES_TO_SEE && commits().size() >= COMMITS));
      done = true;
      for (Future<?> client : clients) {
        client.get();
      }
    } finally {
      done = true;
    }

    pipeline.sync();
    pipeline.assertEqual();
    assertThat(TableUtil.formatVersion(pipeline.lake().table("accounts"))).isEqualTo(formatVersion);
    assertThat(commits())
        .hasSizeGreaterThanOrEqualTo(COMMITS)
        .allSatisfy(
            snapshot ->
                assertThat(snapshot.summary()).containsEntry("total-equality-deletes", "0"));
    assertThat(pipeline.lake().copies("accounts")).isOne();
  }

  private String addRestCatalog(HttpServiceRun service) {
    String name = pipeline.name() + "_rest";
    SharedServers.trino()
        .addCatalog(
            name,
            Map.of(
                "connector.name",
                "iceberg",
                "iceberg.catalog.type",
                "rest",
                "iceberg.rest-catalog.uri",
                service.url() + "/iceberg",
                "iceberg.rest-catalog.security",
                "OAUTH2",
                "iceberg.rest-catalog.oauth2.token",
                "secret",
                "fs.local.enabled",
                "true",
                "local.location",
                "/"));
    return name;
  }

  private List<Snapshot> commits() {
    return pipeline.lake().snapshots("accounts", "changes");
  }

  /** The lower account comes first, so that tellers never deadlock. */
  private Void transfer(Random random) throws SQLException {
    try (Connection teller = pipeline.source().connect()) {
      while (!done) {
        PostgresTestDatabase.execute(
            teller,
            """
            BEGIN;
            UPDATE accounts SET balance = balance - (%1$s) / 100.0, moves = moves + 1 WHERE id = %2$s;
            SELECT pg_sleep(0.005);
            UPDATE accounts SET balance = balance + (%1$s) / 100.0, moves = moves + 1 WHERE id = %3$s;
            COMMIT;
            """
                .formatted(
                    random.nextInt(-9999, 9999),
                    1 + random.nextInt(ACCOUNTS / 2),
                    ACCOUNTS - random.nextInt(ACCOUNTS / 2)));
      }
    }
    return null;
  }

  private Void audit(String catalog) throws SQLException {
    try (Connection reader = pipeline.lake().connect()) {
      reader.setCatalog(catalog);
      long lastMoves = 0;
      do {
        List<Object> row =
            JdbcRows.read(
                    reader,
                    "SELECT sum(balance), count(*), count(DISTINCT id), sum(moves) FROM accounts")
                .get(0);
        assertThat(row.get(0)).hasToString(ACCOUNTS * 100 + ".00");
        assertThat(row.subList(1, 3)).containsOnly((long) ACCOUNTS);
        long moves = (Long) row.get(3);
        assertThat(moves).isEven().isGreaterThanOrEqualTo(lastMoves);
        lastMoves = moves;
        statesSeen.add(moves);
      } while (!done);
    }
    return null;
  }
}

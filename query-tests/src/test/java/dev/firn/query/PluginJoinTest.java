package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Money moves between two tables, in a catalog that commits them one by one. */
class PluginJoinTest {
  private static final int JOINS = Integer.getInteger("firn.plugin.joins", 40);
  private static final int STATES_TO_SEE = 10;
  private static final Duration LATE = Duration.ofMillis(100);
  private static final String JOIN =
      """
      SELECT sum(c.balance + s.balance), sum(s.balance)
      FROM %1$s.public.checking c JOIN %1$s.public.savings s USING (id)\
      """;

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void joinsBalanceOnlyThroughThePlugin() throws SQLException {
    pipeline.settings("commit: {interval: 200ms}");
    pipeline.sql(
        """
        CREATE TABLE checking (id int PRIMARY KEY, balance bigint NOT NULL);
        CREATE TABLE savings (id int PRIMARY KEY, balance bigint NOT NULL);
        INSERT INTO checking SELECT g, 0 FROM generate_series(0, 99) g;
        INSERT INTO savings SELECT g, 0 FROM generate_series(0, 99) g;
        """);
    pipeline.sync();
    String iceberg = pipeline.lake().catalog();
    String plugin = pipeline.lake().pluginCatalog(pipeline.name(), Map.of());
    // This catalog has no transactions, and one table's commits are late. The first is so late that
    // a join is sure to fall in the gap.
    CompletableFuture<Void> gapSeen = new CompletableFuture<>();
    FaultyLake oneByOne =
        new FaultyLake(pipeline)
            .onCommit(
                (table, commit) -> {
                  if (table.equals("savings")) {
                    gapSeen.join();
                    LockSupport.parkNanos(LATE.toNanos());
                  }
                  commit.run();
                });
    String transfer =
        """
        BEGIN;
        UPDATE checking SET balance = balance - 7 WHERE id = txid_current() % 100;
        UPDATE savings SET balance = balance + 7 WHERE id = txid_current() * 31 % 100;
        COMMIT\
        """;

    try (BackgroundRun service = new BackgroundRun(oneByOne.engine());
        BackgroundLoad transfers = new BackgroundLoad(pipeline, transfer);
        Connection trino = pipeline.lake().connect()) {
      try {
        service.await(
            "a join without the plugin does not balance",
            () -> !JdbcRows.read(trino, JOIN.formatted(iceberg)).get(0).get(0).equals(0L));
      } finally {
        gapSeen.complete(null);
      }

      Set<Object> states = new HashSet<>();
      long lastSaved = 0;
      for (int joins = 0; joins < JOINS || states.size() < STATES_TO_SEE; joins++) {
        List<Object> sums = joinThrough(plugin, trino, service);
        assertThat(sums.get(0)).as("join %s", joins).isEqualTo(0L);
        assertThat((Long) sums.get(1)).isGreaterThanOrEqualTo(lastSaved);
        lastSaved = (Long) sums.get(1);
        states.add(lastSaved);
      }
    }
  }

  /** On a machine so loaded that a commit takes 10 s, its table leaves the stream for a while. */
  private static List<Object> joinThrough(String plugin, Connection trino, BackgroundRun service) {
    try {
      return JdbcRows.read(trino, JOIN.formatted(plugin)).get(0);
    } catch (IllegalStateException e) {
      assertThat(e).hasMessageContaining("is copying");
      String stale = "SELECT 1 FROM " + plugin + ".system.tables WHERE status <> 'live'";
      service.await("both tables are live", () -> JdbcRows.read(trino, stale).isEmpty());
      return joinThrough(plugin, trino, service);
    }
  }
}

package dev.firn.mysql;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.log.MySqlChangeStream;
import dev.firn.mysql.internal.position.MySqlPosition;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.ability.SupportsWatermark.Watermark;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Finds a position that has every transaction up to a time.
 *
 * <p>A primary's clock is read before the end of its binlog. A replica cannot tell how far behind
 * it is: {@code Seconds_Behind_Source} is 0 also while nothing arrives. So there the time is the
 * primary's, of the last replicated transaction that the stream has read.
 */
final class MySqlWatermarks {
  /** The primary's commit times are not quite in the order of its log. */
  private static final Duration COMMIT_MARGIN = Duration.ofMillis(500);

  private static final String VARIABLES =
      """
      SHOW GLOBAL VARIABLES WHERE Variable_name IN ('gtid_slave_pos', 'super_read_only',
        'group_replication_group_name', 'replica_parallel_workers', 'slave_parallel_workers',
        'replica_preserve_commit_order', 'slave_preserve_commit_order')
      """;

  private final MySqlServer server;
  private boolean mayListPrimaries = true;

  MySqlWatermarks(MySqlServer server) {
    this.server = server;
  }

  Instant clock() {
    long micros =
        server
            .session()
            .queryLong("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))");
    return Instant.EPOCH.plus(micros, ChronoUnit.MICROS);
  }

  /**
   * @param epoch that of the pipeline's positions
   * @param stream the last one that was opened in that epoch
   */
  Optional<Watermark> take(
      Duration wait, int epoch, boolean gtids, @Nullable MySqlChangeStream stream) {
    Instant now = clock();
    Map<String, String> variables = server.session().show(VARIABLES);
    int primaries = countPrimaries(variables);
    if (primaries == 0) {
      // The logged offset has the transactions that are still committing. A sync ends at the
      // committed offset, and so gets there only once they are done.
      if (gtids && !server.isMariaDb() && !wait.isZero()) {
        server.awaitCommits(wait);
      }
      MySqlPosition end = new MySqlPosition(epoch, server.loggedOffset(gtids));
      return Optional.of(new Watermark(now, end.toSourcePosition()));
    }
    if (stream == null || primaries > 1 || !commitsInOrder(variables)) {
      return Optional.empty();
    }
    return stream
        .lastReplicatedTime()
        .map(time -> Collections.min(List.of(time.minus(COMMIT_MARGIN), now)))
        .map(time -> new Watermark(time, stream.position()));
  }

  /** A replica that is stopped counts too, as it is the one that is furthest behind. */
  private int countPrimaries(Map<String, String> variables) {
    if (!server.isMariaDb()) {
      boolean groupSecondary =
          !variables.getOrDefault("group_replication_group_name", "").isEmpty()
              && "ON".equals(variables.get("super_read_only"));
      boolean oldWords = server.variable("log_replica_updates").isEmpty();
      return countRows(oldWords ? "SHOW SLAVE STATUS" : "SHOW REPLICA STATUS")
          + (groupSecondary ? 1 : 0);
    }
    if (mayListPrimaries) {
      try {
        return countRows("SHOW ALL SLAVES STATUS");
      } catch (FirnException.BadSettings lacksSlaveMonitor) {
        mayListPrimaries = false;
      }
    }
    int running =
        Integer.parseInt(
            server
                .session()
                .show("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
                .getOrDefault("slaves_running", "0"));
    return Math.max(running, variables.getOrDefault("gtid_slave_pos", "").isEmpty() ? 0 : 1);
  }

  private boolean commitsInOrder(Map<String, String> variables) {
    if (Integer.parseInt(replicaVariable(variables, "parallel_workers", "0")) <= 1) {
      return true;
    }
    // MariaDB keeps the order within each domain, and lists one position for each.
    return server.isMariaDb()
        ? !variables.getOrDefault("gtid_slave_pos", "").contains(",")
        : replicaVariable(variables, "preserve_commit_order", "ON").equals("ON");
  }

  private static String replicaVariable(Map<String, String> variables, String name, String usual) {
    return variables.getOrDefault(
        "replica_" + name, variables.getOrDefault("slave_" + name, usual));
  }

  private int countRows(String sql) {
    return server.session().query(sql, row -> true).size();
  }
}

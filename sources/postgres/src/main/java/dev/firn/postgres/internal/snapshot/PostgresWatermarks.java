package dev.firn.postgres.internal.snapshot;

import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsWatermark.Watermark;
import dev.firn.source.support.Polling;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/**
 * Finds a position that has every transaction up to a time.
 *
 * <p>A backend takes its commit time, and in the next step a place in the log. So times are not in
 * the log's order, and a transaction may have its time but no place yet. No view shows that moment.
 * While any transaction may be in it, the watermark stays {@link #COMMIT_MARGIN} behind the clock.
 */
public final class PostgresWatermarks {
  private static final Duration COMMIT_MARGIN = Duration.ofMillis(500);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(10);

  /** Every role sees the ids, but the state only of its own sessions. */
  private static final String MAY_BE_COMMITTING =
      """
      SELECT backend_xid::text FROM pg_stat_activity WHERE datname = current_database()
        AND backend_xid IS NOT NULL AND state IS DISTINCT FROM 'idle in transaction'
      UNION ALL SELECT transaction::text FROM pg_prepared_xacts WHERE database = current_database()
      """;

  private static final String END_IF_FLUSHED =
      """
      SELECT inserted FROM pg_current_wal_insert_lsn() inserted
      WHERE inserted <= pg_current_wal_flush_lsn()
      """;

  private final PostgresSession session;
  private final Supplier<SourcePosition> flushedEnd;

  /**
   * @param flushedEnd flushes the log, and returns its end; on a standby, what has been replayed
   */
  public PostgresWatermarks(PostgresSession session, Supplier<SourcePosition> flushedEnd) {
    this.session = session;
    this.flushedEnd = flushedEnd;
  }

  public Instant clock() {
    return queryTime("clock_timestamp()").orElseThrow();
  }

  public Optional<Watermark> take(Duration wait) {
    return session.isStandby() ? onStandby() : Optional.of(onPrimary(wait));
  }

  private Watermark onPrimary(Duration wait) {
    Instant time = clock();
    long began = System.nanoTime();
    Set<String> open = new HashSet<>(mayBeCommitting());
    Duration limit = Collections.min(List.of(wait, COMMIT_MARGIN));
    if (!open.isEmpty() && !Polling.until(() -> haveEnded(open), limit, POLL_INTERVAL)) {
      Duration lacking = COMMIT_MARGIN.minusNanos(System.nanoTime() - began);
      time = lacking.isNegative() ? time : time.minus(lacking);
    }
    // An asynchronous commit is visible before it is flushed, and only then can it be streamed.
    // Flushing writes to the log, which an idle server is spared.
    return new Watermark(
        time,
        session
            .queryFirst(END_IF_FLUSHED, row -> new SourcePosition(row.getString(1)))
            .orElseGet(flushedEnd));
  }

  /**
   * A standby cannot tell an idle primary from one that it has lost, or from a relaying standby
   * that is behind. So only a commit that it has replayed shows how far it has come.
   */
  private Optional<Watermark> onStandby() {
    return queryTime("pg_last_xact_replay_timestamp()")
        .map(replayed -> Collections.min(List.of(replayed.minus(COMMIT_MARGIN), clock())))
        .map(time -> new Watermark(time, flushedEnd.get()));
  }

  private boolean haveEnded(Set<String> open) {
    open.retainAll(mayBeCommitting());
    return open.isEmpty();
  }

  private List<String> mayBeCommitting() {
    return session.query(MAY_BE_COMMITTING, row -> row.getString(1));
  }

  private Optional<Instant> queryTime(String function) {
    return session.queryFirst(
        "SELECT (extract(epoch FROM t) * 1000000)::bigint FROM %s t WHERE t IS NOT NULL"
            .formatted(function),
        row -> Instant.EPOCH.plus(row.getLong(1), ChronoUnit.MICROS));
  }
}

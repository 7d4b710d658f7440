package dev.firn.postgres.internal.snapshot;

import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.log.DecodingRestartPoints;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.snapshot.OpenTransactions.Writer;
import dev.firn.postgres.internal.snapshot.SlotCommits.Commit;
import dev.firn.source.support.Polling;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.LongSupplier;

/**
 * Takes a plain snapshot, which waits for nobody, and proves at which position it cuts the log.
 *
 * <p>There may be no such position. A transaction becomes visible some time after its commit record
 * is written, and not always in the log's order. Each method then takes another snapshot, or
 * returns nothing. A position is never before the log's end at the time of the call, since the lake
 * may have come that far.
 */
final class LogCutFinder {
  private static final Duration WRITERS_WAIT = Duration.ofMillis(300);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(20);
  private static final Duration RETRY_TIME = Duration.ofSeconds(1);
  private static final int MIN_ATTEMPTS = 3;

  /** A record starts this far after the end of the one before, at most: a page's long header. */
  private static final int MAX_GAP_BYTES = 40;

  private static final String BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

  /** Sent as one, so that little is replayed between the two readings. */
  private static final String BEGIN_ON_STANDBY =
      """
      BEGIN; SELECT set_config('firn.before', pg_last_wal_replay_lsn()::text, false); COMMIT;
      %s; SELECT set_config('firn.after', pg_last_wal_replay_lsn()::text, false)
      """
          .formatted(BEGIN);

  /**
   * The position of the snapshot that the exporting session now has.
   *
   * @param writers the transactions from before the horizon that it may lack
   */
  record Cut(long position, long horizon, List<Writer> writers) {}

  private final PostgresSession session;
  private final PostgresSession exporter;
  private final OpenTransactions transactions;
  private final LongSupplier flushedEnd;

  /**
   * @param flushedEnd flushes the log, and returns its end
   */
  LogCutFinder(PostgresSession session, PostgresSession exporter, LongSupplier flushedEnd) {
    this.session = session;
    this.exporter = exporter;
    this.transactions = new OpenTransactions(session);
    this.flushedEnd = flushedEnd;
  }

  /** Where the pipeline has no log, there is none to cut, and any position will do. */
  Cut withoutLog() {
    begin();
    return new Cut(flushedEnd.getAsLong(), transactions.nextId(), List.of());
  }

  /**
   * The proof that reads no log. What the snapshot sees has committed before the log's end after
   * it. Conversely, a transaction that has committed before that end either is still a writer that
   * is not idle, or has ended. And if the server's snapshot is still the same, it ended before.
   */
  Optional<Cut> whileQuiet() {
    if (session.isStandby()) {
      return Optional.empty();
    }
    XidSnapshot snapshot = begin();
    long end = Lsn.parse(session.queryValue("SELECT pg_current_wal_insert_lsn()"));
    long horizon = transactions.nextId();
    List<Writer> writers = transactions.writersBefore(horizon);
    if (writers.stream().allMatch(Writer::idle)
        && snapshot.equals(XidSnapshot.parse(session.queryValue(XidSnapshot.CURRENT_SQL)))) {
      // The log's end was only written, and a stream gets no further than what is flushed.
      return Optional.of(new Cut(Math.min(end, flushedEnd.getAsLong()), horizon, writers));
    }
    exporter.execute("ROLLBACK");
    return Optional.empty();
  }

  /**
   * The proof from the order of the commits. The log shows those after the slot's position, and
   * {@link OpenWriterGuard} answers for earlier ones.
   */
  Optional<Cut> byDecoding(SlotCommits log) {
    long horizon = transactions.nextId();
    Polling.until(() -> transactions.writersBefore(horizon).isEmpty(), WRITERS_WAIT, POLL_INTERVAL);
    List<Writer> writers = transactions.writersBefore(horizon);
    long floor = flushedEnd.getAsLong();
    if (DecodingRestartPoints.areNeeded(session)) {
      log.readTo(floor, floor, XidSnapshot.parse(session.queryValue(XidSnapshot.CURRENT_SQL)));
    }
    boolean standby = session.isStandby();
    long deadline = System.nanoTime() + RETRY_TIME.toNanos();
    for (int attempt = 0; attempt < MIN_ATTEMPTS || System.nanoTime() - deadline < 0; attempt++) {
      OptionalLong position = standby ? tryOnStandby(log, floor) : tryOnPrimary(log, floor);
      if (position.isPresent()) {
        return Optional.of(new Cut(position.getAsLong(), horizon, writers));
      }
      exporter.execute("ROLLBACK");
    }
    return Optional.empty();
  }

  private OptionalLong tryOnPrimary(SlotCommits log, long floor) {
    XidSnapshot snapshot = begin();
    return SlotCommits.findCut(
        log.readTo(flushedEnd.getAsLong(), floor, snapshot), snapshot, floor);
  }

  /**
   * A standby makes commits visible in the log's order, so only those are in doubt that it replayed
   * while the snapshot was taken. Its position moves after a record has taken effect, so that
   * includes the record that starts at the later reading.
   */
  private OptionalLong tryOnStandby(SlotCommits log, long floor) {
    exporter.execute(BEGIN_ON_STANDBY);
    long before = Lsn.parse(exporter.queryValue("SHOW firn.before"));
    long after = Lsn.parse(exporter.queryValue("SHOW firn.after"));
    String noRecordUnderWay =
        """
        SELECT WHERE pg_last_wal_replay_lsn() > '%1$s' OR pg_last_wal_receive_lsn() = '%1$s'
          OR pg_get_wal_replay_pause_state() = 'paused'
        """
            .formatted(Lsn.format(after));
    if (!Polling.until(() -> session.hasRows(noRecordUnderWay), WRITERS_WAIT, POLL_INTERVAL)) {
      return OptionalLong.empty();
    }
    XidSnapshot snapshot = XidSnapshot.parse(exporter.queryValue(XidSnapshot.CURRENT_SQL));
    for (Commit commit : log.readTo(flushedEnd.getAsLong(), floor, snapshot)) {
      if (commit.end() > before && commit.start() <= after + MAX_GAP_BYTES) {
        return OptionalLong.empty();
      }
    }
    return OptionalLong.of(before);
  }

  private XidSnapshot begin() {
    exporter.execute(BEGIN);
    return XidSnapshot.parse(exporter.queryValue(XidSnapshot.CURRENT_SQL));
  }
}

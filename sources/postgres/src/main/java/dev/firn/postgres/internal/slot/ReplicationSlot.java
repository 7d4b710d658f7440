package dev.firn.postgres.internal.slot;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;
import static dev.firn.postgres.internal.connection.PostgresSql.literal;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.support.Polling;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The pipeline's replication slot, which makes PostgreSQL keep the log from a position on. */
public final class ReplicationSlot {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicationSlot.class);

  private static final int FIRST_VERSION_WITH_FAILOVER = 17;

  /** The end of the log, on a primary and on a standby. */
  private static final String LOG_END =
      "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn()"
          + " END";

  /** The pause between two queries while waiting for the server. */
  public static final Duration POLL_INTERVAL = Duration.ofMillis(10);

  private static final Duration RELEASE_TIMEOUT = Duration.ofSeconds(10);

  enum SenderActivity {
    DECODING,
    AWAITING_STANDBY,
    OTHER
  }

  private final PostgresSession session;
  private final String name;

  public ReplicationSlot(PostgresSession session, String name) {
    this.session = session;
    this.name = name;
  }

  public Optional<Source.LogState> state() {
    return session.queryFirst(
        """
        SELECT coalesce(confirmed_flush_lsn, '0/0'), %s, database = current_database() AND plugin = 'pgoutput',
          wal_status = 'lost' OR to_jsonb(s) ->> 'conflicting' = 'true' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
          pg_is_in_recovery() AND to_jsonb(s) ->> 'synced' = 'true'
        FROM pg_replication_slots s WHERE slot_name = %s
        """
            .formatted(LOG_END, literal(name)),
        row -> {
          if (!row.getBoolean(3)) {
            throw new FirnException.BadSettings(
                "The server already has a replication slot %s that serves something else. Give this pipeline another name."
                    .formatted(name));
          }
          if (row.getBoolean(5)) {
            throw new FirnException.OutsideFailure(
                "%s is a standby, whose copy of the slot %s cannot be read until it is promoted. Nothing is lost. List the primary in source.url too."
                    .formatted(session.server(), name));
          }
          return new Source.LogState(
              new SourcePosition(row.getString(1)),
              new SourcePosition(row.getString(2)),
              Math.max(0, Lsn.parse(row.getString(2)) - Lsn.parse(row.getString(1))),
              row.getBoolean(4)
                  ? Optional.of("PostgreSQL has invalidated the slot " + name)
                  : Optional.empty());
        });
  }

  /** What {@code max_slot_wal_keep_size} leaves, if that is set. */
  public OptionalLong spareBytes() {
    return session
        .query(
            "SELECT safe_wal_size FROM pg_replication_slots WHERE slot_name = %s AND safe_wal_size IS NOT NULL"
                .formatted(literal(name)),
            row -> row.getLong(1))
        .stream()
        .mapToLong(Long::longValue)
        .findAny();
  }

  /** The server keeps its log from somewhat before the slot's confirmed position. */
  public OptionalLong retainedBytes() {
    return session
        .query(
            "SELECT greatest(0, (%s) - restart_lsn) FROM pg_replication_slots WHERE restart_lsn IS NOT NULL AND slot_name = %s"
                .formatted(LOG_END, literal(name)),
            row -> row.getLong(1))
        .stream()
        .mapToLong(Long::longValue)
        .findAny();
  }

  public void drop() {
    if (state().isPresent()) {
      awaitInactive();
      session.execute("SELECT pg_drop_replication_slot(%s)".formatted(literal(name)));
    }
  }

  public boolean hasConfirmed(long lsn) {
    return state().filter(state -> Lsn.parse(state.start()) >= lsn).isPresent();
  }

  /** Goes no further than the standbys have come, as the server would wait for them. */
  public void advance(long lsn) {
    if (hasConfirmed(lsn)) {
      return;
    }
    long reachable =
        awaitedStandbys().stream().mapToLong(AwaitedStandby::received).reduce(lsn, Math::min);
    if (reachable == lsn || !hasConfirmed(reachable)) {
      awaitInactive();
      session.execute(
          "SELECT pg_replication_slot_advance(%s, '%s')"
              .formatted(literal(name), Lsn.format(reachable)));
    }
  }

  /** Whether the server can have slots that its standbys keep a copy of. */
  public boolean supportsFailover() {
    return session.majorVersion() >= FIRST_VERSION_WITH_FAILOVER && !session.isStandby();
  }

  /**
   * Makes this a failover slot, if it is none and the server allows it. Nobody may be reading it.
   */
  public void enableFailover() {
    if (!supportsFailover() || !hasProperty("NOT failover")) {
      return;
    }
    try (PostgresSession replication = session.server().openForReplication()) {
      replication.execute("ALTER_REPLICATION_SLOT %s (FAILOVER true)".formatted(identifier(name)));
    } catch (FirnException e) {
      session.server().requireAlive();
      LOG.warn("The slot {} would not survive a failover. {}", name, e.getMessage());
    }
  }

  /** The standbys that must have a change before this slot delivers it. */
  List<AwaitedStandby> awaitedStandbys() {
    return supportsFailover() && hasProperty("failover") ? AwaitedStandby.read(session) : List.of();
  }

  /** What the process that streams this slot is doing just now. */
  SenderActivity senderActivity() {
    String sql =
        """
        SELECT CASE WHEN wait_event = 'WaitForStandbyConfirmation' THEN 'AWAITING_STANDBY'
          WHEN coalesce(wait_event_type, 'IO') = 'IO' THEN 'DECODING' ELSE 'OTHER' END
        FROM pg_stat_activity JOIN pg_replication_slots ON active_pid = pid WHERE slot_name = %s
        """
            .formatted(literal(name));
    return session.inTransaction(
        "BEGIN; SET LOCAL ROLE NONE",
        () ->
            session
                .queryFirst(sql, row -> SenderActivity.valueOf(row.getString(1)))
                .orElse(SenderActivity.OTHER));
  }

  private boolean hasProperty(String condition) {
    return session.hasRows(
        "SELECT FROM pg_replication_slots WHERE slot_name = %s AND %s"
            .formatted(literal(name), condition));
  }

  /** The server takes a moment to notice that the slot's last reader has gone. */
  public void awaitInactive() {
    String reader =
        "SELECT active_pid FROM pg_replication_slots WHERE active AND slot_name = " + literal(name);
    if (!Polling.until(() -> !session.hasRows(reader), RELEASE_TIMEOUT, POLL_INTERVAL)) {
      throw new FirnException.OutsideFailure(
          "Something else is reading the replication slot %s. Stop it, or wait for wal_sender_timeout to end it."
              .formatted(name));
    }
  }
}

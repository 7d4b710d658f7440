package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.postgres.debezium.DebeziumReader;
import dev.firn.engine.internal.postgres.slot.SlotReader;
import dev.firn.engine.internal.settings.SourceContext;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Locks;
import dev.firn.engine.internal.source.LogCopy;
import dev.firn.engine.internal.source.Polling;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsLogCopy;
import dev.firn.engine.internal.source.SupportsLogRetention;
import dev.firn.engine.internal.source.SupportsRestoreDetection;
import dev.firn.engine.internal.source.SupportsTableCapture;
import dev.firn.engine.internal.source.TableName;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;

/** PostgreSQL 14 or later, through a publication and a slot that is named after the pipeline. */
final class PostgresSource
    implements Source,
        SupportsTableCapture,
        SupportsLogRetention,
        SupportsLogCopy,
        SupportsRestoreDetection {
  private static final Duration LOCK_PATIENCE = Duration.ofSeconds(3);

  private final PostgresSettings settings;
  private final SourceContext pipeline;
  private final String name;
  private final Session session;
  private final PgCatalog catalog;
  private final Publication publication;
  private final Slot slot;

  PostgresSource(PostgresSettings settings, SourceContext pipeline, Session session) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.name = "firn_" + pipeline.name();
    this.session = session;
    this.publication = new Publication(session, name, settings.publication());
    this.catalog =
        new PgCatalog(
            session,
            publication,
            table ->
                pipeline
                    .ruleFor(table)
                    .filter(rule -> !rule.shared() && !rule.form().append())
                    .isPresent());
    this.slot = new Slot(session, name);
  }

  /** An advisory lock needs no table, and ends with its connection however the holder ends. */
  @Override
  public void lock() {
    long key = UUID.nameUUIDFromBytes(name.getBytes(UTF_8)).getMostSignificantBits() >>> 1;
    String self = "firn pid " + ProcessHandle.current().pid() + " on " + hostName();
    // Keep-alives free the lock within a minute of its holder's machine vanishing.
    session.execute(
        "SET application_name = %s; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
            .formatted(Sql.literal(self)));
    if (!Polling.until(
        () -> session.value("SELECT pg_try_advisory_lock(" + key + ")").equals("t"),
        LOCK_PATIENCE,
        Slot.PAUSE)) {
      List<String> holders =
          session.query(
              """
              SELECT format('%%s, which is PostgreSQL backend %%s', a.application_name, l.pid)
              FROM pg_locks l JOIN pg_stat_activity a USING (pid) WHERE l.locktype = 'advisory' AND l.granted
                AND a.datname = current_database() AND l.classid = %d AND l.objid = %d
              """
                  .formatted(key >>> 32, key & 0xffffffffL),
              row -> row.getString(1));
      throw Locks.taken(pipeline.name(), holders.isEmpty() ? "another command" : holders.get(0));
    }
  }

  @Override
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    return List.copyOf(catalog.describe(wanted));
  }

  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    return publication.publish(tables.stream().map(PgTable.class::cast).toList());
  }

  @Override
  public long bytes(SourceTable table) {
    List<Long> parts = ((PgTable) table).print().storageOids();
    return Long.parseLong(
        session.value(
            "SELECT coalesce(sum(pg_table_size(p)), 0) FROM unnest(%s) p"
                .formatted(Sql.oidArray(parts))));
  }

  @Override
  public Optional<LogState> log() {
    PgCheck.walLevel(settings, session)
        .ifPresent(
            problem -> {
              throw new FirnException.BadSettings(problem);
            });
    return slot.state();
  }

  @Override
  public OptionalLong retainedBytes() {
    return slot.retainedBytes();
  }

  @Override
  public LogCopy copyLog() {
    return new PgLogCopy(settings, session, name, publication.name(), temporarySlot());
  }

  @Override
  public String logName() {
    return "replication slot";
  }

  @Override
  public String incarnation() {
    return session.value("SELECT pg_postmaster_start_time()");
  }

  @Override
  public SourceSnapshot restartLog() {
    slot.drop();
    return PgSnapshot.export(settings, Sql.name(name));
  }

  @Override
  public void detach() {
    slot.drop();
    publication.drop();
  }

  @Override
  public SourceSnapshot snapshot() {
    return PgSnapshot.export(settings, temporarySlot() + " TEMPORARY");
  }

  /**
   * The server sends only what it has flushed, so on a primary this commits a message of its own.
   */
  @Override
  public SourcePosition mark() {
    if (session.isStandby()) {
      return new SourcePosition(session.value("SELECT pg_last_wal_replay_lsn()"));
    }
    return new SourcePosition(
        session.transaction(
            "BEGIN READ WRITE; SET LOCAL synchronous_commit = local",
            () ->
                session.value(
                    "SELECT pg_logical_emit_message(true, 'firn', %s)"
                        .formatted(Sql.literal(pipeline.name())))));
  }

  @Override
  public ChangeStream stream(SourcePosition from, List<Subscription> tables) {
    slot.awaitFree();
    // An answer is due well within the server's timeout, even while the lake holds the stream back.
    long timeout =
        Long.parseLong(
            session.value("SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'"));
    Duration keepAlive =
        Duration.ofMillis(timeout == 0 ? 10_000 : Math.max(50, Math.min(10_000, timeout / 4)));
    return new PgStream(
        start -> startReader(start, keepAlive),
        new DecodingRestarts(session, tables),
        new PgOutput(Lsn.parse(from.text()), tables, session),
        slot,
        settings);
  }

  @Override
  public void acknowledge(SourcePosition position) {
    slot.advance(Lsn.parse(position.text()));
  }

  @Override
  public boolean covers(SourcePosition position, SourcePosition other) {
    return Lsn.parse(position.text()) >= Lsn.parse(other.text());
  }

  @Override
  public List<Finding> check(List<SourceTable> tables) {
    return new PgCheck(settings, pipeline, session, publication)
        .run(name, tables.stream().map(PgTable.class::cast).toList());
  }

  @Override
  public void close() {
    session.quit();
  }

  private SlotReader startReader(long from, Duration keepAlive) {
    return settings.direct()
        ? DirectReader.start(settings, name, publication.name(), from, keepAlive)
        : DebeziumReader.start(
            new DebeziumReader.Target(
                settings,
                Session.url(settings),
                Session.driverProperties(settings),
                Session.SETTINGS,
                name,
                publication.name(),
                keepAlive),
            from);
  }

  private String temporarySlot() {
    return name + "_" + Integer.toHexString(ThreadLocalRandom.current().nextInt());
  }

  /** Without asking DNS, which can take seconds. */
  private static String hostName() {
    try {
      return Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
    } catch (IOException e) {
      return System.getenv().getOrDefault("HOSTNAME", "an unknown host");
    }
  }
}

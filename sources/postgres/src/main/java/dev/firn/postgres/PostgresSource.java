package dev.firn.postgres;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.catalog.PostgresCatalog;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.Publication;
import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.copy.PostgresSnapshot;
import dev.firn.postgres.internal.debezium.DebeziumSlotReader;
import dev.firn.postgres.internal.failover.FailoverReadiness;
import dev.firn.postgres.internal.failover.Timelines;
import dev.firn.postgres.internal.log.DecodingRestartPoints;
import dev.firn.postgres.internal.log.PgOutputDecoder;
import dev.firn.postgres.internal.log.PostgresChangeStream;
import dev.firn.postgres.internal.log.TemporarySlotCopy;
import dev.firn.postgres.internal.log.UndecodableTransactions;
import dev.firn.postgres.internal.slot.DirectSlotReader;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.slot.ReplicationSlot;
import dev.firn.postgres.internal.slot.SlotConnection;
import dev.firn.postgres.internal.slot.SlotReader;
import dev.firn.postgres.internal.slot.SynchronousStandbyNames;
import dev.firn.postgres.internal.snapshot.PostgresWatermarks;
import dev.firn.postgres.internal.snapshot.SnapshotExporter;
import dev.firn.source.ChangeStream;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SupportsConcurrentSnapshot;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** PostgreSQL 14 or later, through a publication and a slot that is named after the pipeline. */
final class PostgresSource
    implements Source,
        SupportsTableCapture,
        SupportsLogRetention,
        SupportsLogCopy,
        SupportsConcurrentSnapshot,
        SupportsRestoreDetection,
        SupportsServerLock,
        SupportsWatermark {
  private static final Logger LOG = LoggerFactory.getLogger(PostgresSource.class);

  private final PostgresSettings settings;
  private final SourceContext pipeline;
  private final String name;
  private final PostgresSession session;
  private final PostgresCatalog catalog;
  private final ServerEncoding encoding;
  private final SnapshotExporter snapshots;
  private final Publication publication;
  private final ReplicationSlot slot;
  private final SlotConnection connection;
  private final UndecodableTransactions undecodable;
  private final PostgresServer server;
  private final Timelines timelines;
  private final PostgresPipelineLock lock;
  private final PostgresWatermarks watermarks;
  private boolean locked;
  private boolean triedFailover;

  PostgresSource(PostgresSettings settings, SourceContext pipeline, PostgresSession session) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.name = "firn_" + pipeline.name();
    this.session = session;
    this.server = session.server();
    this.timelines = new Timelines(session, settings.hosts().size() > 1);
    this.encoding = new ServerEncoding(session.queryValue("SHOW server_encoding"), server::open);
    this.publication = new Publication(session, encoding, name, settings.publication());
    this.snapshots =
        new SnapshotExporter(server, name, publication.name(), this::flushedEnd, pipeline.state());
    this.catalog =
        new PostgresCatalog(
            session,
            encoding,
            publication,
            table ->
                pipeline
                    .ruleFor(table)
                    .filter(rule -> !rule.shared() && !rule.writeMode().append())
                    .isPresent());
    this.slot = new ReplicationSlot(session, name);
    this.connection = new SlotConnection(session, slot, this::startReader);
    this.undecodable =
        new UndecodableTransactions(server, name, publication.name(), this::temporarySlotName);
    this.lock = new PostgresPipelineLock(session, pipeline.name(), name);
    this.watermarks = new PostgresWatermarks(session, this::currentPosition);
  }

  @Override
  public void lock() {
    lock.take();
    locked = true;
    FailoverReadiness.feedbackProblem(session).ifPresent(LOG::warn);
  }

  @Override
  public boolean isLocked() {
    return lock.isHeld();
  }

  /** By the server's start, as a restored backup has the system identifier of its original. */
  @Override
  public Optional<String> identity() {
    return Optional.of(
        session.queryValue(
            "SELECT extract(epoch FROM pg_postmaster_start_time())::numeric(20, 6) || ' ' ||"
                + " current_database()"));
  }

  @Override
  public void breakLock(long pid, String host) {
    lock.breakLock(pid, host);
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    return List.copyOf(catalog.describe(wanted));
  }

  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    List<PostgresTable> captured = tables.stream().map(PostgresTable.class::cast).toList();
    // A new pipeline whose role may read nothing is refused before a slot holds the log for it.
    if (!captured.isEmpty()
        && captured.stream().allMatch(table -> table.access().whyDenied().isPresent())
        && slot.state().isEmpty()) {
      throw new FirnException.BadSettings(
          captured.get(0).access().whyDenied().orElseThrow()
              + " firn check lists all that is missing.");
    }
    return publication.setTables(captured);
  }

  @Override
  public long estimateBytes(SourceTable table) {
    return TableLocks.sizeOf(session, ((PostgresTable) table).currentFingerprint().storageOids());
  }

  @Override
  public Optional<LogState> logState() {
    Optional<String> problem = PostgresRequirements.walLevelProblem(server.settings(), session);
    if (problem.isPresent()) {
      throw new FirnException.BadSettings(problem.get());
    }
    if (locked) {
      SynchronousStandbyNames.requireNoMatch(session);
      // This is asked at every commit, while the captured tables are set only for a new plan.
      publication.dropLeftovers();
    }
    return slot.state();
  }

  @Override
  public OptionalLong retainedBytes() {
    return slot.retainedBytes();
  }

  @Override
  public OptionalLong spareBytes() {
    return slot.spareBytes();
  }

  @Override
  public LogCopy copyLog() {
    return new TemporarySlotCopy(session, encoding, name, publication.name(), temporarySlotName());
  }

  @Override
  public String logName() {
    return "replication slot";
  }

  @Override
  public String incarnation() {
    return timelines.incarnation();
  }

  @Override
  public Optional<Fork> findFork(String incarnation) {
    return timelines.findFork(incarnation);
  }

  @Override
  public SourceSnapshot restartLog() {
    connection.close();
    slot.drop();
    SourceSnapshot snapshot = new PostgresSnapshot(snapshots.createSlot(session), encoding);
    try {
      slot.enableFailover();
      return snapshot;
    } catch (RuntimeException e) {
      snapshot.close();
      throw e;
    }
  }

  @Override
  public void detach() {
    connection.close();
    slot.drop();
    publication.drop();
  }

  @Override
  public SourceSnapshot openSnapshot() {
    return new PostgresSnapshot(snapshots.export(this::temporarySlotName), encoding);
  }

  @Override
  public SourcePosition currentPosition() {
    return flushedEnd(session);
  }

  @Override
  public Instant clock() {
    return watermarks.clock();
  }

  @Override
  public Optional<Watermark> watermark(Duration wait) {
    return watermarks.take(wait);
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    return new PostgresChangeStream(
        connection,
        new DecodingRestartPoints(session, tables),
        undecodable,
        new PgOutputDecoder(Lsn.parse(from), tables, session, encoding));
  }

  @Override
  public void acknowledge(SourcePosition position) {
    connection.close();
    slot.advance(Lsn.parse(position));
    enableFailoverOnce();
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    return Lsn.parse(position) >= Lsn.parse(other);
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> tables) {
    return new PostgresRequirements(settings, pipeline, session, publication)
        .run(name, tables.stream().map(PostgresTable.class::cast).toList());
  }

  @Override
  public void close() {
    try (server;
        encoding;
        session) {
      connection.close();
    }
  }

  /**
   * The server streams only the log that it has flushed, so on a primary this commits a logical
   * message to get a flushed position.
   */
  private SourcePosition flushedEnd(PostgresSession asking) {
    if (asking.isStandby()) {
      return new SourcePosition(asking.queryValue("SELECT pg_last_wal_replay_lsn()"));
    }
    return new SourcePosition(
        asking.inTransaction(
            "BEGIN READ WRITE; SET LOCAL synchronous_commit = local",
            () ->
                asking.queryValue(
                    "SELECT pg_logical_emit_message(true, 'firn', %s)"
                        .formatted(literal(pipeline.name())))));
  }

  /** For a slot that an earlier release has made, or that was made on a standby. */
  private void enableFailoverOnce() {
    if (!triedFailover) {
      triedFailover = true;
      slot.enableFailover();
    }
  }

  private SlotReader startReader(long from) {
    enableFailoverOnce();
    // Status updates must arrive well within the server's timeout, even while the writer holds the
    // stream back. The answers to them show that an idle connection is alive.
    long timeout =
        session.queryLong("SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'");
    Duration keepAlive =
        Duration.ofMillis(Math.max(50, Math.min(server.stallLimit().toMillis() / 9, timeout / 4)));
    return settings.directReader()
        ? DirectSlotReader.start(server, name, publication.name(), from, keepAlive)
        : DebeziumSlotReader.start(server, name, publication.name(), from, keepAlive);
  }

  private String temporarySlotName() {
    return name + "_" + Integer.toHexString(ThreadLocalRandom.current().nextInt());
  }
}

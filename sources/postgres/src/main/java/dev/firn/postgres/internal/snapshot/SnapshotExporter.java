package dev.firn.postgres.internal.snapshot;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.slot.ReplicationSlot;
import dev.firn.postgres.internal.snapshot.LogCutFinder.Cut;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceState;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Exports snapshots that have exactly the transactions before a position.
 *
 * <p>The server gives one with each new slot, at a cost that no backlog adds to. But it first waits
 * for every open transaction of every database. The pipeline's own slot cannot avoid that. A later
 * snapshot gives a temporary slot one second, and then turns to {@link LogCutFinder}. That may take
 * many seconds in all, so it has connections of its own, and any thread may ask for it.
 */
public final class SnapshotExporter {
  private static final Logger LOG = LoggerFactory.getLogger(SnapshotExporter.class);
  private static final int SLOT_TIMEOUT_SECONDS = 1;
  private static final Duration DECODING_TIMEOUT = Duration.ofSeconds(5);

  private final PostgresServer server;
  private final String slotName;
  private final String publication;
  private final Function<PostgresSession, SourcePosition> flushedEnd;
  private final OpenWriterGuard guard;

  /** While a transaction below this id is open, a slot would only wait for it again. */
  private volatile long slowBefore;

  /**
   * @param flushedEnd flushes the log, and returns its end
   */
  public SnapshotExporter(
      PostgresServer server,
      String slotName,
      String publication,
      Function<PostgresSession, SourcePosition> flushedEnd,
      Supplier<SourceState> lake) {
    this.server = server;
    this.slotName = slotName;
    this.publication = publication;
    this.flushedEnd = flushedEnd;
    this.guard = new OpenWriterGuard(lake);
  }

  /**
   * Creates the pipeline's slot, however long that takes, and returns the snapshot at its start.
   */
  @SuppressWarnings("try") // the wait only has to be closed
  public ExportedSnapshot createSlot(PostgresSession session) {
    long horizon = new OpenTransactions(session).nextId();
    try (SlotCreationWait ignored = new SlotCreationWait(session)) {
      return exportWithSlot(identifier(slotName), 0, horizon);
    }
  }

  /**
   * Returns a snapshot as of now, or throws a {@link SnapshotUnavailableException}.
   *
   * @param temporaryNames gives names for temporary slots
   */
  public ExportedSnapshot export(Supplier<String> temporaryNames) {
    try (PostgresSession session = server.open()) {
      return export(session, temporaryNames);
    }
  }

  private ExportedSnapshot export(PostgresSession session, Supplier<String> temporaryNames) {
    OpenTransactions transactions = new OpenTransactions(session);
    long horizon = transactions.nextId();
    if (transactions.oldestId() >= slowBefore) {
      try {
        return exportWithSlot(temporaryNames.get() + " TEMPORARY", SLOT_TIMEOUT_SECONDS, horizon);
      } catch (FirnException.OutsideFailure e) {
        LOG.debug("Taking a snapshot without a new slot", e);
        slowBefore = horizon;
      }
    }
    PostgresSession exporter = server.open();
    try {
      Cut cut = findCut(session, exporter, temporaryNames.get());
      return new ExportedSnapshot(
          exporter,
          exporter.queryValue("SELECT pg_export_snapshot()"),
          Lsn.toPosition(cut.position()),
          table -> guard.check(table, cut.horizon(), cut.writers()));
    } catch (RuntimeException e) {
      exporter.close();
      throw e;
    }
  }

  private ExportedSnapshot exportWithSlot(String slot, int timeoutSeconds, long horizon) {
    PostgresSession exporter = server.openForReplication();
    try (Statement statement = exporter.statement()) {
      // The server's statement_timeout does not cover replication commands.
      statement.setQueryTimeout(timeoutSeconds);
      try (ResultSet row =
          statement.executeQuery(
              "CREATE_REPLICATION_SLOT " + slot + " LOGICAL pgoutput EXPORT_SNAPSHOT")) {
        row.next();
        return new ExportedSnapshot(
            exporter,
            row.getString("snapshot_name"),
            new SourcePosition(row.getString("consistent_point")),
            table -> guard.check(table, horizon, List.of()));
      }
    } catch (SQLException e) {
      FirnException failure = exporter.translate(e);
      exporter.close();
      throw failure;
    }
  }

  private Cut findCut(PostgresSession session, PostgresSession exporter, String copyName) {
    LogCutFinder finder =
        new LogCutFinder(session, exporter, () -> Lsn.parse(flushedEnd.apply(session)));
    ReplicationSlot slot = new ReplicationSlot(session, slotName);
    if (slot.state().filter(log -> log.broken().isEmpty()).isEmpty()) {
      return finder.withoutLog();
    }
    Optional<Cut> quiet = finder.whileQuiet();
    if (quiet.isPresent()) {
      return quiet.get();
    }
    String tooLong = "it would have to read too much of the log";
    // Tests set the property, to have a large backlog without writing one.
    if (slot.retainedBytes().orElse(0) > Long.getLong("firn.snapshot.max-log-bytes", 1L << 30)) {
      throw unavailable(session, tooLong);
    }
    try (SlotCommits log =
        new SlotCommits(server.open(), slotName, copyName, publication, DECODING_TIMEOUT)) {
      return finder
          .byDecoding(log)
          .orElseThrow(
              () ->
                  unavailable(
                      session,
                      "the log has commits that are not visible yet, as while a synchronous standby"
                          + " is away"));
    } catch (FirnException e) {
      if (StatementErrors.isUndecodable(e.getCause())) {
        throw unavailable(session, "the log has a transaction that PostgreSQL cannot send");
      }
      throw switch (StatementErrors.stateOf(e)) {
        case "57014" -> unavailable(session, tooLong);
        case "53400" ->
            new SnapshotUnavailableException(
                "A snapshot of %s needs a second replication slot, and all are in use. Drop an unused slot, or raise max_replication_slots."
                    .formatted(server));
        default -> e;
      };
    }
  }

  private SnapshotUnavailableException unavailable(PostgresSession session, String why) {
    return new SnapshotUnavailableException(
        "A snapshot of %s waits for open transactions to end. Firn cannot do without, because %s. %s"
            .formatted(server, why, new OpenTransactions(session).describeOldest().orElse(""))
            .strip());
  }
}

package dev.firn.postgres.internal.log;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.postgres.internal.slot.LogInput;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.slot.ReplicationSlot;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.LogCopy;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/**
 * A temporary copy of the replication slot, read through SQL functions. The server drops it when
 * its connection ends.
 */
public final class TemporarySlotCopy implements LogCopy {
  private static final int FETCH_ROWS = 256;

  private final PostgresSession slotSession;
  private final PostgresSession querySession;
  private final ServerEncoding encoding;
  private final String publication;
  private final String copyName;
  private final String start;

  public TemporarySlotCopy(
      PostgresSession querySession,
      ServerEncoding encoding,
      String slotName,
      String publication,
      String copyName) {
    this.slotSession = querySession.server().open();
    this.querySession = querySession;
    this.encoding = encoding;
    this.publication = publication;
    this.copyName = copyName;
    try {
      // A pooler would keep the slot with the connection, but drops one that is in a transaction.
      slotSession.execute("BEGIN; " + ServerEncoding.RAW_LOG_SQL);
      slotSession.execute(
          "SELECT pg_copy_logical_replication_slot(%s, %s, true)"
              .formatted(literal(slotName), literal(copyName)));
      this.start = new ReplicationSlot(slotSession, copyName).state().orElseThrow().start().text();
      releaseSnapshot();
    } catch (RuntimeException e) {
      slotSession.abort();
      throw e;
    }
  }

  @Override
  public SourcePosition start() {
    return new SourcePosition(start);
  }

  @Override
  public void replay(List<TableSubscription> tables, SourcePosition until) {
    long limit = Lsn.parse(until);
    DecodingRestartPoints restarts = new DecodingRestartPoints(slotSession, tables);
    try (PgOutputDecoder output =
        new PgOutputDecoder(Lsn.parse(start), tables, querySession, encoding)) {
      slotSession.connection().setAutoCommit(false);
      for (long at = restarts.nextAfter(Lsn.parse(start));
          at < limit;
          at = restarts.nextAfter(at)) {
        peek(output, at);
        slotSession.execute(
            "SELECT pg_replication_slot_advance(%s, '%s')"
                .formatted(literal(copyName), Lsn.format(at)));
      }
      peek(output, limit);
      releaseSnapshot();
      output.flush();
    } catch (SQLException e) {
      if (StatementErrors.isUndecodable(e)) {
        throw new FirnException.OutsideFailure(
            "The log has a transaction that PostgreSQL cannot send, as when a row is over 1 GB."
                + " Nothing is lost. Try again once firn sync or the service has passed over it.",
            e);
      }
      throw slotSession.translate(e);
    }
  }

  @Override
  public void close() {
    slotSession.close();
  }

  /**
   * Inside a transaction the server keeps the last query, with its snapshot. Index builds and
   * vacuums would wait for that for as long as this copy is open.
   */
  private void releaseSnapshot() {
    slotSession.execute("CLOSE ALL");
  }

  /** Each call is a decoding session of its own. */
  private void peek(PgOutputDecoder output, long limit) throws SQLException {
    String peek =
        "SELECT %s FROM pg_logical_slot_peek_binary_changes(%s, '%s', NULL, 'proto_version', '1', 'publication_names', %s)"
            .formatted(
                LogInput.stubSql("data"),
                literal(copyName),
                Lsn.format(limit),
                literal(publication));
    try (Statement statement = slotSession.connection().createStatement()) {
      statement.setFetchSize(FETCH_ROWS);
      try (ResultSet messages = statement.executeQuery(peek)) {
        while (messages.next()) {
          ByteBuffer message = ByteBuffer.wrap(messages.getBytes(1));
          if (PgOutputDecoder.beginsAfter(message, limit)) {
            break;
          }
          output.read(message);
        }
      }
    }
  }
}

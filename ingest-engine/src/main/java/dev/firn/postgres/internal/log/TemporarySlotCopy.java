package dev.firn.postgres.internal.log;

import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.connection.PostgresSql;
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

/** A temporary copy of the slot, read through SQL. It goes with its connection. */
public final class TemporarySlotCopy implements LogCopy {
  private static final int FETCH_ROWS = 256;

  private final PostgresSession own;
  private final PostgresSession queries;
  private final String publication;
  private final String copy;
  private final String start;

  public TemporarySlotCopy(
      PostgresSettings settings,
      PostgresSession queries,
      String name,
      String publication,
      String copy) {
    this.own = PostgresSession.open(settings);
    this.queries = queries;
    this.publication = publication;
    this.copy = copy;
    try {
      own.execute(
          "SELECT pg_copy_logical_replication_slot(%s, %s, true)"
              .formatted(PostgresSql.literal(name), PostgresSql.literal(copy)));
      this.start = new ReplicationSlot(own, copy).state().orElseThrow().start().text();
    } catch (RuntimeException e) {
      own.close();
      throw e;
    }
  }

  @Override
  public SourcePosition start() {
    return new SourcePosition(start);
  }

  @Override
  public void replay(List<TableSubscription> tables, SourcePosition until) {
    long limit = Lsn.parse(until.text());
    DecodingRestartPoints restarts = new DecodingRestartPoints(own, tables);
    try (PgOutputDecoder output = new PgOutputDecoder(Lsn.parse(start), tables, queries)) {
      own.connection().setAutoCommit(false);
      for (long at = restarts.nextAfter(Lsn.parse(start));
          at < limit;
          at = restarts.nextAfter(at)) {
        peek(output, at);
        own.execute(
            "SELECT pg_replication_slot_advance(%s, '%s')"
                .formatted(PostgresSql.literal(copy), Lsn.format(at)));
      }
      peek(output, limit);
      output.flush();
    } catch (SQLException e) {
      throw own.translate(e);
    }
  }

  @Override
  public void close() {
    own.closeGracefully();
  }

  /** Each call is a decoding session of its own. */
  private void peek(PgOutputDecoder output, long limit) throws SQLException {
    String peek =
        "SELECT data FROM pg_logical_slot_peek_binary_changes(%s, '%s', NULL, 'proto_version', '1', 'publication_names', %s)"
            .formatted(
                PostgresSql.literal(copy), Lsn.format(limit), PostgresSql.literal(publication));
    try (Statement statement = own.connection().createStatement()) {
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

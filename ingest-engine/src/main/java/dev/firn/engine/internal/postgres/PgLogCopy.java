package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.source.LogCopy;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.Subscription;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/** A temporary copy of the slot, read through SQL. It goes with its connection. */
final class PgLogCopy implements LogCopy {
  private static final int FETCH_ROWS = 256;

  private final Session own;
  private final Session queries;
  private final String publication;
  private final String copy;
  private final String start;

  PgLogCopy(
      PostgresSettings settings, Session queries, String name, String publication, String copy) {
    this.own = Session.open(settings);
    this.queries = queries;
    this.publication = publication;
    this.copy = copy;
    try {
      own.execute(
          "SELECT pg_copy_logical_replication_slot(%s, %s, true)"
              .formatted(Sql.literal(name), Sql.literal(copy)));
      this.start = new Slot(own, copy).state().orElseThrow().start().text();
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
  public void replay(List<Subscription> tables, SourcePosition until) {
    long limit = Lsn.parse(until.text());
    DecodingRestarts restarts = new DecodingRestarts(own, tables);
    try (PgOutput output = new PgOutput(Lsn.parse(start), tables, queries)) {
      own.connection().setAutoCommit(false);
      for (long at = restarts.after(Lsn.parse(start)); at < limit; at = restarts.after(at)) {
        peek(output, at);
        own.execute(
            "SELECT pg_replication_slot_advance(%s, '%s')"
                .formatted(Sql.literal(copy), Lsn.print(at)));
      }
      peek(output, limit);
      output.flush();
    } catch (SQLException e) {
      throw own.explain(e);
    }
  }

  @Override
  public void close() {
    own.quit();
  }

  /** Each call is a decoding session of its own. */
  private void peek(PgOutput output, long limit) throws SQLException {
    String peek =
        "SELECT data FROM pg_logical_slot_peek_binary_changes(%s, '%s', NULL, 'proto_version', '1', 'publication_names', %s)"
            .formatted(Sql.literal(copy), Lsn.print(limit), Sql.literal(publication));
    try (Statement statement = own.connection().createStatement()) {
      statement.setFetchSize(FETCH_ROWS);
      try (ResultSet messages = statement.executeQuery(peek)) {
        while (messages.next()) {
          ByteBuffer message = ByteBuffer.wrap(messages.getBytes(1));
          if (PgOutput.beginsAfter(message, limit)) {
            break;
          }
          output.read(message);
        }
      }
    }
  }
}

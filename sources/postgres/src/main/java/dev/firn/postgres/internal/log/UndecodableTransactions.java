package dev.firn.postgres.internal.log;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.postgres.internal.slot.Lsn;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.LongPredicate;
import java.util.function.Supplier;

/**
 * Finds the tables of a transaction that the server fails to send, as it does for a row whose text
 * is over 1 GB. No setting gets a stream through it: the server goes by the publication as it was
 * then. So the stream passes over it, and the tables that it wrote to are copied again.
 *
 * <p>The error names no table. But the usual cause is a {@code bytea}, whose binary form is half
 * the size of its text. A copy of the slot is read in that form, and the server returns only the
 * tables' ids. If that fails too, the transaction may have written to any table.
 */
public final class UndecodableTransactions {
  private static final String TABLES_SQL =
      """
      SELECT DISTINCT substr(data, 2, 4)
      FROM pg_logical_slot_peek_binary_changes(%s, '%s', NULL, 'proto_version', '1', 'binary', 'true', 'publication_names', %s)
      WHERE get_byte(data, 0) = ascii('R')
      """;

  private final PostgresServer server;
  private final String slot;
  private final String publication;
  private final Supplier<String> temporaryNames;
  private final Map<Long, LongPredicate> known = new HashMap<>();

  public UndecodableTransactions(
      PostgresServer server, String slot, String publication, Supplier<String> temporaryNames) {
    this.server = server;
    this.slot = slot;
    this.publication = publication;
    this.temporaryNames = temporaryNames;
  }

  /**
   * Tells by a table's oid whether a transaction may have written to it.
   *
   * @param before the stream's position, after which that transaction is the first
   */
  LongPredicate tablesOf(long commitLsn, long before) {
    return known.computeIfAbsent(commitLsn, unused -> ask(commitLsn, before));
  }

  private LongPredicate ask(long commitLsn, long before) {
    String copy = literal(temporaryNames.get());
    try (PostgresSession session = server.open()) {
      // A pooler would keep the slot with the connection, but drops one that is in a transaction.
      session.execute(
          """
          BEGIN; %s; SELECT pg_copy_logical_replication_slot(%s, %s, true);
          SELECT pg_replication_slot_advance(slot_name, '%s') FROM pg_replication_slots
          WHERE slot_name = %3$s AND confirmed_flush_lsn < '%4$s'
          """
              .formatted(ServerEncoding.RAW_LOG_SQL, literal(slot), copy, Lsn.format(before)));
      return Set.copyOf(
              session.query(
                  TABLES_SQL.formatted(copy, Lsn.format(commitLsn + 1), literal(publication)),
                  row -> Integer.toUnsignedLong(ByteBuffer.wrap(row.getBytes(1)).getInt())))
          ::contains;
    } catch (FirnException e) {
      if (StatementErrors.isUndecodable(e.getCause())) {
        return oid -> true;
      }
      throw e;
    }
  }
}

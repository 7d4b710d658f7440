package dev.firn.postgres.internal.snapshot;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;
import static java.util.stream.Collectors.joining;

import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.slot.Lsn;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/**
 * The commits of published changes, in the log's order, from a temporary copy of the slot. Unlike
 * making a slot, copying one waits for nothing.
 */
final class SlotCommits implements AutoCloseable {
  /** A transaction's id in 32 bits, and where its commit record starts and ends. */
  record Commit(int xid, long start, long end) {}

  private final PostgresSession session;
  private final String copy;
  private final String publication;
  private final List<Commit> commits = new ArrayList<>();

  /** Takes over the session. A read that lasts longer than the timeout fails. */
  SlotCommits(
      PostgresSession session, String slot, String copy, String publication, Duration timeout) {
    this.session = session;
    this.copy = copy;
    this.publication = publication;
    try {
      // A pooler would keep the slot with the connection, but drops one that is in a transaction.
      session.execute(
          "BEGIN; SET statement_timeout = %s; %s; SELECT pg_copy_logical_replication_slot(%s, %s, true)"
              .formatted(
                  timeout.toMillis(), ServerEncoding.RAW_LOG_SQL, literal(slot), literal(copy)));
    } catch (RuntimeException e) {
      session.abort();
      throw e;
    }
  }

  /**
   * The position at which a snapshot cuts the log, if it has every commit up to some position at or
   * after the floor, and none from there on.
   */
  static OptionalLong findCut(List<Commit> commits, XidSnapshot snapshot, long floor) {
    long position = floor;
    boolean past = false;
    for (Commit commit : commits) {
      boolean visible = snapshot.sees(commit.xid);
      if (visible ? past : commit.start < floor) {
        return OptionalLong.empty();
      }
      past = !visible;
      position = visible ? Math.max(position, commit.end) : position;
    }
    return OptionalLong.of(position);
  }

  /**
   * Reads on to a flushed position, and returns all commits so far. The server leaves out those
   * before the floor that the snapshot sees, as every later snapshot sees them too.
   */
  List<Commit> readTo(long end, long floor, XidSnapshot snapshot) {
    String sql =
        """
        SELECT xid::text::bigint, data
        FROM pg_logical_slot_get_binary_changes(%s, '%s', NULL, 'proto_version', '1', 'publication_names', %s)
        WHERE get_byte(data, 0) = ascii('C')
          AND (lsn > '%s' OR xid = ANY ('{%s}'::xid[]) OR (xid::text::bigint - %s) & 2147483648 = 0)
        """
            .formatted(
                literal(copy),
                Lsn.format(end),
                literal(publication),
                Lsn.format(floor),
                snapshot.running().stream().map(Integer::toUnsignedString).collect(joining(",")),
                snapshot.xmax());
    commits.addAll(
        session.query(
            sql,
            row -> {
              // The message's kind and flags come first.
              ByteBuffer message = ByteBuffer.wrap(row.getBytes(2)).position(2);
              return new Commit((int) row.getLong(1), message.getLong(), message.getLong());
            }));
    return List.copyOf(commits);
  }

  @Override
  public void close() {
    session.close();
  }
}

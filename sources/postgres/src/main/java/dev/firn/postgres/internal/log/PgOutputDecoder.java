package dev.firn.postgres.internal.log;

import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.internal.slot.SlotReader;
import dev.firn.source.SourceTransaction;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.LongPredicate;

/**
 * Reads the messages of pgoutput's protocol 1, in which transactions arrive whole and in commit
 * order.
 */
public final class PgOutputDecoder implements AutoCloseable {
  /** All tables' unfinished batches are flushed when they hold about this much together. */
  private static final long MAX_BUFFERED_BYTES = 16 << 20;

  private final Long2ObjectOpenHashMap<PostgresTableDecoder> tables =
      new Long2ObjectOpenHashMap<>();
  private final ServerEncoding encoding;
  private long position;
  private long commitLsn;
  private ChangeOrigin origin = new ChangeOrigin(0, null, null, null);
  private long lastEnd;
  private long lastCommitTime;
  private boolean insideTransaction;
  private long changes;
  private long bufferedBytes;

  /**
   * The oid in the last Relation message since the last row, or 0. Before a row of a partitioned
   * table, this is its partition.
   */
  private long lastRelationOid;

  public PgOutputDecoder(
      long from,
      List<TableSubscription> subscriptions,
      PostgresSession session,
      ServerEncoding encoding) {
    this.encoding = encoding;
    this.position = from;
    for (TableSubscription subscription : subscriptions) {
      PostgresTableDecoder decoder = new PostgresTableDecoder(subscription, session, encoding);
      tables.put(decoder.table().oid(), decoder);
    }
  }

  long position() {
    return position;
  }

  boolean insideTransaction() {
    return insideTransaction;
  }

  Optional<SourceTransaction> lastTransaction() {
    return lastEnd == 0
        ? Optional.empty()
        : Optional.of(
            new SourceTransaction(Lsn.toPosition(lastEnd), Long.toString(lastCommitTime)));
  }

  long changes() {
    return changes;
  }

  /** Moves to a position, given that no transaction commits between here and there. */
  void skipTo(long lsn) {
    position = Math.max(position, lsn);
  }

  /** Whether the message begins a transaction that commits at or after the LSN. */
  static boolean beginsAfter(ByteBuffer message, long lsn) {
    return message.get(message.position()) == 'B' && message.getLong(message.position() + 1) >= lsn;
  }

  /** Reads the message between the buffer's position and limit. The bytes must never change. */
  void read(ByteBuffer message) {
    bufferedBytes += message.remaining();
    byte kind = message.get();
    switch (kind) {
      case 'B' -> {
        commitLsn = message.getLong();
        origin =
            new ChangeOrigin(
                message.getLong() + SlotReader.MICROS_UNTIL_2000,
                Integer.toUnsignedLong(message.getInt()),
                commitLsn,
                null);
        insideTransaction = true;
      }
      case 'C' -> {
        // The flags and the commit record's start come before its end.
        lastEnd = message.getLong(message.position() + 1 + Long.BYTES);
        lastCommitTime = message.getLong(message.position() + 1 + 2 * Long.BYTES);
        position = lastEnd;
        insideTransaction = false;
      }
      case 'R' -> readRelation(message);
      case 'I', 'U', 'D' -> readRow(kind, message);
      case 'T' -> readTruncate(message);
      case 'Y', 'O', 'M' -> {}
      default ->
          throw new IllegalStateException("pgoutput sent a message of the unknown kind " + kind);
    }
    if (bufferedBytes > MAX_BUFFERED_BYTES) {
      flush();
    }
  }

  /** Takes only a table's description from a message that is before the stream's start. */
  void readEarlier(ByteBuffer message) {
    if (message.get() == 'R') {
      readRelation(message);
      lastRelationOid = 0;
    }
  }

  /** Where the commit record of the current transaction starts. */
  long commitLsn() {
    return commitLsn;
  }

  /**
   * Gives the current transaction up, or throws for the tables that would then lack changes.
   *
   * @param written tells by a table's oid whether the transaction may have written to it
   */
  void abandonTransaction(LongPredicate written) {
    String reason =
        "PostgreSQL cannot send the transaction that commits at %s, as when one of its rows is over 1 GB as text"
            .formatted(Lsn.format(commitLsn));
    List<TableOutOfSyncException> lost =
        tables.values().stream()
            .filter(table -> table.needsTransaction(commitLsn) && written.test(table.table().oid()))
            .map(table -> new TableOutOfSyncException(table.table().name(), reason))
            .toList();
    if (!lost.isEmpty()) {
      lost.stream().skip(1).forEach(lost.get(0)::addSuppressed);
      throw lost.get(0);
    }
    insideTransaction = false;
    lastRelationOid = 0;
  }

  void flush() {
    bufferedBytes = 0;
    tables.values().forEach(PostgresTableDecoder::flush);
  }

  @Override
  public void close() {
    tables.values().forEach(PostgresTableDecoder::close);
  }

  private void readRelation(ByteBuffer message) {
    lastRelationOid = Integer.toUnsignedLong(message.getInt());
    PostgresTableDecoder table = tables.get(lastRelationOid);
    if (table == null) {
      return;
    }
    readString(message);
    readString(message);
    boolean full = message.get() == 'f';
    List<PostgresTableDecoder.RelationColumn> columns = new ArrayList<>();
    for (int left = message.getShort(); left > 0; left--) {
      boolean identifies = (message.get() & 1) != 0;
      columns.add(
          new PostgresTableDecoder.RelationColumn(
              readString(message), Integer.toUnsignedLong(message.getInt()), identifies));
      message.getInt();
    }
    table.setRelation(columns, full);
  }

  private void readRow(byte kind, ByteBuffer message) {
    long oid = Integer.toUnsignedLong(message.getInt());
    PostgresTableDecoder partition =
        lastRelationOid == 0 || lastRelationOid == oid ? null : tables.get(lastRelationOid);
    if (partition != null && partition.needsTransaction(commitLsn)) {
      throw new TableOutOfSyncException(
          partition.table().name(), "it was a partition for a while, and logged as its parent");
    }
    PostgresTableDecoder table = tables.get(oid);
    if (table != null && table.needsTransaction(commitLsn)) {
      if (lastRelationOid != 0 && lastRelationOid != oid) {
        table.checkPartition(lastRelationOid);
      }
      table.readRow(kind, message, commitLsn, origin);
      changes++;
    }
    lastRelationOid = 0;
  }

  private void readTruncate(ByteBuffer message) {
    int count = message.getInt();
    message.get();
    for (int i = 0; i < count; i++) {
      PostgresTableDecoder table = tables.get(Integer.toUnsignedLong(message.getInt()));
      if (table != null && table.needsTransaction(commitLsn)) {
        table.truncate(commitLsn, origin);
        changes++;
      }
    }
    lastRelationOid = 0;
  }

  private String readString(ByteBuffer message) {
    int start = message.position();
    int length = 0;
    while (message.get() != 0) {
      length++;
    }
    byte[] bytes = new byte[length];
    message.get(start, bytes);
    return encoding.read(bytes).text();
  }
}

package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.Transaction;
import dev.firn.writer.internal.Origin;
import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Reads the messages of pgoutput's protocol 1, in which transactions arrive whole and in commit
 * order.
 */
final class PgOutput implements AutoCloseable {
  /** However many tables there are, batches that are not full hold about this much at most. */
  private static final long HELD_BYTES = 16 << 20;

  /** PostgreSQL counts from 2000. */
  static final long MICROS_UNTIL_2000 = 946_684_800_000_000L;

  private final Long2ObjectOpenHashMap<TableDecoder> tables = new Long2ObjectOpenHashMap<>();
  private long position;
  private long commitLsn;
  private Origin origin = new Origin(0, null, null, null);
  private long lastEnd;
  private long lastCommitTime;
  private boolean insideTransaction;
  private long changes;
  private long heldBytes;

  /**
   * The relation described since the last row. For a partitioned table, its partition comes last.
   */
  private long described;

  PgOutput(long from, List<Subscription> subscriptions, Session session) {
    this.position = from;
    for (Subscription subscription : subscriptions) {
      TableDecoder decoder = new TableDecoder(subscription, session);
      tables.put(decoder.table().oid(), decoder);
    }
  }

  long position() {
    return position;
  }

  boolean insideTransaction() {
    return insideTransaction;
  }

  Optional<Transaction> lastTransaction() {
    return lastEnd == 0
        ? Optional.empty()
        : Optional.of(
            new Transaction(new SourcePosition(Lsn.print(lastEnd)), Long.toString(lastCommitTime)));
  }

  long changes() {
    return changes;
  }

  /** Moves to a position, given that no transaction commits between here and there. */
  void skipTo(long lsn) {
    position = Math.max(position, lsn);
  }

  /** Whether the message begins a transaction that a position does not cover. */
  static boolean beginsAfter(ByteBuffer message, long lsn) {
    return message.get(message.position()) == 'B' && message.getLong(message.position() + 1) >= lsn;
  }

  /** Reads the message between the buffer's position and limit. The bytes must never change. */
  void read(ByteBuffer message) {
    heldBytes += message.remaining();
    byte kind = message.get();
    switch (kind) {
      case 'B' -> {
        commitLsn = message.getLong();
        origin =
            new Origin(
                message.getLong() + MICROS_UNTIL_2000,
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
      case 'R' -> relation(message);
      case 'I', 'U', 'D' -> row(kind, message);
      case 'T' -> truncate(message);
      case 'Y', 'O', 'M' -> {}
      default ->
          throw new IllegalStateException("pgoutput sent a message of the unknown kind " + kind);
    }
    if (heldBytes > HELD_BYTES) {
      flush();
    }
  }

  void flush() {
    heldBytes = 0;
    tables.values().forEach(TableDecoder::flush);
  }

  @Override
  public void close() {
    tables.values().forEach(TableDecoder::close);
  }

  private void relation(ByteBuffer message) {
    described = Integer.toUnsignedLong(message.getInt());
    TableDecoder table = tables.get(described);
    if (table == null) {
      return;
    }
    string(message);
    string(message);
    boolean full = message.get() == 'f';
    List<TableDecoder.LoggedColumn> columns = new ArrayList<>();
    for (int left = message.getShort(); left > 0; left--) {
      boolean identifies = (message.get() & 1) != 0;
      columns.add(
          new TableDecoder.LoggedColumn(
              string(message), Integer.toUnsignedLong(message.getInt()), identifies));
      message.getInt();
    }
    table.relation(columns, full);
  }

  private void row(byte kind, ByteBuffer message) {
    long oid = Integer.toUnsignedLong(message.getInt());
    TableDecoder partition = described == 0 || described == oid ? null : tables.get(described);
    if (partition != null && partition.wants(commitLsn)) {
      throw new OutOfStep(
          partition.table().name(), "it was a partition for a while, and logged as its parent");
    }
    TableDecoder table = tables.get(oid);
    if (table != null && table.wants(commitLsn)) {
      if (described != 0 && described != oid) {
        table.partition(described);
      }
      table.row(kind, message, commitLsn, origin);
      changes++;
    }
    described = 0;
  }

  private void truncate(ByteBuffer message) {
    int count = message.getInt();
    message.get();
    for (int i = 0; i < count; i++) {
      TableDecoder table = tables.get(Integer.toUnsignedLong(message.getInt()));
      if (table != null && table.wants(commitLsn)) {
        table.truncate(commitLsn, origin);
        changes++;
      }
    }
    described = 0;
  }

  private static String string(ByteBuffer message) {
    int start = message.position();
    int length = 0;
    while (message.get() != 0) {
      length++;
    }
    return new String(message.array(), message.arrayOffset() + start, length, UTF_8);
  }
}

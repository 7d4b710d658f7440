package dev.firn.mysql.internal.log.reader;

import com.github.luben.zstd.ZstdInputStream;
import com.github.shyiko.mysql.binlog.event.GtidTaggedEventData;
import com.github.shyiko.mysql.binlog.event.MySqlGtid;
import com.github.shyiko.mysql.binlog.event.deserialization.GtidTaggedEventDataDeserializer;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.table.TableName;
import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/**
 * Reads the binlog as transactions, and tells a listener of their rows and of what their statements
 * do to tables. The log has transactions whole and in commit order, but for those of XA: their rows
 * come when they are prepared, so {@link PreparedXaTransactions} keeps them until their commit.
 */
public final class BinlogReader implements AutoCloseable {
  static final int FORMAT_DESCRIPTION = 15;

  private static final int ROTATE = 4;
  private static final int XID = 16;
  private static final int TABLE_MAP = 19;
  private static final int INCIDENT = 26;
  private static final int HEARTBEAT = 27;
  private static final int GTID = 33;
  private static final int ANONYMOUS_GTID = 34;
  private static final int XA_PREPARE = 38;
  private static final int TRANSACTION_PAYLOAD = 40;
  private static final int HEARTBEAT_V2 = 41;
  private static final int TAGGED_GTID = 42;
  private static final int MARIADB_GTID = 162;
  private static final int MARIADB_STANDALONE = 1;
  private static final int MARIADB_PREPARED = 64;
  private static final int ARTIFICIAL = 0x20;
  private static final int CHECKSUM_BYTES = 4;
  private static final int MAX_TABLE_MAPS = 10_000;
  private static final Duration POLL_TIMEOUT = Duration.ofSeconds(1);

  /** Takes what the transactions do, in order. */
  public interface Listener {
    /** Whether the table's rows are of any interest. */
    default boolean wantsRowsOf(TableName table) {
      return false;
    }

    default void onRows(BinlogTransaction transaction, RowsEvent rows) {}

    void onEffect(BinlogTransaction transaction, StatementEffect effect);
  }

  private final MySqlServer server;
  private final Listener listener;
  private final PreparedXaTransactions prepared;
  private final BinlogFetcher dump;
  private final Long2ObjectOpenHashMap<TableMapEvent> maps = new Long2ObjectOpenHashMap<>();
  private final CRC32 checksum = new CRC32();

  /** The tables that the open transaction has changed. */
  private final Set<TableName> touched = new HashSet<>();

  private BinlogOffset position;
  private FileOffset place = new FileOffset("unknown.0", 0);
  private @Nullable BinlogOffset limit;
  private @Nullable FileOffset stop;
  private @Nullable FileOffset lastEnd;
  private @Nullable BinlogTransaction open;
  private boolean checksums;
  private boolean grouped;
  private boolean skipping;
  private boolean stopped;

  /** Takes whether to wait for more at the log's end. */
  public BinlogReader(
      MySqlServer server,
      BinlogOffset from,
      boolean waits,
      Listener listener,
      PreparedXaTransactions prepared) {
    this.server = server;
    this.listener = listener;
    this.prepared = prepared;
    this.position = from;
    this.dump = BinlogFetcher.start(server.settings(), from, waits);
  }

  /** Reads the transactions that start before a place, and returns the position after them. */
  public static BinlogOffset scan(
      MySqlServer server,
      BinlogOffset from,
      FileOffset end,
      Listener listener,
      PreparedXaTransactions prepared) {
    BinlogOffset logged = from instanceof FileOffset ? end : server.committedOffset(true);
    try (BinlogReader reader = new BinlogReader(server, from, false, listener, prepared)) {
      reader.stop = end;
      while (!reader.stopped && (reader.isInsideTransaction() || !reader.place.isAtOrAfter(end))) {
        if (!reader.readNextEvent(POLL_TIMEOUT) && reader.dump.hasEnded()) {
          // The client cannot tell the log's end from a connection that was closed early.
          if (reader.isInsideTransaction() || !reader.position.isAtOrAfter(logged)) {
            throw new FirnException.OutsideFailure(
                "The binlog of %s ended early. Nothing is lost; try again."
                    .formatted(server.settings()));
          }
          break;
        }
      }
      return reader.position;
    }
  }

  /** After the last whole transaction. */
  public BinlogOffset position() {
    return position;
  }

  /** Where the last whole transaction ended, if there was one. */
  public Optional<FileOffset> lastEnd() {
    return Optional.ofNullable(lastEnd);
  }

  public boolean isInsideTransaction() {
    return open != null;
  }

  /**
   * Leaves out the transactions that a position does not include. Only those of other servers or
   * domains can come before its last one, and they have no row in common with it.
   */
  public void setLimit(@Nullable BinlogOffset newLimit) {
    limit = newLimit;
  }

  /** Reads one event. Returns false if none has come in time. */
  public boolean readNextEvent(Duration wait) {
    byte[] event = dump.next(wait);
    if (event == null) {
      return false;
    }
    int type = event[4] & 0xff;
    if (type == FORMAT_DESCRIPTION) {
      checksums = event[event.length - CHECKSUM_BYTES - 1] != 0;
    } else if (type == ROTATE) {
      // The first one comes before the format that would tell.
      readRotate(event, event.length - (hasChecksum(event) ? CHECKSUM_BYTES : 0));
      return true;
    } else if (type == HEARTBEAT || type == HEARTBEAT_V2) {
      return true;
    } else if (checksums && !hasChecksum(event)) {
      throw new FirnException.OutsideFailure(
          "The event after %s in the binlog of %s has a wrong checksum. Nothing is lost; try again."
              .formatted(place, server.settings()));
    }
    long end = Integer.toUnsignedLong(GrowableBytes.intLe(event, 13));
    if (end != 0 && (event[17] & ARTIFICIAL) == 0) {
      // Offsets have 32 bits, and a large transaction makes a file longer than that.
      long offset = (place.offset() & ~0xffffffffL) | end;
      place =
          place.withOffset(
              offset < place.offset() - Integer.MAX_VALUE ? offset + (1L << Integer.SIZE) : offset);
    }
    dispatch(type, event, event.length - (checksums ? CHECKSUM_BYTES : 0));
    if (open == null && position instanceof FileOffset) {
      position = place;
    }
    return true;
  }

  @Override
  public void close() {
    dump.close();
  }

  private boolean hasChecksum(byte[] event) {
    checksum.reset();
    checksum.update(event, 0, event.length - CHECKSUM_BYTES);
    return (int) checksum.getValue() == GrowableBytes.intLe(event, event.length - CHECKSUM_BYTES);
  }

  private void readRotate(byte[] event, int end) {
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES);
    long offset = cursor.readInteger(8);
    place = new FileOffset(cursor.readText(end - cursor.position()), offset);
    // Only a crash leaves a transaction open at a file's end, and then it did not commit.
    prepared.discard();
    if (open != null) {
      reportRolledBackTables();
      open = null;
    }
    position = position instanceof FileOffset ? place : position;
  }

  private void dispatch(int type, byte[] event, int end) {
    switch (type) {
      case GTID, ANONYMOUS_GTID, TAGGED_GTID, MARIADB_GTID -> readGtid(type, event, end);
      case QueryEvent.PLAIN, QueryEvent.LOAD, QueryEvent.COMPRESSED ->
          readStatement(QueryEvent.read(type, event, end, server.charsets()));
      case TABLE_MAP -> readTableMap(event, end);
      case TRANSACTION_PAYLOAD -> readCompressedTransaction(event, end);
      case XID -> endTransaction();
      case XA_PREPARE -> {
        boolean onePhase = event[BinlogFetcher.HEADER_BYTES] != 0;
        prepared.prepare(onePhase).ifPresent(this::deliver);
        endTransaction();
      }
      case INCIDENT -> readIncident();
      default -> {
        if (RowsEvent.operationOf(type) != null) {
          readRows(type, event, end);
        }
      }
    }
  }

  /** MySQL gives it a GTID, and MariaDB does not. */
  private void readIncident() {
    listener.onEffect(
        open != null ? open : new BinlogTransaction("", 0, 0, place, 0),
        StatementEffect.unloggedChange(
            StatementEffect.EVERY_TABLE,
            "the server has noted in its log that changes are missing there"));
    if (open != null && !grouped) {
      endTransaction();
    }
  }

  private void readGtid(int type, byte[] event, int end) {
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES);
    long micros = Integer.toUnsignedLong(GrowableBytes.intLe(event, 0)) * 1_000_000;
    String source;
    long number;
    grouped = false;
    prepared.discard();
    if (type == MARIADB_GTID) {
      number = cursor.readInteger(8);
      source = Long.toString(cursor.readInteger(4));
      int flags = cursor.readByte();
      grouped = (flags & MARIADB_STANDALONE) == 0;
      if ((flags & MARIADB_PREPARED) != 0) {
        prepared.start();
      }
    } else if (type == TAGGED_GTID) {
      GtidTaggedEventData tagged = parseTaggedGtid(event, end);
      MySqlGtid gtid = tagged.getMySqlGtid();
      source = gtid.getServerId() + ":" + gtid.getTag();
      number = gtid.getTransactionId();
      micros = tagged.getImmediateCommitTimestamp();
    } else {
      int uuid = cursor.skip(1).position();
      source =
          type == ANONYMOUS_GTID
              ? ""
              : new UUID(GrowableBytes.longBe(event, uuid), GrowableBytes.longBe(event, uuid + 8))
                  .toString();
      number = cursor.skip(16).readInteger(8);
      // After the logical clock comes the commit's time, whose top bit is a flag.
      micros = cursor.skip(17).position() + 7 <= end ? cursor.readInteger(7) & ~(1L << 55) : micros;
    }
    BinlogTransaction begun =
        new BinlogTransaction(
            source,
            Integer.toUnsignedLong(GrowableBytes.intLe(event, 5)),
            number,
            place.withOffset(place.offset() - event.length),
            micros);
    if (!(position instanceof FileOffset) && (source.isEmpty() || position.includes(begun))) {
      throw new FirnException.NeedsDecision(
          "The transaction at %s in the binlog of %s has no GTID, or one that is out of order. The lake was left as it is. Run firn recopy --all, and if such transactions are usual there, first set source.positions to file."
              .formatted(begun.start(), server.settings()));
    }
    stopped = stop != null && begun.start().isAtOrAfter(stop);
    skipping = limit != null && !limit.includes(begun);
    open = begun;
  }

  private static GtidTaggedEventData parseTaggedGtid(byte[] event, int end) {
    try {
      return new GtidTaggedEventDataDeserializer()
          .deserialize(
              new com.github.shyiko.mysql.binlog.io.ByteArrayInputStream(
                  Arrays.copyOfRange(event, BinlogFetcher.HEADER_BYTES, end)));
    } catch (IOException e) {
      throw new IllegalArgumentException(e);
    }
  }

  private BinlogTransaction openTransaction() {
    if (open == null) {
      throw new FirnException.BadSettings(
          "%s is inside a transaction of the binlog of %s. As source.start, give a position between two."
              .formatted(position, server.settings()));
    }
    return open;
  }

  private void readStatement(QueryEvent query) {
    BinlogTransaction transaction = openTransaction();
    String sql = query.sql();
    if (sql.equals("BEGIN")) {
      grouped = true;
    } else if (sql.equals("COMMIT")) {
      grouped = false;
    } else if (sql.equals("ROLLBACK") || sql.startsWith("ROLLBACK TO ")) {
      reportRolledBackTables();
      grouped = !sql.equals("ROLLBACK");
    } else if (sql.startsWith("XA START ")) {
      grouped = true;
      prepared.start();
    } else if (sql.startsWith("XA END ")) {
      prepared.name(sql.substring("XA END ".length()));
    } else if (sql.startsWith("XA COMMIT ")) {
      deliver(prepared.commit(sql.substring("XA COMMIT ".length()), transaction.start()));
      grouped = false;
    } else if (sql.startsWith("XA ROLLBACK ")) {
      prepared.rollBack(sql.substring("XA ROLLBACK ".length()));
      grouped = false;
    } else {
      grouped |= sql.endsWith(" START TRANSACTION");
      DdlParser.effects(query, server::normalizeName).forEach(this::report);
    }
    if (!grouped) {
      endTransaction();
    }
  }

  /**
   * The log has rows that were rolled back only where the transaction also changed a table that
   * cannot.
   */
  private void reportRolledBackTables() {
    touched.forEach(
        table ->
            report(
                StatementEffect.unloggedChange(
                    table, "the log has changes to it that were rolled back")));
  }

  private void report(StatementEffect effect) {
    if (!prepared.buffer(effect) && !skipping) {
      listener.onEffect(openTransaction(), effect);
    }
  }

  private void deliver(PreparedXaTransactions.XaChanges work) {
    if (!skipping) {
      work.rows().forEach(rows -> listener.onRows(openTransaction(), rows));
      work.effects().forEach(effect -> listener.onEffect(openTransaction(), effect));
    }
  }

  private void readTableMap(byte[] event, int end) {
    long id = PacketCursor.littleEndian(event, BinlogFetcher.HEADER_BYTES, 6);
    TableMapEvent known = maps.get(id);
    if (known == null || !known.isRepeatedBy(event, end)) {
      maps.put(id, new TableMapEvent(event, end, server));
    }
  }

  private void readRows(int type, byte[] event, int end) {
    BinlogTransaction transaction = openTransaction();
    // MariaDB ends some statements with an event that names no table and has no rows.
    TableMapEvent map = maps.get(PacketCursor.littleEndian(event, BinlogFetcher.HEADER_BYTES, 6));
    if (map != null && !skipping && listener.wantsRowsOf(map.name())) {
      touched.add(map.name());
      RowsEvent rows = RowsEvent.read(type, map, event, end);
      if (!prepared.buffer(rows)) {
        listener.onRows(transaction, rows);
      }
    }
  }

  /** MySQL's compressed transaction: some fields, and then its events in a zstd stream. */
  private void readCompressedTransaction(byte[] event, int end) {
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES);
    while (cursor.readPackedInteger() != 0) {
      cursor.skip((int) cursor.readPackedInteger());
    }
    try (DataInputStream input =
        new DataInputStream(
            new BufferedInputStream(
                new ZstdInputStream(
                    new ByteArrayInputStream(
                        event, cursor.position(), end - cursor.position()))))) {
      for (byte[] header = input.readNBytes(BinlogFetcher.HEADER_BYTES);
          header.length > 0;
          header = input.readNBytes(BinlogFetcher.HEADER_BYTES)) {
        byte[] inner = Arrays.copyOf(header, GrowableBytes.intLe(header, 9));
        input.readFully(inner, header.length, inner.length - header.length);
        dispatch(inner[4] & 0xff, inner, inner.length);
      }
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "The transaction before %s in the binlog of %s cannot be unpacked: %s."
              .formatted(place, server.settings(), Failures.describe(e)),
          e);
    }
  }

  private void endTransaction() {
    position = skipping ? position : position.plus(openTransaction(), place);
    lastEnd = place;
    open = null;
    touched.clear();
    if (maps.size() > MAX_TABLE_MAPS) {
      maps.clear();
    }
  }
}

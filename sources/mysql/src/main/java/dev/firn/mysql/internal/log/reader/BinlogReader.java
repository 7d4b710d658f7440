package dev.firn.mysql.internal.log.reader;

import com.github.luben.zstd.ZstdInputStream;
import com.github.shyiko.mysql.binlog.event.GtidTaggedEventData;
import com.github.shyiko.mysql.binlog.event.MySqlGtid;
import com.github.shyiko.mysql.binlog.event.deserialization.GtidTaggedEventDataDeserializer;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.PacketCursor;
import dev.firn.mysql.internal.connection.RowSizeLimit;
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
import java.time.Instant;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/**
 * Reads the binlog as transactions, and tells a listener of their rows and of what their statements
 * do to tables. The log has transactions whole and in commit order, except XA transactions: their
 * rows come when they are prepared, so {@link PreparedXaTransactions} keeps them until their
 * commit.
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

  /** Receives the transactions' rows and statement effects, in order. */
  public interface Listener {
    /** Whether the table's rows are of any interest. */
    default boolean wantsRowsOf(TableName table) {
      return false;
    }

    default void onRows(BinlogTransaction transaction, RowsEvent rows) {}

    void onEffect(BinlogTransaction transaction, StatementEffect effect);
  }

  private final MySqlServer server;
  private final long serverId;
  private final Listener listener;
  private final PreparedXaTransactions xaTransactions;
  private final BinlogFetcher fetcher;
  private final Long2ObjectOpenHashMap<TableMapEvent> tableMaps = new Long2ObjectOpenHashMap<>();
  private final CRC32 checksum = new CRC32();
  private final ReplicatedTime replicatedTime = new ReplicatedTime();
  private final long maxRowBytes = RowSizeLimit.maxBytes();

  /** The tables that the open transaction has changed. */
  private final Set<TableName> changedTables = new HashSet<>();

  private BinlogOffset position;
  private FileOffset fileOffset = new FileOffset("unknown.0", 0);
  private @Nullable BinlogOffset limit;
  private @Nullable FileOffset stop;
  private @Nullable FileOffset lastEnd;
  private @Nullable BinlogTransaction transactionInProgress;
  private boolean hasChecksums;

  /** When the open transaction was first committed, on whichever server. */
  private long originalMicros;

  private boolean hasSkipped;
  private boolean awaitsCommit;
  private boolean skipping;
  private boolean stopped;

  /**
   * @param waits whether to wait for more events at the log's end
   */
  public BinlogReader(
      MySqlServer server,
      BinlogOffset from,
      boolean waits,
      Listener listener,
      PreparedXaTransactions xaTransactions) {
    this.server = server;
    this.serverId = Long.parseLong(server.variable("server_id"));
    this.listener = listener;
    this.xaTransactions = xaTransactions;
    this.position = from;
    this.fetcher = BinlogFetcher.start(server.settings(), from, waits);
  }

  /** Reads the transactions that start before {@code end}, and returns the offset after them. */
  public static BinlogOffset scan(
      MySqlServer server,
      BinlogOffset from,
      FileOffset end,
      Listener listener,
      PreparedXaTransactions xaTransactions) {
    BinlogOffset logged = from instanceof FileOffset ? end : server.committedOffset(true);
    try (BinlogReader reader = new BinlogReader(server, from, false, listener, xaTransactions)) {
      reader.stop = end;
      while (!reader.stopped
          && (reader.isInsideTransaction() || !reader.fileOffset.isAtOrAfter(end))) {
        if (reader.readNextEvent(POLL_TIMEOUT)) {
          server.settings().sockets().progressed();
        } else if (reader.fetcher.hasEnded()) {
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

  /** The offset after the last whole transaction. */
  public BinlogOffset position() {
    return position;
  }

  /** Where the last whole transaction ended, if there was one. */
  public Optional<FileOffset> lastEnd() {
    return Optional.ofNullable(lastEnd);
  }

  /** See {@link ReplicatedTime}. */
  public Optional<Instant> lastReplicatedTime() {
    return replicatedTime.get();
  }

  public boolean isInsideTransaction() {
    return transactionInProgress != null;
  }

  /**
   * Skips the transactions that the limit does not include. Those that come before the limit's last
   * transaction are from other servers or domains, and have no row in common with it.
   */
  public void setLimit(@Nullable BinlogOffset newLimit) {
    limit = newLimit;
  }

  /** Reads one event. Returns false if none has come in time. */
  public boolean readNextEvent(Duration wait) {
    byte[] event = fetcher.next(wait);
    if (event == null) {
      return false;
    }
    int type = event[4] & 0xff;
    if (type == FORMAT_DESCRIPTION) {
      hasChecksums = event[event.length - CHECKSUM_BYTES - 1] != 0;
    } else if (type == ROTATE) {
      // The first rotate event comes before the format description, which says whether events have
      // checksums.
      readRotate(event, event.length - (hasChecksum(event) ? CHECKSUM_BYTES : 0));
      return true;
    } else if (type == HEARTBEAT || type == HEARTBEAT_V2) {
      return true;
    } else if (hasChecksums && !EventPacketReader.isCut(event) && !hasChecksum(event)) {
      throw new FirnException.OutsideFailure(
          "The event after %s in the binlog of %s has a wrong checksum. Nothing is lost; try again."
              .formatted(fileOffset, server.settings()));
    }
    long end = Integer.toUnsignedLong(GrowableBytes.intLe(event, 13));
    if (end != 0 && (event[17] & ARTIFICIAL) == 0) {
      // Offsets have 32 bits, and a large transaction makes a file longer than that.
      long offset = (fileOffset.offset() & ~0xffffffffL) | end;
      fileOffset =
          fileOffset.withOffset(
              offset < fileOffset.offset() - Integer.MAX_VALUE
                  ? offset + (1L << Integer.SIZE)
                  : offset);
    }
    dispatch(type, event, event.length - (hasChecksums ? CHECKSUM_BYTES : 0));
    if (transactionInProgress == null && position instanceof FileOffset) {
      position = fileOffset;
    }
    return true;
  }

  @Override
  public void close() {
    fetcher.close();
  }

  private boolean hasChecksum(byte[] event) {
    checksum.reset();
    checksum.update(event, 0, event.length - CHECKSUM_BYTES);
    return (int) checksum.getValue() == GrowableBytes.intLe(event, event.length - CHECKSUM_BYTES);
  }

  private void readRotate(byte[] event, int end) {
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES);
    long offset = cursor.readInteger(8);
    fileOffset = new FileOffset(cursor.readText(end - cursor.position()), offset);
    // Only a crash leaves a transaction open at a file's end, and then it did not commit.
    xaTransactions.discard();
    if (transactionInProgress != null) {
      reportRolledBackTables();
      transactionInProgress = null;
    }
    position = position instanceof FileOffset ? fileOffset : position;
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
        xaTransactions.prepare(onePhase).ifPresent(this::deliver);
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

  /** MySQL logs an incident inside a transaction with a GTID, and MariaDB outside any. */
  private void readIncident() {
    listener.onEffect(
        transactionInProgress != null
            ? transactionInProgress
            : new BinlogTransaction("", 0, 0, fileOffset, 0),
        StatementEffect.unloggedChange(
            StatementEffect.EVERY_TABLE,
            "the server has noted in its log that changes are missing there"));
    if (transactionInProgress != null && !awaitsCommit) {
      endTransaction();
    }
  }

  private void readGtid(int type, byte[] event, int end) {
    PacketCursor cursor = new PacketCursor(event, BinlogFetcher.HEADER_BYTES);
    long micros = Integer.toUnsignedLong(GrowableBytes.intLe(event, 0)) * 1_000_000;
    String source;
    long number;
    // The header has the second in which the statement began, which is no later.
    originalMicros = micros;
    awaitsCommit = false;
    xaTransactions.discard();
    if (type == MARIADB_GTID) {
      number = cursor.readInteger(8);
      source = Long.toString(cursor.readInteger(4));
      int flags = cursor.readByte();
      awaitsCommit = (flags & MARIADB_STANDALONE) == 0;
      if ((flags & MARIADB_PREPARED) != 0) {
        xaTransactions.start();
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
      if (cursor.skip(17).position() + 7 <= end) {
        long flagged = cursor.readInteger(7);
        micros = flagged & ~(1L << 55);
        // The flag says that the time on the first server follows, which is 0 if it is not known.
        long original = flagged == micros ? micros : cursor.readInteger(7);
        originalMicros = original == 0 ? originalMicros : original;
      }
    }
    BinlogTransaction begun =
        new BinlogTransaction(
            source,
            Integer.toUnsignedLong(GrowableBytes.intLe(event, 5)),
            number,
            fileOffset.withOffset(fileOffset.offset() - event.length),
            micros);
    if (!(position instanceof FileOffset) && (source.isEmpty() || position.includes(begun))) {
      throw new FirnException.NeedsDecision(
          "The transaction at %s in the binlog of %s has no GTID, or one that is out of order. The lake was left as it is. Run firn recopy --all, and if such transactions are usual there, first set source.positions to file."
              .formatted(begun.start(), server.settings()));
    }
    stopped = stop != null && begun.start().isAtOrAfter(stop);
    skipping = limit != null && !limit.includes(begun);
    transactionInProgress = begun;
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
    if (transactionInProgress == null) {
      throw new FirnException.BadSettings(
          "%s is inside a transaction of the binlog of %s. As source.start, give a position between two."
              .formatted(position, server.settings()));
    }
    return transactionInProgress;
  }

  private void readStatement(QueryEvent query) {
    BinlogTransaction transaction = openTransaction();
    String sql = query.sql();
    if (sql.equals("BEGIN")) {
      awaitsCommit = true;
    } else if (sql.equals("COMMIT")) {
      awaitsCommit = false;
    } else if (sql.equals("ROLLBACK") || sql.startsWith("ROLLBACK TO ")) {
      reportRolledBackTables();
      awaitsCommit = !sql.equals("ROLLBACK");
    } else if (sql.startsWith("XA START ")) {
      awaitsCommit = true;
      xaTransactions.start();
    } else if (sql.startsWith("XA END ")) {
      xaTransactions.setXid(sql.substring("XA END ".length()));
    } else if (sql.startsWith("XA COMMIT ")) {
      deliver(xaTransactions.commit(sql.substring("XA COMMIT ".length()), transaction.start()));
      awaitsCommit = false;
    } else if (sql.startsWith("XA ROLLBACK ")) {
      xaTransactions.rollBack(sql.substring("XA ROLLBACK ".length()));
      awaitsCommit = false;
    } else {
      awaitsCommit |= sql.endsWith(" START TRANSACTION");
      DdlParser.effects(query, server::normalizeName).forEach(this::report);
    }
    if (!awaitsCommit) {
      endTransaction();
    }
  }

  /**
   * The binlog has rolled-back rows only if the transaction also changed a non-transactional table.
   * Their tables must be copied again.
   */
  private void reportRolledBackTables() {
    changedTables.forEach(
        table ->
            report(
                StatementEffect.unloggedChange(
                    table, "the log has changes to it that were rolled back")));
  }

  private void report(StatementEffect effect) {
    if (!xaTransactions.buffer(effect) && !skipping) {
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
    TableMapEvent known = tableMaps.get(id);
    if (known == null || !known.isRepeatedBy(event, end)) {
      tableMaps.put(id, new TableMapEvent(event, end, server));
    }
  }

  private void readRows(int type, byte[] event, int end) {
    BinlogTransaction transaction = openTransaction();
    // MariaDB ends some statements with an event that names no table and has no rows.
    TableMapEvent map =
        tableMaps.get(PacketCursor.littleEndian(event, BinlogFetcher.HEADER_BYTES, 6));
    if (map != null && !skipping && listener.wantsRowsOf(map.name())) {
      changedTables.add(map.name());
      RowsEvent rows = RowsEvent.read(type, map, event, end);
      if (!xaTransactions.buffer(rows)) {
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
        byte[] inner = Arrays.copyOf(header, EventPacketReader.keptSize(header, maxRowBytes));
        input.readFully(inner, header.length, inner.length - header.length);
        input.skipNBytes(EventPacketReader.sizeOf(inner) - inner.length);
        dispatch(inner[4] & 0xff, inner, inner.length);
      }
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "The transaction before %s in the binlog of %s cannot be unpacked: %s."
              .formatted(fileOffset, server.settings(), Failures.describe(e)),
          e);
    }
  }

  private void endTransaction() {
    position = skipping ? position : position.plus(openTransaction(), fileOffset);
    lastEnd = fileOffset;
    hasSkipped |= skipping;
    if (!hasSkipped && openTransaction().serverId() != serverId) {
      replicatedTime.add(openTransaction(), originalMicros);
    }
    transactionInProgress = null;
    changedTables.clear();
    if (tableMaps.size() > MAX_TABLE_MAPS) {
      tableMaps.clear();
    }
  }
}

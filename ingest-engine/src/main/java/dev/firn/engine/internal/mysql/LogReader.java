package dev.firn.engine.internal.mysql;

import com.github.luben.zstd.ZstdInputStream;
import com.github.shyiko.mysql.binlog.event.GtidTaggedEventData;
import com.github.shyiko.mysql.binlog.event.MySqlGtid;
import com.github.shyiko.mysql.binlog.event.deserialization.GtidTaggedEventDataDeserializer;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.source.TableName;
import dev.firn.feed.internal.Bytes;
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
 * come when they are prepared, so {@link PreparedXa} keeps them until their commit.
 */
final class LogReader implements AutoCloseable {
  static final int FORMAT = 15;

  private static final int ROTATE = 4;
  private static final int COMMIT = 16;
  private static final int TABLE_MAP = 19;
  private static final int INCIDENT = 26;
  private static final int HEARTBEAT = 27;
  private static final int GTID = 33;
  private static final int NO_GTID = 34;
  private static final int XA_PREPARE = 38;
  private static final int PAYLOAD = 40;
  private static final int NEW_HEARTBEAT = 41;
  private static final int TAGGED_GTID = 42;
  private static final int MARIADB_GTID = 162;
  private static final int MARIADB_STANDALONE = 1;
  private static final int MARIADB_PREPARED = 64;
  private static final int ARTIFICIAL = 0x20;
  private static final int CHECKSUM_BYTES = 4;
  private static final int MOST_TABLE_MAPS = 10_000;
  private static final Duration POLL = Duration.ofSeconds(1);

  /** Takes what the transactions do, in order. */
  interface Listener {
    /** Whether the table's rows are of any interest. */
    default boolean wants(TableName table) {
      return false;
    }

    default void rows(Begin transaction, RowsEvent rows) {}

    void effect(Begin transaction, Effect effect);
  }

  private final Server server;
  private final Listener listener;
  private final PreparedXa prepared;
  private final Dump dump;
  private final Long2ObjectOpenHashMap<TableMap> maps = new Long2ObjectOpenHashMap<>();
  private final CRC32 checksum = new CRC32();

  /** The tables that the open transaction has changed. */
  private final Set<TableName> touched = new HashSet<>();

  private Progress position;
  private Coordinates place = new Coordinates("unknown.0", 0);
  private @Nullable Progress limit;
  private @Nullable Coordinates stop;
  private @Nullable Coordinates lastEnd;
  private @Nullable Begin open;
  private boolean checksums;
  private boolean grouped;
  private boolean skipping;
  private boolean stopped;

  /** Takes whether to wait for more at the log's end. */
  LogReader(Server server, Progress from, boolean waits, Listener listener, PreparedXa prepared) {
    this.server = server;
    this.listener = listener;
    this.prepared = prepared;
    this.position = from;
    this.dump = Dump.start(server.settings(), from, waits);
  }

  /** Reads the transactions that start before a place, and returns the position after them. */
  static Progress scan(
      Server server, Progress from, Coordinates end, Listener listener, PreparedXa prepared) {
    Progress logged = from instanceof Coordinates ? end : server.mark(true);
    try (LogReader reader = new LogReader(server, from, false, listener, prepared)) {
      reader.stop = end;
      while (!reader.stopped && (reader.isInside() || !reader.place.covers(end))) {
        if (!reader.next(POLL) && reader.dump.hasEnded()) {
          // The client cannot tell the log's end from a connection that was closed early.
          if (reader.isInside() || !reader.position.covers(logged)) {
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
  Progress position() {
    return position;
  }

  /** Where the last whole transaction ended, if there was one. */
  Optional<Coordinates> lastEnd() {
    return Optional.ofNullable(lastEnd);
  }

  boolean isInside() {
    return open != null;
  }

  /**
   * Leaves out the transactions that a position does not include. Only those of other servers or
   * domains can come before its last one, and they have no row in common with it.
   */
  void keepWithin(@Nullable Progress newLimit) {
    limit = newLimit;
  }

  /** Reads one event. Returns false if none has come in time. */
  boolean next(Duration wait) {
    byte[] event = dump.next(wait);
    if (event == null) {
      return false;
    }
    int type = event[4] & 0xff;
    if (type == FORMAT) {
      checksums = event[event.length - CHECKSUM_BYTES - 1] != 0;
    } else if (type == ROTATE) {
      // The first one comes before the format that would tell.
      rotate(event, event.length - (hasChecksum(event) ? CHECKSUM_BYTES : 0));
      return true;
    } else if (type == HEARTBEAT || type == NEW_HEARTBEAT) {
      return true;
    } else if (checksums && !hasChecksum(event)) {
      throw new FirnException.OutsideFailure(
          "The event after %s in the binlog of %s has a wrong checksum. Nothing is lost; try again."
              .formatted(place, server.settings()));
    }
    long end = Integer.toUnsignedLong(Bytes.intLe(event, 13));
    if (end != 0 && (event[17] & ARTIFICIAL) == 0) {
      // Offsets have 32 bits, and a large transaction makes a file longer than that.
      long offset = (place.offset() & ~0xffffffffL) | end;
      place =
          place.at(
              offset < place.offset() - Integer.MAX_VALUE ? offset + (1L << Integer.SIZE) : offset);
    }
    read(type, event, event.length - (checksums ? CHECKSUM_BYTES : 0));
    if (open == null && position instanceof Coordinates) {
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
    return (int) checksum.getValue() == Bytes.intLe(event, event.length - CHECKSUM_BYTES);
  }

  private void rotate(byte[] event, int end) {
    Cursor cursor = new Cursor(event, Dump.HEADER_BYTES);
    long offset = cursor.number(8);
    place = new Coordinates(cursor.text(end - cursor.at()), offset);
    // Only a crash leaves a transaction open at a file's end, and then it did not commit.
    prepared.discard();
    if (open != null) {
      undo();
      open = null;
    }
    position = position instanceof Coordinates ? place : position;
  }

  private void read(int type, byte[] event, int end) {
    switch (type) {
      case GTID, NO_GTID, TAGGED_GTID, MARIADB_GTID -> begin(type, event, end);
      case QueryEvent.PLAIN, QueryEvent.LOAD, QueryEvent.COMPRESSED ->
          statement(QueryEvent.read(type, event, end, server.charsets()));
      case TABLE_MAP -> map(event, end);
      case PAYLOAD -> unpack(event, end);
      case COMMIT -> finish();
      case XA_PREPARE -> {
        boolean onePhase = event[Dump.HEADER_BYTES] != 0;
        prepared.prepare(onePhase).ifPresent(this::deliver);
        finish();
      }
      case INCIDENT -> incident();
      default -> {
        if (RowsEvent.operationOf(type) != null) {
          rows(type, event, end);
        }
      }
    }
  }

  /** MySQL gives it a GTID, and MariaDB does not. */
  private void incident() {
    listener.effect(
        open != null ? open : new Begin("", 0, 0, place, 0),
        Effect.spoiling(
            Effect.EVERY_TABLE, "the server has noted in its log that changes are missing there"));
    if (open != null && !grouped) {
      finish();
    }
  }

  private void begin(int type, byte[] event, int end) {
    Cursor cursor = new Cursor(event, Dump.HEADER_BYTES);
    long micros = Integer.toUnsignedLong(Bytes.intLe(event, 0)) * 1_000_000;
    String source;
    long number;
    grouped = false;
    prepared.discard();
    if (type == MARIADB_GTID) {
      number = cursor.number(8);
      source = Long.toString(cursor.number(4));
      int flags = cursor.next();
      grouped = (flags & MARIADB_STANDALONE) == 0;
      if ((flags & MARIADB_PREPARED) != 0) {
        prepared.start();
      }
    } else if (type == TAGGED_GTID) {
      GtidTaggedEventData tagged = tagged(event, end);
      MySqlGtid gtid = tagged.getMySqlGtid();
      source = gtid.getServerId() + ":" + gtid.getTag();
      number = gtid.getTransactionId();
      micros = tagged.getImmediateCommitTimestamp();
    } else {
      int uuid = cursor.skip(1).at();
      source =
          type == NO_GTID
              ? ""
              : new UUID(Bytes.longBe(event, uuid), Bytes.longBe(event, uuid + 8)).toString();
      number = cursor.skip(16).number(8);
      // After the logical clock comes the commit's time, whose top bit is a flag.
      micros = cursor.skip(17).at() + 7 <= end ? cursor.number(7) & ~(1L << 55) : micros;
    }
    Begin begun =
        new Begin(
            source,
            Integer.toUnsignedLong(Bytes.intLe(event, 5)),
            number,
            place.at(place.offset() - event.length),
            micros);
    if (!(position instanceof Coordinates) && (source.isEmpty() || position.includes(begun))) {
      throw new FirnException.NeedsDecision(
          "The transaction at %s in the binlog of %s has no GTID, or one that is out of order. The lake was left as it is. Run firn recopy --all, and if such transactions are usual there, first set source.positions to file."
              .formatted(begun.start(), server.settings()));
    }
    stopped = stop != null && begun.start().covers(stop);
    skipping = limit != null && !limit.includes(begun);
    open = begun;
  }

  private static GtidTaggedEventData tagged(byte[] event, int end) {
    try {
      return new GtidTaggedEventDataDeserializer()
          .deserialize(
              new com.github.shyiko.mysql.binlog.io.ByteArrayInputStream(
                  Arrays.copyOfRange(event, Dump.HEADER_BYTES, end)));
    } catch (IOException e) {
      throw new IllegalArgumentException(e);
    }
  }

  private Begin transaction() {
    if (open == null) {
      throw new FirnException.BadSettings(
          "%s is inside a transaction of the binlog of %s. As source.start, give a position between two."
              .formatted(position, server.settings()));
    }
    return open;
  }

  private void statement(QueryEvent query) {
    Begin transaction = transaction();
    String sql = query.sql();
    if (sql.equals("BEGIN")) {
      grouped = true;
    } else if (sql.equals("COMMIT")) {
      grouped = false;
    } else if (sql.equals("ROLLBACK") || sql.startsWith("ROLLBACK TO ")) {
      undo();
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
      Statements.effects(query, server::fold).forEach(this::tell);
    }
    if (!grouped) {
      finish();
    }
  }

  /**
   * The log has rows that were rolled back only where the transaction also changed a table that
   * cannot.
   */
  private void undo() {
    touched.forEach(
        table -> tell(Effect.spoiling(table, "the log has changes to it that were rolled back")));
  }

  private void tell(Effect effect) {
    if (!prepared.keep(effect) && !skipping) {
      listener.effect(transaction(), effect);
    }
  }

  private void deliver(PreparedXa.Work work) {
    if (!skipping) {
      work.rows().forEach(rows -> listener.rows(transaction(), rows));
      work.effects().forEach(effect -> listener.effect(transaction(), effect));
    }
  }

  private void map(byte[] event, int end) {
    long id = Cursor.littleEndian(event, Dump.HEADER_BYTES, 6);
    TableMap known = maps.get(id);
    if (known == null || !known.isRepeatedBy(event, end)) {
      maps.put(id, new TableMap(event, end, server));
    }
  }

  private void rows(int type, byte[] event, int end) {
    Begin transaction = transaction();
    // MariaDB ends some statements with an event that names no table and has no rows.
    TableMap map = maps.get(Cursor.littleEndian(event, Dump.HEADER_BYTES, 6));
    if (map != null && !skipping && listener.wants(map.name())) {
      touched.add(map.name());
      RowsEvent rows = RowsEvent.read(type, map, event, end);
      if (!prepared.keep(rows)) {
        listener.rows(transaction, rows);
      }
    }
  }

  /** MySQL's compressed transaction: some fields, and then its events in a zstd stream. */
  private void unpack(byte[] event, int end) {
    Cursor cursor = new Cursor(event, Dump.HEADER_BYTES);
    while (cursor.packed() != 0) {
      cursor.skip((int) cursor.packed());
    }
    try (DataInputStream input =
        new DataInputStream(
            new BufferedInputStream(
                new ZstdInputStream(
                    new ByteArrayInputStream(event, cursor.at(), end - cursor.at()))))) {
      for (byte[] header = input.readNBytes(Dump.HEADER_BYTES);
          header.length > 0;
          header = input.readNBytes(Dump.HEADER_BYTES)) {
        byte[] inner = Arrays.copyOf(header, Bytes.intLe(header, 9));
        input.readFully(inner, header.length, inner.length - header.length);
        read(inner[4] & 0xff, inner, inner.length);
      }
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "The transaction before %s in the binlog of %s cannot be unpacked: %s."
              .formatted(place, server.settings(), Failures.describe(e)),
          e);
    }
  }

  private void finish() {
    position = skipping ? position : position.plus(transaction(), place);
    lastEnd = place;
    open = null;
    touched.clear();
    if (maps.size() > MOST_TABLE_MAPS) {
      maps.clear();
    }
  }
}

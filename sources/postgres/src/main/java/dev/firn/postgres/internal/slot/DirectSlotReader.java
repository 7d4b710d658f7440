package dev.firn.postgres.internal.slot;

import dev.firn.postgres.internal.connection.PgjdbcInternals;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.source.jdbc.WatchedSocket;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.postgresql.copy.CopyDual;
import org.postgresql.core.PGStream;

/**
 * Reads a slot over the replication protocol, without Debezium. The JDBC driver opens the stream,
 * and afterwards only reads errors and notices, because it would allocate an array and take a lock
 * for each message.
 *
 * <p>The server sends each message on its own. While the reader keeps up, each becomes a TCP
 * packet, which doubles the server's CPU time. So whenever it has caught up, this reader pauses:
 * the TCP window fills, and what the server sends meanwhile is joined into large packets.
 */
public final class DirectSlotReader implements SlotReader {
  private static final int CHUNK_BYTES = 128 << 10;
  private static final long PAUSE_NANOS = 10_000_000;

  /**
   * A small TCP window fills sooner. It is used only on loopback, as across a network it would
   * limit the rate.
   */
  private static final int LOOPBACK_WINDOW_BYTES = 64 << 10;

  /** The header of an XLogData message: two positions and a time. */
  private static final int LOG_HEADER_BYTES = 3 * Long.BYTES;

  private static final int STATUS_BYTES = 1 + 4 * Long.BYTES + 1;

  private final ChunkQueue queue = new ChunkQueue();
  private final PostgresSession session;
  private final CopyDual copy;
  private final PGStream stream;
  private final InputStream input;
  private final boolean pausesWhenCaughtUp;
  private final Thread thread = new Thread(this::readLoop, "firn-log");
  private final ScheduledExecutorService heartbeat =
      Executors.newSingleThreadScheduledExecutor(task -> new Thread(task, "firn-log-status"));
  private final ByteBuffer chunk = ByteBuffer.allocate(CHUNK_BYTES);

  /** Whether the chunk has the end of a transaction, for which the engine may be waiting. */
  private boolean hasTransactionEnd;

  private volatile long received;
  private volatile long acknowledged;

  private DirectSlotReader(PostgresSession session, CopyDual copy)
      throws SQLException, IOException {
    this.session = session;
    this.copy = copy;
    PgjdbcInternals driver = new PgjdbcInternals();
    this.stream = driver.stream(session);
    Socket socket = stream.getSocket();
    // A TLS socket cannot tell how many bytes have arrived.
    this.pausesWhenCaughtUp = socket instanceof WatchedSocket plain && !plain.isEncrypted();
    this.input = driver.input(stream);
    if (socket.getInetAddress().isLoopbackAddress()) {
      socket.setReceiveBufferSize(LOOPBACK_WINDOW_BYTES);
    }
  }

  /**
   * Opens the stream, and reads it on a thread of its own.
   *
   * @param keepAlive how often to tell the server that the reader is there, and to ask the same of
   *     it
   */
  public static SlotReader start(
      PostgresServer server, String name, String publication, long from, Duration keepAlive) {
    PostgresSession session = server.openForReplication();
    LogInput.install(session);
    try {
      DirectSlotReader reader =
          new DirectSlotReader(
              session,
              session
                  .copyApi()
                  .copyDual(
                      "START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%s', messages 'true')"
                          .formatted(PostgresSql.identifier(name), Lsn.format(from), publication)));
      reader.thread.start();
      reader.scheduleStatusUpdates(keepAlive);
      return reader;
    } catch (SQLException | IOException e) {
      session.abort();
      throw session.translate(
          e instanceof IOException cause
              ? PostgresSession.connectionFailure("while the log was read", cause)
              : (SQLException) e);
    }
  }

  @Override
  public ChunkQueue queue() {
    return queue;
  }

  @Override
  public void acknowledge(long lsn) {
    acknowledged = lsn;
    heartbeat.execute(
        () -> {
          sendStatus(lsn, lsn, false);
          sendStatus(false);
        });
  }

  @Override
  public boolean isRunning() {
    return thread.isAlive();
  }

  @Override
  public void close() {
    heartbeat.shutdownNow();
    queue.discard();
    send(ByteBuffer.allocate(1 + Integer.BYTES).put((byte) 'X').putInt(Integer.BYTES));
    session.abort();
  }

  @SuppressWarnings("FutureReturnValueIgnored") // failures go to the queue
  private void scheduleStatusUpdates(Duration interval) {
    heartbeat.scheduleWithFixedDelay(
        () -> sendStatus(true), interval.toMillis(), interval.toMillis(), TimeUnit.MILLISECONDS);
  }

  private void readLoop() {
    try {
      while (!queue.isDiscarded()) {
        if (peekMessageType() == 'd') {
          stream.receiveChar();
          int length = stream.receiveInteger4() - Integer.BYTES;
          readData(length);
        } else {
          readThroughDriver();
        }
      }
    } catch (IOException e) {
      queue.fail(PostgresSession.connectionFailure("while the log was read", e));
    } catch (SQLException | InterruptedException | RuntimeException | Error e) {
      queue.fail(e);
    }
  }

  private int peekMessageType() throws IOException, InterruptedException {
    if (input.available() == 0) {
      if (hasTransactionEnd) {
        flush();
      }
      if (pausesWhenCaughtUp) {
        LockSupport.parkNanos(PAUSE_NANOS);
      }
    }
    return stream.peekChar();
  }

  @SuppressWarnings("ByteBufferBackingArray") // allocated here
  private void readData(int length) throws IOException, InterruptedException {
    if (stream.receiveChar() != 'w') {
      readKeepalive(ByteBuffer.wrap(stream.receive(length - 1)));
      return;
    }
    stream.skip(LOG_HEADER_BYTES);
    int size = length - 1 - LOG_HEADER_BYTES;
    ByteBuffer target = reserve(size);
    stream.receive(target.array(), target.position(), size);
    finishMessage(target, size);
  }

  /**
   * Lets the driver read a message that is not data. It throws for an error; after a notice it
   * returns the next data message.
   */
  private void readThroughDriver() throws SQLException, InterruptedException {
    byte[] data;
    try {
      data = copy.readFromCopy();
    } catch (SQLException e) {
      if (StatementErrors.isUndecodable(e)) {
        ByteBuffer target = reserve(1);
        finishMessage(target.put(target.position(), UNDECODABLE), 1);
        flush();
      }
      throw e;
    }
    if (data == null) {
      throw new SQLException("the server ended the replication stream", "08006");
    }
    if (data[0] != 'w') {
      readKeepalive(ByteBuffer.wrap(data, 1, data.length - 1));
      return;
    }
    int size = data.length - 1 - LOG_HEADER_BYTES;
    ByteBuffer target = reserve(size);
    finishMessage(target.put(target.position(), data, data.length - size, size), size);
  }

  private void readKeepalive(ByteBuffer message) throws InterruptedException {
    received = message.getLong();
    ByteBuffer target = reserve(1 + Long.BYTES);
    finishMessage(
        target.put(target.position(), KEEPALIVE).putLong(target.position() + 1, received),
        1 + Long.BYTES);
    boolean wantsReply = message.get(message.position() + Long.BYTES) != 0;
    if (wantsReply) {
      sendStatus(false);
    }
  }

  /**
   * Writes a message's length, and returns the buffer positioned for its content. A large message
   * gets a chunk of its own.
   */
  private ByteBuffer reserve(int size) throws InterruptedException {
    if (Integer.BYTES + size > chunk.remaining()) {
      flush();
    }
    return (Integer.BYTES + size > CHUNK_BYTES ? ByteBuffer.allocate(Integer.BYTES + size) : chunk)
        .putInt(size);
  }

  private void finishMessage(ByteBuffer target, int size) throws InterruptedException {
    byte kind = target.get(target.position());
    hasTransactionEnd |= kind == 'C' || kind == KEEPALIVE;
    target.position(target.position() + size);
    if (target.capacity() > CHUNK_BYTES) {
      enqueue(target.flip());
    }
  }

  private void flush() throws InterruptedException {
    hasTransactionEnd = false;
    if (chunk.position() > 0) {
      enqueue(ByteBuffer.wrap(Arrays.copyOf(chunk.array(), chunk.position())));
      chunk.clear();
    }
  }

  private void enqueue(ByteBuffer full) throws InterruptedException {
    queue.reserve(full.remaining());
    queue.put(full);
    queue.awaitCapacity();
  }

  /** Reports no flushed position; {@link SlotReader} says why. */
  private void sendStatus(boolean wantsReply) {
    sendStatus(received, 0, wantsReply);
  }

  private void sendStatus(long written, long flushed, boolean wantsReply) {
    send(
        ByteBuffer.allocate(1 + Integer.BYTES + STATUS_BYTES)
            .put((byte) 'd')
            .putInt(Integer.BYTES + STATUS_BYTES)
            .put((byte) 'r')
            .putLong(written)
            .putLong(flushed)
            .putLong(acknowledged)
            .putLong(System.currentTimeMillis() * 1000 - MICROS_UNTIL_2000)
            .put((byte) (wantsReply ? 1 : 0)));
  }

  @SuppressWarnings("ByteBufferBackingArray") // allocated here
  private synchronized void send(ByteBuffer message) {
    try {
      stream.send(message.array());
      stream.flush();
    } catch (IOException e) {
      queue.fail(PostgresSession.connectionFailure("while the log was read", e));
    }
  }
}

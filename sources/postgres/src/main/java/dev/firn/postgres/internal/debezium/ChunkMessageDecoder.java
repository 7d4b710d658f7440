package dev.firn.postgres.internal.debezium;

import dev.firn.postgres.internal.slot.ChunkQueue;
import dev.firn.postgres.internal.slot.SlotReader;
import io.debezium.connector.postgresql.TypeRegistry;
import io.debezium.connector.postgresql.connection.LogicalDecodingMessage;
import io.debezium.connector.postgresql.connection.Lsn;
import io.debezium.connector.postgresql.connection.MessageDecoder;
import io.debezium.connector.postgresql.connection.ReplicationMessage;
import io.debezium.connector.postgresql.connection.ReplicationStream;
import io.debezium.connector.postgresql.connection.WalPositionLocator;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.time.Instant;
import java.util.Arrays;
import java.util.function.Function;
import org.postgresql.replication.PGReplicationStream;
import org.postgresql.replication.fluent.logical.ChainedLogicalStreamBuilder;

/**
 * Takes the place of Debezium's pgoutput decoder, and passes the messages on undecoded. Each
 * Debezium record holds one chunk: a transaction, or a piece of a large one, with each message
 * preceded by its length.
 *
 * <p>Debezium's own decoder cannot keep a table equal to its source. It reads old rows with today's
 * column types and keys, stops at columns that differ only by case, drops the relation's id that
 * tells a renamed table from a new one, and changes some values before a converter can see them. It
 * also makes dozens of objects a row on one thread.
 */
final class ChunkMessageDecoder implements MessageDecoder {
  private static final int CHUNK_BYTES = 128 << 10;

  private final String publication;
  private final ChunkQueue queue;
  private final ByteBuffer chunk = ByteBuffer.allocate(CHUNK_BYTES);

  ChunkMessageDecoder(String publication, ChunkQueue queue) {
    this.queue = queue;
    this.publication = publication;
  }

  @Override
  public void processMessage(
      ByteBuffer message,
      ReplicationStream.ReplicationMessageProcessor processor,
      TypeRegistry types)
      throws SQLException, InterruptedException {
    int length = message.remaining();
    byte kind = message.get(message.position());
    if (kind == 'M') {
      // Firn's own marker, written only to make the server send a transaction.
      return;
    }
    if (Integer.BYTES + length > chunk.remaining()) {
      flush(processor);
    }
    if (Integer.BYTES + length > chunk.remaining()) {
      send(framedInPlace(message), processor);
    } else {
      chunk.putInt(length).put(message);
    }
    if (kind == 'C' || kind == SlotReader.KEEPALIVE || kind == SlotReader.UNDECODABLE) {
      flush(processor);
    }
  }

  @Override
  public ChainedLogicalStreamBuilder defaultOptions(
      ChainedLogicalStreamBuilder builder, Function<Integer, Boolean> hasMinimumVersion) {
    builder
        .withSlotOption("proto_version", 1)
        .withSlotOption("publication_names", publication)
        .withSlotOption("messages", true);
    InvocationHandler withKeepalives =
        (proxy, method, arguments) -> {
          try {
            Object result = method.invoke(builder, arguments);
            return result instanceof PGReplicationStream stream
                ? new KeepaliveReplicationStream(stream)
                : proxy;
          } catch (InvocationTargetException e) {
            throw e.getCause();
          }
        };
    Class<?>[] type = {ChainedLogicalStreamBuilder.class};
    return (ChainedLogicalStreamBuilder)
        Proxy.newProxyInstance(type[0].getClassLoader(), type, withKeepalives);
  }

  /** The stream starts between two transactions, and Firn skips those that a table has. */
  @Override
  public boolean shouldMessageBeSkipped(
      ByteBuffer message, Lsn lastReceived, Lsn start, WalPositionLocator locator) {
    return false;
  }

  @Override
  public void close() {}

  /**
   * Turns the driver's own array into a chunk, to avoid copying what may be a huge row. The
   * replication protocol's header in front of the message is overwritten with a padding message,
   * which the reader ignores, and with the message's length.
   */
  private static byte[] framedInPlace(ByteBuffer message) {
    int start = message.arrayOffset() + message.position();
    ByteBuffer.wrap(message.array())
        .putInt(start - 2 * Integer.BYTES)
        .put((byte) 'M')
        .putInt(start - Integer.BYTES, message.remaining());
    return message.array();
  }

  private void flush(ReplicationStream.ReplicationMessageProcessor processor)
      throws SQLException, InterruptedException {
    if (chunk.position() > 0) {
      send(Arrays.copyOf(chunk.array(), chunk.position()), processor);
      chunk.clear();
    }
  }

  private void send(byte[] content, ReplicationStream.ReplicationMessageProcessor processor)
      throws SQLException, InterruptedException {
    queue.reserve(content.length);
    processor.process(
        new LogicalDecodingMessage(
            ReplicationMessage.Operation.MESSAGE, Instant.EPOCH, 0L, true, "pgoutput", content));
    queue.awaitCapacity();
  }
}

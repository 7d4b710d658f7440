package dev.firn.postgres.internal.debezium;

import io.debezium.config.Configuration;
import io.debezium.spi.storage.OffsetStorageReader;
import io.debezium.spi.storage.OffsetStorageWriter;
import io.debezium.spi.storage.OffsetStore;
import io.debezium.spi.storage.OffsetStoreProvider;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Debezium's offset store, which stores nothing. Debezium acknowledges the slot with whatever the
 * store returns, also when it is stopped or fails, so the store ignores what has been read and
 * returns only what Firn has checkpointed. Public because Debezium finds it as a service.
 */
public final class CheckpointOffsetStoreProvider implements OffsetStoreProvider {
  static final String NAME = "firn-checkpoint";

  @Override
  public String getName() {
    return NAME;
  }

  @Override
  public OffsetStore create(Configuration configuration) {
    return DebeziumSlotReader.forEngine(configuration).offsets();
  }

  /** The offsets of one engine. */
  static final class CheckpointOffsetStore
      implements OffsetStore, OffsetStorageReader, OffsetStorageWriter {

    private final long start;
    private final AtomicBoolean changed = new AtomicBoolean();
    private volatile long checkpoint;

    CheckpointOffsetStore(long start) {
      this.start = start;
    }

    void acknowledge(long lsn) {
      checkpoint = lsn;
      changed.set(true);
    }

    /** Streaming starts at {@code lsn}; only {@code lsn_commit} is ever acknowledged. */
    @Override
    public <T> Map<String, Object> offset(Map<String, T> partition) {
      long acknowledged = checkpoint;
      return acknowledged == 0
          ? Map.of("lsn", start)
          : Map.of("lsn", start, "lsn_commit", acknowledged);
    }

    @Override
    public <T> Map<Map<String, T>, Map<String, Object>> offsets(
        Collection<Map<String, T>> partitions) {
      return partitions.stream().collect(Collectors.toMap(Function.identity(), this::offset));
    }

    @Override
    public void offset(Map<String, ?> partition, Map<String, ?> read) {}

    @Override
    public boolean beginFlush(long timeout, TimeUnit unit) {
      return changed.getAndSet(false);
    }

    @Override
    public Future<Void> doFlush(Callback<Void> callback) {
      return CompletableFuture.completedFuture(null);
    }

    @Override
    public void cancelFlush() {}

    @Override
    public OffsetStorageReader createReader(String namespace) {
      return this;
    }

    @Override
    public OffsetStorageWriter createWriter(String namespace) {
      return this;
    }

    @Override
    public void configure(Configuration configuration) {}

    @Override
    public void start() {}

    @Override
    public void stop() {}

    @Override
    public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> keys) {
      throw new UnsupportedOperationException("Offsets are read through the reader");
    }

    @Override
    public Future<Void> set(Map<ByteBuffer, ByteBuffer> values, Callback<Void> callback) {
      throw new UnsupportedOperationException("Offsets come from checkpoints alone");
    }
  }
}

package dev.firn.postgres.internal.debezium;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.slot.ChunkQueue;
import dev.firn.postgres.internal.slot.SlotReader;
import io.debezium.config.CommonConnectorConfig;
import io.debezium.config.Configuration;
import io.debezium.config.Field;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import io.debezium.engine.format.ChangeEventFormat;
import io.debezium.engine.spi.OffsetCommitPolicy;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a slot through Debezium's embedded engine, ahead of the caller. Debezium keeps the
 * replication connection and answers the server while the caller is busy; see {@link
 * ChunkMessageDecoder} for what it delivers and {@link CheckpointOffsetStoreProvider} for what it
 * acknowledges.
 */
public final class DebeziumSlotReader implements SlotReader {

  private static final Logger LOG = LoggerFactory.getLogger(DebeziumSlotReader.class);

  private static final Duration STOP_TIMEOUT = Duration.ofSeconds(5);

  /**
   * What to read.
   *
   * @param sessionSql run on the replication connection before it streams
   * @param name of the slot
   * @param keepAlive how often to tell the server that the reader is still there
   */
  public record Target(
      PostgresSettings source,
      String url,
      Map<String, String> driver,
      String sessionSql,
      String name,
      String publication,
      Duration keepAlive) {}

  /**
   * Debezium makes its parts from settings alone, so they find their reader by the engine's name.
   */
  private static final Map<String, DebeziumSlotReader> BY_NAME = new ConcurrentHashMap<>();

  private final String name = "firn-" + UUID.randomUUID();
  private final ChunkQueue queue = new ChunkQueue();
  private final Target target;
  private final CheckpointOffsetStoreProvider.CheckpointOffsetStore offsets;
  private final CompletableFuture<DebeziumEngine<?>> polling = new CompletableFuture<>();
  private final Thread thread;

  private DebeziumSlotReader(Target target, long from) {
    this.target = target;
    offsets = new CheckpointOffsetStoreProvider.CheckpointOffsetStore(from);
    thread = DaemonThreads.newThread("firn-debezium", this::run);
  }

  /** Returns at once; a failure to start shows in {@link #queue}. */
  public static DebeziumSlotReader start(Target target, long from) {
    DebeziumSlotReader reader = new DebeziumSlotReader(target, from);
    BY_NAME.put(reader.name, reader);
    reader.thread.start();
    return reader;
  }

  @Override
  public void acknowledge(long lsn) {
    offsets.acknowledge(lsn);
  }

  static DebeziumSlotReader forEngine(Configuration engine) {
    return requireNonNull(BY_NAME.get(engine.getString("name")));
  }

  Target target() {
    return target;
  }

  @Override
  public ChunkQueue queue() {
    return queue;
  }

  CheckpointOffsetStoreProvider.CheckpointOffsetStore offsets() {
    return offsets;
  }

  @Override
  public boolean isRunning() {
    return thread.isAlive();
  }

  @Override
  public void close() {
    queue.discard();
    try {
      // The engine refuses to stop while it starts, so the stop waits for that in the background.
      CompletableFuture<Void> stopped =
          polling.thenAcceptAsync(
              DebeziumSlotReader::stop,
              task -> DaemonThreads.newThread("firn-debezium-stop", task).start());
      stopped.get(STOP_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException e) {
      LOG.debug("Debezium did not stop cleanly", e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void run() {
    Throwable[] failure = {new IllegalStateException("Debezium stopped")};
    try {
      AtomicReference<DebeziumEngine<?>> engine = new AtomicReference<>();
      engine.set(
          DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
              .using(properties())
              .using(OffsetCommitPolicy.always())
              .using((succeeded, message, error) -> failure[0] = error == null ? failure[0] : error)
              .using(
                  new DebeziumEngine.ConnectorCallback() {
                    @Override
                    public void pollingStarted() {
                      polling.complete(engine.get());
                    }
                  })
              .notifying(this::deliver)
              .build());
      requireNonNull(engine.get()).run();
    } catch (RuntimeException | Error e) {
      failure[0] = e;
    }
    BY_NAME.remove(name);
    polling.completeExceptionally(failure[0]);
    queue.fail(failure[0]);
  }

  private void deliver(
      List<RecordChangeEvent<SourceRecord>> records,
      DebeziumEngine.RecordCommitter<RecordChangeEvent<SourceRecord>> committer)
      throws InterruptedException {
    for (RecordChangeEvent<SourceRecord> event : records) {
      queue.put((ByteBuffer) ((Struct) event.record().value()).getStruct("message").get("content"));
    }
    committer.markBatchFinished();
  }

  private Properties properties() {
    Properties properties = new Properties();
    properties.putAll(
        Map.of(
            "max.batch.size", "1024",
            "max.queue.size", "4096",
            "poll.interval.ms", "10",
            "status.update.interval.ms", Long.toString(target.keepAlive.toMillis()),
            "slot.max.retries", "1",
            "slot.retry.delay.ms", "500"));
    properties.putAll(target.source.debezium());
    properties.setProperty(
        "database.connection.factory.class", DebeziumConnectionFactory.class.getName());
    properties.setProperty("database.name", name);
    properties.setProperty("database.user", target.source.user());
    properties.putAll(
        Map.of(
            "name",
            name,
            "connector.class",
            ChunkConnector.class.getName(),
            "offset.storage",
            CheckpointOffsetStoreProvider.NAME,
            "database.hostname",
            "unused",
            "database.dbname",
            target.source.database(),
            "topic.prefix",
            name,
            "slot.name",
            target.name,
            "publication.name",
            target.publication,
            ChunkConnector.SESSION_SQL,
            target.sessionSql));
    properties.putAll(
        Map.of(
            "plugin.name", "pgoutput",
            "snapshot.mode", "no_data",
            "publication.autocreate.mode", "disabled",
            "lsn.flush.mode", "connector",
            // A retry would deliver the start of a transaction a second time.
            "errors.max.retries", "0",
            // Debezium reads no rows, so it needs no table's schema.
            "table.exclude.list", ".*",
            "record.processing.threads", "1",
            "extended.headers.enabled", "false",
            "statistics.metrics.enabled", "false"));
    // Unused, but checked: Debezium spells its values by the locale, and Turkish has another i.
    Field watermarks = CommonConnectorConfig.INCREMENTAL_SNAPSHOT_WATERMARKING_STRATEGY;
    properties.put(watermarks.name(), watermarks.allowedValues().iterator().next().toString());
    return properties;
  }

  private static void stop(DebeziumEngine<?> engine) {
    try {
      engine.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

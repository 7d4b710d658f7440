package dev.firn.postgres.internal.debezium;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.slot.ChunkQueue;
import dev.firn.postgres.internal.slot.LogInput;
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
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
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
   * Debezium creates the connector, offset store and connection factory from settings alone, so
   * they find their reader by the engine's name.
   */
  private static final Map<String, DebeziumSlotReader> BY_NAME = new ConcurrentHashMap<>();

  private final String name = "firn-" + UUID.randomUUID();
  private final ChunkQueue queue = new ChunkQueue();
  private final PostgresServer server;
  private final Queue<PostgresSession> sessions = new ConcurrentLinkedQueue<>();
  private final CheckpointOffsetStoreProvider.CheckpointOffsetStore offsets;
  private final CompletableFuture<DebeziumEngine<?>> polling = new CompletableFuture<>();
  private final Thread thread;
  private volatile boolean closed;

  private DebeziumSlotReader(
      PostgresServer server, String slot, String publication, long from, Duration keepAlive) {
    this.server = server;
    Properties properties = properties(slot, publication, keepAlive);
    offsets = new CheckpointOffsetStoreProvider.CheckpointOffsetStore(from);
    thread = DaemonThreads.newThread("firn-debezium", () -> run(properties));
  }

  /**
   * Returns at once; a failure to start shows in {@link #queue}.
   *
   * @param keepAlive how often to tell the server that the reader is still there
   */
  public static DebeziumSlotReader start(
      PostgresServer server, String slot, String publication, long from, Duration keepAlive) {
    DebeziumSlotReader reader = new DebeziumSlotReader(server, slot, publication, from, keepAlive);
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

  /** Opens a connection for Debezium, which ends with this reader at the latest. */
  Connection connect(Map<String, String> overrides) {
    PostgresSession session = server.open(overrides);
    sessions.add(session);
    if (overrides.containsKey("replication")) {
      LogInput.install(session);
    } else {
      // Debezium reads the names of all tables and types, of which one may not convert.
      session.execute(ServerEncoding.RAW_LOG_SQL);
    }
    if (closed) {
      session.abort();
    }
    return session.connection();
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
    closed = true;
    sessions.forEach(PostgresSession::abort);
  }

  private void run(Properties properties) {
    Throwable[] failure = {new IllegalStateException("Debezium stopped")};
    try {
      AtomicReference<DebeziumEngine<?>> engine = new AtomicReference<>();
      engine.set(
          DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
              .using(properties)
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

  private Properties properties(String slot, String publication, Duration keepAlive) {
    PostgresSettings settings = server.settings();
    Properties properties = new Properties();
    properties.put("max.batch.size", "1024");
    properties.put("max.queue.size", "4096");
    properties.put("poll.interval.ms", "10");
    properties.put("status.update.interval.ms", Long.toString(keepAlive.toMillis()));
    properties.put("slot.max.retries", "1");
    properties.put("slot.retry.delay.ms", "500");
    properties.putAll(settings.debezium());

    properties.put("name", name);
    properties.put("topic.prefix", name);
    properties.put("connector.class", ChunkConnector.class.getName());
    properties.put("offset.storage", CheckpointOffsetStoreProvider.NAME);
    properties.put("database.connection.factory.class", DebeziumConnectionFactory.class.getName());
    // The connection factory gets only the database settings, and finds its reader by this one.
    properties.put("database.name", name);
    properties.put("database.hostname", "unused");
    properties.put("database.user", settings.user());
    properties.put("database.dbname", settings.database());
    properties.put("slot.name", slot);
    properties.put("publication.name", publication);
    properties.put("plugin.name", "pgoutput");
    properties.put("snapshot.mode", "no_data");
    properties.put("publication.autocreate.mode", "disabled");
    properties.put("lsn.flush.mode", "connector");
    // A retry would deliver the start of a transaction a second time.
    properties.put("errors.max.retries", "0");
    // Debezium reads no rows, so it needs no table's schema.
    properties.put("table.exclude.list", ".*");
    properties.put("record.processing.threads", "1");
    properties.put("extended.headers.enabled", "false");
    properties.put("statistics.metrics.enabled", "false");
    // This setting is unused, but Debezium validates it, and its default fails under a Turkish
    // locale because of the dotless i.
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

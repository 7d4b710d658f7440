package dev.firn.mysql.internal.log.reader;

import static java.util.Objects.requireNonNull;

import com.github.shyiko.mysql.binlog.BinaryLogClient;
import com.github.shyiko.mysql.binlog.event.Event;
import com.github.shyiko.mysql.binlog.event.deserialization.EventDeserializer;
import com.github.shyiko.mysql.binlog.io.ByteArrayInputStream;
import com.github.shyiko.mysql.binlog.network.SSLMode;
import com.github.shyiko.mysql.binlog.network.ServerException;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.MySqlSettings;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.source.jdbc.WatchedSocket;
import dev.firn.source.support.Timeouts;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.logging.Level;
import java.util.logging.Logger;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManager;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.Configuration;
import org.mariadb.jdbc.HostAddress;
import org.mariadb.jdbc.client.tls.MariaDbX509DeferredIdentityTrustManager;
import org.mariadb.jdbc.export.ExceptionFactory;
import org.mariadb.jdbc.plugin.TlsSocketPlugin;
import org.mariadb.jdbc.plugin.tls.TlsSocketPluginLoader;

/**
 * Fetches the binlog's events ahead of the reader with Debezium's binlog client, and passes them on
 * as bytes. The client's own deserializers lose zero dates and some numbers in JSON, and make
 * several objects for each value.
 *
 * <p>The client never offers semi-synchronous replication, so no commit waits for Firn.
 */
public final class BinlogFetcher implements AutoCloseable {
  /** The header of every event: time, type, server, size, end and flags. */
  static final int HEADER_BYTES = 19;

  private static final long MAX_QUEUED_BYTES =
      Math.min(32L << 20, Runtime.getRuntime().maxMemory() / 16);
  private static final int EVENT_OVERHEAD_BYTES = 32;
  private static final Duration HEARTBEAT_INTERVAL = Duration.ofSeconds(2);

  private static final Duration SERVER_WRITE_TIMEOUT = Duration.ofDays(1);
  private static final Duration BATCHING_DELAY = Duration.ofMillis(1);

  /**
   * Held here, as the JDK forgets the level of a logger that nobody holds. Failures come as
   * exceptions.
   */
  private static final Logger CLIENT_LOG = Logger.getLogger("com.github.shyiko.mysql.binlog");

  static {
    CLIENT_LOG.setLevel(Level.OFF);
  }

  private final MySqlSettings settings;
  private final boolean waits;
  private final WatchedSocket socket = new WatchedSocket();
  private final BinaryLogClient client;
  private Queue<byte[]> taken = new ArrayDeque<>();
  private Queue<byte[]> fetched = new ArrayDeque<>();
  private long fetchedBytes;
  private boolean awaited;
  private boolean ended;
  private boolean closed;
  private @Nullable Throwable failure;

  private BinlogFetcher(MySqlSettings settings, BinlogOffset from, boolean waits) {
    this.settings = settings;
    this.waits = waits;
    this.client =
        new BinaryLogClient(
            settings.host().replaceAll("[\\[\\]]", ""),
            settings.port(),
            settings.user(),
            settings.driver().getOrDefault("password", ""));
    if (from instanceof FileOffset fileOffset) {
      client.setBinlogFilename(fileOffset.forDumpRequest().file());
      client.setBinlogPosition(fileOffset.forDumpRequest().offset());
    } else {
      client.setGtidSet(from.toString().equals(BinlogOffset.NONE) ? "" : from.toString());
    }
    client.setBlocking(waits);
    // The server ends a binlog connection when another comes with the same server id. Real replicas
    // have small ids.
    client.setServerId(ThreadLocalRandom.current().nextLong(1L << 31, 1L << 32));
    // A reconnection would deliver the start of a transaction twice.
    client.setKeepAlive(false);
    client.setHeartbeatInterval(
        Math.min(HEARTBEAT_INTERVAL.toMillis(), Timeouts.stall().toMillis() / 10));
    client.setNetWriteTimeout(SERVER_WRITE_TIMEOUT.toSeconds());
    client.setConnectTimeout(
        Long.parseLong(requireNonNull(settings.driver().get("connectTimeout"))));
    settings.sockets().add(socket);
    client.setSocketFactory(() -> socket);
    if (!settings.sslMode().equals("disable")) {
      client.setSSLMode(SSLMode.REQUIRED);
      client.setSslSocketFactory(this::encrypt);
    }
    client.setEventDeserializer(new RawEventDeserializer());
    client.registerLifecycleListener(
        new BinaryLogClient.AbstractLifecycleListener() {
          @Override
          public void onCommunicationFailure(BinaryLogClient unused, Exception cause) {
            end(cause);
          }

          @Override
          public void onEventDeserializationFailure(BinaryLogClient unused, Exception cause) {
            // The client would go on with the next event.
            end(cause);
            close();
          }
        });
  }

  /**
   * Returns at once; a failure to start shows in {@link #next}.
   *
   * @param waits whether to wait for more at the log's end
   */
  static BinlogFetcher start(MySqlSettings settings, BinlogOffset from, boolean waits) {
    BinlogFetcher fetcher = new BinlogFetcher(settings, from, waits);
    DaemonThreads.newThread("firn-log", fetcher::run).start();
    return fetcher;
  }

  /** The time of a file's first event, in seconds. */
  public static long fileCreationTime(MySqlSettings settings, String file) {
    try (BinlogFetcher fetcher =
        start(settings, new FileOffset(file, FileOffset.FIRST_OFFSET), false)) {
      while (!fetcher.hasEnded()) {
        byte[] event = fetcher.next(HEARTBEAT_INTERVAL);
        if (event != null && event[4] == BinlogReader.FORMAT_DESCRIPTION) {
          return Integer.toUnsignedLong(GrowableBytes.intLe(event, 0));
        }
      }
      throw new FirnException.OutsideFailure(
          "The binlog of %s ended early. Nothing is lost; try again.".formatted(settings));
    }
  }

  /** Returns the next event, or null if none has come in time. */
  byte @Nullable [] next(Duration wait) {
    if (taken.isEmpty()) {
      if (await(wait)) {
        // A reader that keeps up would otherwise be woken for every event.
        LockSupport.parkNanos(BATCHING_DELAY.toNanos());
      }
      swapQueues();
    }
    return taken.poll();
  }

  /**
   * Whether every event up to the log's end has been taken. Never true if the fetcher waits at the
   * log's end.
   */
  boolean hasEnded() {
    if (!taken.isEmpty()) {
      return false;
    }
    synchronized (this) {
      return ended && failure == null && fetched.isEmpty();
    }
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      notifyAll();
    }
    try {
      socket.close();
    } catch (IOException e) {
      end(e);
    }
  }

  /** Waits for events. Returns true if there were none at first, and some have come. */
  private synchronized boolean await(Duration wait) {
    long deadline = System.nanoTime() + wait.toNanos();
    awaited = fetched.isEmpty();
    boolean waited = awaited;
    try {
      while (fetched.isEmpty() && !ended && deadline - System.nanoTime() > 0) {
        TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FirnException.OutsideFailure("Reading the binlog was interrupted.", e);
    }
    return waited && !fetched.isEmpty();
  }

  private synchronized void swapQueues() {
    if (fetched.isEmpty() && failure != null) {
      throw translate(failure);
    }
    Queue<byte[]> empty = taken;
    taken = fetched;
    fetched = empty;
    fetchedBytes = 0;
    notifyAll();
  }

  private synchronized void put(byte[] event) throws InterruptedException {
    if (!ended) {
      fetched.add(event);
      fetchedBytes += event.length + EVENT_OVERHEAD_BYTES;
    }
    if (awaited) {
      awaited = false;
      notifyAll();
    }
    while (fetchedBytes >= MAX_QUEUED_BYTES && !closed) {
      wait();
    }
  }

  private synchronized void end(@Nullable Throwable cause) {
    failure = ended ? failure : cause;
    ended = true;
    notifyAll();
  }

  private void run() {
    try {
      client.connect();
      endWithStream();
    } catch (IOException | RuntimeException | Error e) {
      end(e);
    }
  }

  private void endWithStream() {
    end(waits ? new EOFException("the server ended the connection") : null);
  }

  private RuntimeException translate(Throwable cause) {
    if (cause instanceof Error error) {
      throw error;
    }
    return MySqlErrors.whileRunning(
        settings,
        cause instanceof ServerException refusal
            ? new SQLException(refusal.getMessage(), refusal.getSqlState(), refusal.getErrorCode())
            : new SQLException("the binlog's connection broke: " + Failures.describe(cause)));
  }

  /**
   * Starts TLS with the JDBC driver's certificates, so that the URL's options mean the same for
   * both connections.
   */
  private SSLSocket encrypt(Socket plain) throws SocketException {
    try {
      Configuration configuration = MySqlSession.configuration(settings);
      HostAddress address = configuration.addresses().get(0);
      TlsSocketPlugin plugin = TlsSocketPluginLoader.get(configuration.tlsSocketType());
      ExceptionFactory errors = new ExceptionFactory(configuration, address);
      TrustManager[] trust = plugin.getTrustManager(configuration, errors, address);
      // The driver's deferring trust manager accepts any certificate, and relies on a later check
      // that the binlog client lacks.
      boolean defers =
          Arrays.stream(trust).anyMatch(MariaDbX509DeferredIdentityTrustManager.class::isInstance);
      SSLSocket encrypted =
          (SSLSocket)
              TlsSocketPlugin.newSslSocketFactory(
                      plugin.getKeyManager(configuration, errors), defers ? null : trust, errors)
                  .createSocket(plain, address.host, address.port, true);
      if (settings.sslMode().equals("verify-full")) {
        SSLParameters parameters = encrypted.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        encrypted.setSSLParameters(parameters);
      }
      return encrypted;
    } catch (SQLException | IOException e) {
      throw new SocketException(Failures.describe(e));
    }
  }

  /** Takes the connection over from the client at its first event, and reads it to its end. */
  private final class RawEventDeserializer extends EventDeserializer {
    @Override
    public Event nextEvent(ByteArrayInputStream input) throws IOException {
      EventPacketReader events = new EventPacketReader(input);
      try {
        for (byte[] event = events.first(); event != null; event = events.next()) {
          put(event);
        }
        endWithStream();
      } catch (IOException | InterruptedException e) {
        end(e);
      }
      throw new EOFException();
    }
  }
}

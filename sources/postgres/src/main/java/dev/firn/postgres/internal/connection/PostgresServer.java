package dev.firn.postgres.internal.connection;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.source.SourceMonitor;
import java.math.BigDecimal;
import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;

/**
 * The one server that a source talks to, and all of the source's connections to it. Thread-safe.
 *
 * <p>Positions, snapshots and the lock mean nothing on another server, so a connection that reaches
 * one is refused. And the connections fail together: once one has stalled, each of the others would
 * likely take as long again to find that out.
 */
public final class PostgresServer implements AutoCloseable {
  private static final Map<String, String> REPLICATION =
      Map.of("replication", "database", "preferQueryMode", "simple");

  /** Closed sessions are remembered, as their backends may not have heard of it. */
  private static final int MAX_REMEMBERED_SESSIONS = 128;

  /** Closing waits this fraction of the stall limit for a server that may still be frozen. */
  private static final int CLEAN_UPS_PER_STALL_LIMIT = 18;

  private final PostgresSettings settings;
  private final Duration stallLimit;
  private final SourceMonitor monitor;
  private final List<PostgresSession> sessions = new ArrayList<>();
  private @Nullable BigDecimal serverStart;
  private volatile @Nullable String whyGivenUp;
  private volatile boolean stalled;
  private @Nullable LockHolder lockHolder;

  /** A cluster's system identifier, and the timeline that this server of it is on. */
  public record SystemIdentity(long cluster, long timeline) {}

  private record LockHolder(Backend backend, String applicationName) {}

  private PostgresServer(PostgresSettings settings, Duration stallLimit, SourceMonitor monitor) {
    this.settings = settings;
    this.stallLimit = stallLimit;
    this.monitor = monitor;
  }

  /** Chooses the server, and returns the first session with it. */
  public static PostgresSession connect(
      PostgresSettings settings, Duration stallLimit, SourceMonitor monitor) {
    PostgresSession session =
        HostSelector.connect(settings, host -> new PostgresServer(host, stallLimit, monitor));
    try {
      PoolerDetector.requireOwnBackend(session);
      return session.server().setUp(session);
    } catch (FirnException e) {
      session.close();
      throw e;
    }
  }

  /** The settings, with this server as their only host. */
  public PostgresSettings settings() {
    return settings;
  }

  /** How long anything may show no progress. */
  public Duration stallLimit() {
    return stallLimit;
  }

  public SourceMonitor monitor() {
    return monitor;
  }

  public PostgresSession open() {
    return open(Map.of());
  }

  /** A session with some of the driver's properties replaced. */
  public PostgresSession open(Map<String, String> overrides) {
    return setUp(connect(overrides));
  }

  /** A session that also takes the replication protocol's commands. */
  public PostgresSession openForReplication() {
    return open(REPLICATION);
  }

  /**
   * Asks over the replication protocol. The {@code pg_control} functions tell the same, but a
   * managed service need not let anybody call them.
   */
  public SystemIdentity identify() {
    try (PostgresSession replication = connect(REPLICATION)) {
      return replication
          .query(
              "IDENTIFY_SYSTEM",
              row ->
                  new SystemIdentity(
                      Long.parseUnsignedLong(row.getString("systemid")), row.getLong("timeline")))
          .get(0);
    }
  }

  /** A session with another of the URL's hosts, to look at it. Nothing is set on it. */
  public PostgresSession visit(PostgresSettings.Host host) {
    return new PostgresServer(settings.at(host), stallLimit, SourceMonitor.NONE).openPlain();
  }

  /** Drops every connection. They, and any attempt to open another, fail with this message. */
  public void giveUp(String message) {
    List<PostgresSession> all;
    synchronized (this) {
      if (whyGivenUp == null) {
        whyGivenUp = message;
      }
      all = List.copyOf(sessions);
    }
    all.forEach(PostgresSession::abort);
  }

  /**
   * Ends what this process has left behind on the server, before a session takes the pipeline's
   * lock under an application name.
   */
  public void prepareLock(PostgresSession session, String applicationName) {
    StaleBackends.terminate(session, settings.user());
    session.execute("SET application_name = " + PostgresSql.literal(applicationName));
    LockHolder holder = new LockHolder(session.backend(), session.applicationName());
    synchronized (this) {
      lockHolder = holder;
    }
  }

  public FirnException translate(SQLException failure) {
    String reason = whyGivenUp;
    return reason == null
        ? PostgresErrors.whileRunning(settings, failure)
        : new FirnException.OutsideFailure(reason);
  }

  /** Fails if the connections have been given up. */
  public void requireAlive() {
    String reason = whyGivenUp;
    if (reason != null) {
      throw new FirnException.OutsideFailure(reason);
    }
  }

  /** Drops the connections that are still open. */
  @Override
  public void close() {
    giveUp("The connections to PostgreSQL at %s were closed.".formatted(settings));
    rememberBackends();
    if (stalled) {
      cleanUp();
    }
  }

  @Override
  public String toString() {
    return settings.toString();
  }

  /** A session on which nothing is set, and about whose silence the server is not asked. */
  PostgresSession openPlain() {
    return connect(Map.of());
  }

  private PostgresSession connect(Map<String, String> overrides) {
    requireAlive();
    PostgresSession session;
    try {
      session = PostgresSession.of(this, connectDriver(overrides));
    } catch (SQLException e) {
      requireAlive();
      throw PostgresErrors.whileConnecting(settings, e);
    }
    try {
      register(session);
    } catch (FirnException e) {
      session.close();
      throw e;
    }
    return session;
  }

  /** Connects with the URL's properties, Firn's defaults where it has none, and some overrides. */
  private Connection connectDriver(Map<String, String> overrides) throws SQLException {
    Properties properties = new Properties();
    properties.setProperty("ApplicationName", "firn");
    properties.setProperty("assumeMinServerVersion", "9.4");
    properties.putAll(Map.of("tcpKeepAlive", "true", "connectTimeout", "10", "loginTimeout", "30"));
    properties.putAll(settings.driver());
    properties.putAll(overrides);
    // For ServerEncoding.RAW_LOG_SQL.
    properties.setProperty("allowEncodingChanges", "true");
    PostgresSocketFactory.install(properties, stallLimit);
    String database = URLEncoder.encode(settings.database(), UTF_8);
    String url = "jdbc:postgresql://" + settings.hosts().get(0) + "/" + database;
    return requireNonNull(new org.postgresql.Driver().connect(url, properties));
  }

  private synchronized void register(PostgresSession session) {
    requireAlive();
    BigDecimal start = session.backend().serverStart();
    if (serverStart != null && serverStart.compareTo(start) != 0) {
      throw new FirnException.OutsideFailure(
          "%s now leads to another server than before, or that one was restarted. Nothing is lost; try again. If this recurs, put a host in source.url that leads to one server."
              .formatted(settings));
    }
    serverStart = start;
    if (sessions.size() >= MAX_REMEMBERED_SESSIONS) {
      sessions.stream().filter(PostgresSession::isClosed).findFirst().ifPresent(sessions::remove);
    }
    sessions.add(session);
  }

  private PostgresSession setUp(PostgresSession session) {
    session.socket().setProbe(new BackendProbe(this, session.backend())::isAlive);
    session.socket().onStall(this::onStall);
    try {
      session.setUp();
      return session;
    } catch (FirnException e) {
      session.abort();
      throw e;
    }
  }

  private void onStall() {
    stalled = true;
    giveUp(
        "A connection to PostgreSQL at %s has made no progress for %d s, so Firn gave it up. Check the server and the network to it. Nothing is lost; try again."
            .formatted(settings, stallLimit.toSeconds()));
  }

  /**
   * A pooler gives a backend to other clients, so only the lock's name can show that one is ours.
   */
  private synchronized void rememberBackends() {
    if (lockHolder != null || stalled) {
      sessions.stream()
          .map(PostgresSession::backend)
          .filter(backend -> !backend.pooled())
          .forEach(
              backend -> StaleBackends.add(backend, settings.user(), backend.applicationName()));
    }
    if (lockHolder != null) {
      StaleBackends.add(lockHolder.backend, settings.user(), lockHolder.applicationName);
    }
    sessions.clear();
    lockHolder = null;
  }

  /** This process may be about to end, and the next would not know these backends. */
  private void cleanUp() {
    Thread thread =
        DaemonThreads.newThread(
            "firn-clean-up",
            () -> {
              try (PostgresSession session = visit(settings.hosts().get(0))) {
                StaleBackends.terminate(session, settings.user());
              } catch (FirnException stillUnreachable) {
                // The next attempt to take the lock tries again.
              }
            });
    thread.start();
    try {
      thread.join(Math.max(1, stallLimit.toMillis() / CLEAN_UPS_PER_STALL_LIMIT));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}

package dev.firn.servers;

import static dev.firn.servers.PostgresCluster.SUPERUSER;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ServerFolder;
import dev.firn.servers.process.ServerProcess;
import java.io.IOException;
import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * A throw-away PostgreSQL server on loopback, ready for logical replication. The server and its
 * data are gone after {@link #close}, or when this JVM ends in any way.
 */
public final class LocalPostgres implements AutoCloseable {
  private final ServerFolder workspace;
  private final PostgresCluster cluster;
  private final PostgresInstallation installation;
  private final int port;
  private final @Nullable String password;
  private ServerProcess server;

  /** A step on a cluster whose server is not running. */
  private interface Offline {
    void on(PostgresCluster cluster) throws IOException;
  }

  private LocalPostgres(
      PostgresInstallation installation,
      ServerFolder workspace,
      @Nullable String password,
      Offline setUp)
      throws IOException {
    this.workspace = workspace;
    this.installation = installation;
    this.password = password;
    this.cluster = new PostgresCluster(installation, workspace);
    setUp.on(cluster);
    this.port = Loopback.freePort();
    this.server = cluster.start(port);
  }

  /** Starts a server with the defaults of {@link Builder}. */
  public static LocalPostgres start() {
    return builder().start();
  }

  public static Builder builder() {
    return new Builder();
  }

  public int port() {
    return port;
  }

  public int majorVersion() {
    return installation.majorVersion();
  }

  /** The superuser's URL, as a pipeline file or psql takes it. It never holds the password. */
  public String url(String database) {
    return "postgresql://" + SUPERUSER + "@" + address(database);
  }

  /** Connects as the superuser, {@code postgres}. */
  public Connection connect(String database) throws SQLException {
    return DriverManager.getConnection(
        "jdbc:postgresql://" + address(database), SUPERUSER, password);
  }

  /** Creates a UTF8 database with exactly this name. */
  public void createDatabase(String name) {
    createDatabase(name, "UTF8");
  }

  /** Creates a database with a server encoding such as {@code LATIN1}. */
  public void createDatabase(String name, String encoding) {
    try (Connection connection = connect("postgres");
        Statement statement = connection.createStatement()) {
      statement.execute(
          "CREATE DATABASE %s TEMPLATE template0 ENCODING %s"
              .formatted(SqlQuoting.identifier(name), SqlQuoting.literal(encoding)));
    } catch (SQLException e) {
      throw new LocalServerException("Cannot create the database " + name, e);
    }
  }

  /** Ends every connection, and starts the server again with the same port and data. */
  public void restart() {
    restartAfter(stopped -> {});
  }

  /** Restarts, and in between copies every file, as a disk snapshot would: the slots too. */
  public void backUp() {
    restartAfter(PostgresCluster::backUp);
  }

  /** Restarts from the last {@link #backUp}. */
  public void restore() {
    restartAfter(stopped -> stopped.copyFrom(stopped.backup()));
  }

  /** Starts a streaming standby of this server, which must need no password. This one restarts. */
  public LocalPostgres startStandby() {
    backUp();
    Offline setUp =
        standby -> {
          standby.copyFrom(cluster.backup());
          standby.follow(port);
        };
    return ServerFolder.startIn(
        "postgres", other -> new LocalPostgres(installation, other, null, setUp));
  }

  /**
   * Asks for a fast shutdown, and returns whether that ended in time. If not, the server is stopped
   * abruptly. {@link #restart} starts it again.
   */
  public synchronized boolean stop(Duration limit) {
    if (server.stop("INT", limit)) {
      return true;
    }
    if (!server.stop("QUIT", Duration.ofSeconds(30))) {
      throw server.failure("did not stop");
    }
    return false;
  }

  private synchronized void restartAfter(Offline step) {
    // A clean shutdown waits for replication clients to confirm the log, which they may never do.
    stop(Duration.ofSeconds(5));
    try {
      step.on(cluster);
      server = cluster.start(port);
    } catch (IOException e) {
      throw new LocalServerException("Cannot restart PostgreSQL", e);
    }
  }

  @Override
  public void close() {
    workspace.close();
  }

  private String address(String database) {
    return Loopback.HOST
        + ":"
        + port
        + "/"
        + URLEncoder.encode(database, UTF_8).replace("+", "%20");
  }

  /**
   * Options for a server. By default it has {@code wal_level=logical}, 100 replication slots, 20
   * senders, no fsync, UTC and the C locale, and asks for no password.
   */
  public static final class Builder {
    private final Map<String, String> settings = new LinkedHashMap<>();
    private OptionalInt majorVersion = OptionalInt.empty();
    private @Nullable String release;
    private @Nullable String password;

    private Builder() {
      settings.put("wal_level", "logical");
      settings.put("fsync", "off");
      settings.put("max_replication_slots", "100");
      settings.put("max_wal_senders", "20");
      settings.put("timezone", "UTC");
    }

    /** Adds a line to {@code postgresql.conf}. Give the value without quotes. */
    public Builder setting(String name, String value) {
      settings.put(name, value);
      return this;
    }

    /** Sets the superuser's password, and makes every role log in with SCRAM. */
    public Builder password(String password) {
      this.password = password;
      return this;
    }

    /**
     * Runs this major version: an installed one, else one downloaded with Maven. The default is the
     * system property {@code firn.postgres.version}, then the environment variable {@code
     * FIRN_POSTGRES_VERSION}, then whichever version from 14 on is installed.
     */
    public Builder majorVersion(int majorVersion) {
      this.majorVersion = OptionalInt.of(majorVersion);
      return this;
    }

    /** Runs conda-forge's build of exactly this release, such as {@code 16.4}. */
    public Builder release(String release) {
      this.release = release;
      return this;
    }

    /** Returns once the server accepts connections. */
    public LocalPostgres start() {
      PostgresInstallation installation =
          release != null
              ? PostgresDownload.fromConda(release)
              : PostgresInstallation.find(
                  majorVersion.isPresent()
                      ? majorVersion
                      : PostgresVersion.requested(System.getProperties(), System.getenv()));
      return ServerFolder.startIn(
          "postgres",
          workspace ->
              new LocalPostgres(
                  installation,
                  workspace,
                  password,
                  cluster -> cluster.initialize(settings, password)));
    }
  }
}

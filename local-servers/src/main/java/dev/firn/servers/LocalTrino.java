package dev.firn.servers;

import static java.util.stream.Collectors.joining;

import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ServerFolder;
import dev.firn.servers.process.ServerProcess;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * A throw-away Trino server on loopback, with the Iceberg connector and the SQLite driver. It is
 * gone after {@link #close}, or when this JVM ends in any way.
 *
 * <p>Trino runs in a process of its own, on JDK 25. That is looked for in the usual places, unless
 * the environment variable {@code FIRN_JAVA25_HOME} names it.
 */
public final class LocalTrino implements AutoCloseable {
  private static final Duration START_LIMIT = Duration.ofMinutes(3);
  private static final String CONNECTOR = "connector.name";

  private final ServerFolder workspace;
  private final int port;

  private LocalTrino(ServerFolder workspace, int port) {
    this.workspace = workspace;
    this.port = port;
  }

  /**
   * Returns once queries run. The JVM does without its optimizing compiler, which favours start-up
   * and small queries; to time queries, use {@link #startForBenchmarks}.
   */
  public static LocalTrino start() {
    return builder().start();
  }

  /** Like {@link #start}, but compiles as a production Trino does, and has a heap of 6 GB. */
  public static LocalTrino startForBenchmarks() {
    return builder().forBenchmarks().start();
  }

  public static Builder builder() {
    return new Builder();
  }

  /** A Trino with more than {@link #start} gives. */
  public static final class Builder {
    private List<String> jvmFlags =
        List.of("-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m");
    private List<Path> firnPlugin = List.of();
    private String accessRules = "";

    private Builder() {}

    /** See {@link #startForBenchmarks}. */
    public Builder forBenchmarks() {
      jvmFlags = List.of("-XX:ReservedCodeCacheSize=512m", "-Xmx6g");
      return this;
    }

    /** Loads Firn's plugin from these jars and folders of classes. */
    public Builder firnPlugin(List<Path> classPath) {
      firnPlugin = List.copyOf(classPath);
      return this;
    }

    /** Turns on Trino's file-based system access control, with these rules in JSON. */
    public Builder accessRules(String json) {
      accessRules = json;
      return this;
    }

    public LocalTrino start() {
      return LocalTrino.start(this);
    }
  }

  private static LocalTrino start(Builder options) {
    Path jdk = jdk();
    return ServerFolder.startIn(
        "trino",
        workspace -> {
          var trino = new LocalTrino(workspace, Loopback.freePort());
          ProcessBuilder java =
              TrinoInstallation.install(workspace.folder(), jdk, trino.port, options.jvmFlags);
          if (!options.firnPlugin.isEmpty()) {
            TrinoInstallation.addPlugin(workspace.folder(), "firn", options.firnPlugin);
          }
          if (!options.accessRules.isEmpty()) {
            TrinoInstallation.addAccessRules(workspace.folder(), options.accessRules);
          }
          ServerProcess server = workspace.launch("Trino", java, "KILL");
          server.await(START_LIMIT, () -> server.log().contains("SERVER STARTED"));
          server.await(START_LIMIT, trino::runsQueries);
          return trino;
        });
  }

  /** The home of the JDK 25 that Trino runs on. */
  public static Path jdk() {
    return TrinoJdk.onThisMachine().home();
  }

  public int port() {
    return port;
  }

  /** A URL that needs no further properties: it names the user, and UTC as the session's zone. */
  public String jdbcUrl() {
    return jdbcUrl("firn");
  }

  private String jdbcUrl(String user) {
    return "jdbc:trino://" + Loopback.HOST + ":" + port + "?user=" + user + "&timezone=UTC";
  }

  /** A session of another user. Nobody needs a password. */
  public Connection connect(String user) throws SQLException {
    return DriverManager.getConnection(jdbcUrl(user));
  }

  public Connection connect() throws SQLException {
    return DriverManager.getConnection(jdbcUrl());
  }

  /**
   * Adds a catalog while the server runs. Trino opens it at once, and does not create the tables of
   * an Iceberg JDBC catalog, so a writer must have opened that catalog first. A catalog that fails
   * to open still takes up its name.
   *
   * @param properties the content of a catalog's properties file, with {@code connector.name}
   */
  public void addCatalog(String name, Map<String, String> properties) {
    String connector = properties.get(CONNECTOR);
    if (connector == null || !connector.matches("\\w+")) {
      throw new IllegalArgumentException(
          "The catalog " + name + " needs a " + CONNECTOR + " such as iceberg");
    }
    String settings =
        properties.entrySet().stream()
            .filter(entry -> !entry.getKey().equals(CONNECTOR))
            .map(
                entry ->
                    SqlQuoting.identifier(entry.getKey())
                        + " = "
                        + SqlQuoting.literal(entry.getValue()))
            .collect(joining(", "));
    execute(
        "CREATE CATALOG "
            + SqlQuoting.identifier(name)
            + " USING "
            + connector
            + (settings.isEmpty() ? "" : " WITH (" + settings + ")"),
        "Cannot add the catalog " + name);
  }

  /** Removes a catalog from the server. Its tables and files stay. */
  public void dropCatalog(String name) {
    execute("DROP CATALOG " + SqlQuoting.identifier(name), "Cannot drop the catalog " + name);
  }

  @Override
  public void close() {
    // The process with which Firn's plugin reads SQLite would outlive a killed Trino for a moment.
    workspace.killChildren();
    workspace.close();
  }

  private void execute(String sql, String failure) {
    try (Connection connection = connect();
        Statement statement = connection.createStatement()) {
      statement.execute(sql);
    } catch (SQLException e) {
      throw new LocalServerException(failure, e);
    }
  }

  private boolean runsQueries() {
    try (Connection connection = connect();
        Statement statement = connection.createStatement();
        ResultSet nodes =
            statement.executeQuery("SELECT 1 FROM system.runtime.nodes WHERE state = 'active'")) {
      return nodes.next();
    } catch (SQLException e) {
      return false;
    }
  }
}

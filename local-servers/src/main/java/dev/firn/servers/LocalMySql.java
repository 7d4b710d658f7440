package dev.firn.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Daemon;
import dev.firn.servers.process.Folders;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ProcessDaemon;
import dev.firn.servers.programs.ContainerDaemon;
import dev.firn.servers.programs.DebianBuild;
import dev.firn.servers.programs.ServerProgram;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A MySQL or MariaDB server with a row binlog, whose {@code root} has no password. */
public final class LocalMySql extends LocalServer {
  private static final ServerProgram MYSQL =
      new ServerProgram(
          "MySQL",
          "mysqld",
          "FIRN_MYSQLD",
          "mysql:8.4",
          "mysql-server=9.6",
          file -> !isMariaDb(file));
  private static final ServerProgram MARIADB =
      new ServerProgram(
          "MariaDB",
          "mariadbd",
          "FIRN_MARIADBD",
          "mariadb:10.11",
          new DebianBuild(
              "mariadb",
              List.of("mariadb-server-core", "mariadb-client-core"),
              Map.of(
                  "mariadbd",
                  "exec \"$root/usr/sbin/mariadbd\" \"$@\" --basedir=\"$root/usr\"",
                  "mariadb-install-db",
                  // This script cannot take a space in its base folder.
                  "cd \"$root\" && exec usr/bin/mariadb-install-db \"$@\" --basedir=./usr")),
          LocalMySql::isMariaDb);

  private final Flavor flavor;

  /** Which of the two servers. */
  public enum Flavor {
    MYSQL,
    MARIADB
  }

  private LocalMySql(Daemon daemon, int port, Flavor flavor) {
    super(daemon, port);
    this.flavor = flavor;
  }

  /** Starts a server with the defaults of {@link Builder}. */
  public static LocalMySql start(Flavor flavor) {
    return builder(flavor).start();
  }

  public static Builder builder(Flavor flavor) {
    return new Builder(flavor);
  }

  public Flavor flavor() {
    return flavor;
  }

  /** The URL of {@code root}, as a pipeline file takes it. */
  public String url(String database) {
    return "mysql://root@"
        + address()
        + "/"
        + URLEncoder.encode(database, UTF_8).replace("+", "%20");
  }

  /** Connects as {@code root}, with MariaDB's driver. One statement may hold several. */
  public Connection connect(String database) throws SQLException {
    var properties = new Properties();
    properties.setProperty("user", "root");
    properties.setProperty("database", database);
    properties.setProperty("allowMultiQueries", "true");
    properties.setProperty("sslMode", "disable");
    return DriverManager.getConnection("jdbc:mariadb://" + address() + "/", properties);
  }

  /** Creates a database with exactly this name. */
  public void createDatabase(String name) {
    try (Connection connection = connect("mysql");
        Statement statement = connection.createStatement()) {
      statement.execute("CREATE DATABASE `" + name.replace("`", "``") + "`");
    } catch (SQLException e) {
      throw new LocalServerException("Cannot create the database " + name, e);
    }
  }

  @Override
  boolean isReady() {
    try (Connection connection = connect("mysql")) {
      return connection.isValid(5);
    } catch (SQLException e) {
      return false;
    }
  }

  // Debian's mysqld is a link to MariaDB.
  private static boolean isMariaDb(Path server) {
    return Commands.attempt(new ProcessBuilder(server.toString(), "--version"))
        .filter(version -> version.contains("MariaDB"))
        .isPresent();
  }

  /** Options for a server. By default it has full row images, GTIDs, utf8mb4, UTC and no fsync. */
  public static final class Builder {
    private final Flavor flavor;
    private final Map<String, String> settings = new LinkedHashMap<>();
    private @Nullable String release;

    private Builder(Flavor flavor) {
      this.flavor = flavor;
      setting("server-id", "1");
      setting("log-bin", "binlog");
      setting("character-set-server", "utf8mb4");
      setting("default-time-zone", "+00:00");
      setting("sync-binlog", "0");
      setting("innodb-flush-log-at-trx-commit", "0");
      setting("innodb-flush-method", "nosync");
      setting("innodb-doublewrite", "OFF");
      setting("innodb-use-native-aio", "OFF");
      setting("max-connections", "500");
      if (flavor == Flavor.MYSQL) {
        setting("gtid-mode", "ON");
        setting("enforce-gtid-consistency", "ON");
        setting("innodb-redo-log-capacity", "32M");
        setting("loose-mysqlx", "OFF");
      } else {
        setting("binlog-format", "ROW");
        setting("innodb-log-file-size", "32M");
      }
    }

    /** Sets an option of the server, such as {@code gtid-mode} to {@code OFF}. */
    public Builder setting(String name, String value) {
      settings.put(name.replace('_', '-'), value);
      return this;
    }

    /** Runs conda-forge's build of this release of MySQL, such as {@code 8.4}. */
    public Builder release(String release) {
      if (flavor != Flavor.MYSQL) {
        throw new IllegalArgumentException("conda-forge has no MariaDB");
      }
      this.release = release;
      return this;
    }

    /** Returns once the server accepts connections. */
    public LocalMySql start() {
      ServerProgram program = flavor == Flavor.MYSQL ? MYSQL : MARIADB;
      int port = Loopback.freePort();
      List<String> options = new ArrayList<>(List.of("--port=" + port));
      settings.forEach((name, value) -> options.add("--" + name + "=" + value));
      Optional<Path> server =
          release == null
              ? program.find()
              : Optional.of(ServerProgram.fromConda("mysql-server=" + release, "mysqld"));
      Daemon daemon =
          server.isPresent()
              ? ProcessDaemon.create(
                  program.title(), folder -> setUp(server.get(), folder, options))
              : new ContainerDaemon(
                  program, options, Map.of("MYSQL_ALLOW_EMPTY_PASSWORD", "yes"), port);
      return started(new LocalMySql(daemon, port, flavor));
    }

    private ProcessBuilder setUp(Path server, Path folder, List<String> options) {
      List<String> common =
          new ArrayList<>(
              List.of(
                  "--no-defaults",
                  "--datadir=" + folder.resolve("data"),
                  "--tmpdir=" + folder,
                  "--socket=" + folder.resolve("socket"),
                  "--bind-address=" + Loopback.HOST,
                  "--user=" + System.getProperty("user.name")));
      common.addAll(options);
      Commands.run(
          flavor == Flavor.MYSQL
              ? Commands.of(server, common, "--initialize-insecure")
              : Commands.of(
                  installer(server),
                  common,
                  "--auth-root-authentication-method=normal",
                  "--skip-test-db",
                  "--skip-log-bin",
                  // Looks no host name up.
                  "--force"));
      return Commands.of(server, common);
    }

    private static Path installer(Path server) {
      return Folders.holding(server)
          .flatMap(folder -> Stream.of("bin", "scripts").map(folder::resolveSibling))
          .map(folder -> folder.resolve("mariadb-install-db"))
          .filter(Files::isExecutable)
          .findFirst()
          .orElseThrow(() -> new LocalServerException("No mariadb-install-db is near " + server));
    }
  }
}

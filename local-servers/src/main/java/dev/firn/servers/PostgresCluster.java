package dev.firn.servers;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.APPEND;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ServerFolder;
import dev.firn.servers.process.ServerProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A PostgreSQL data folder, and the means to run a server on it. */
final class PostgresCluster {
  static final String SUPERUSER = "postgres";

  private final PostgresInstallation installation;
  private final ServerFolder workspace;
  private final Path data;

  PostgresCluster(PostgresInstallation installation, ServerFolder workspace) {
    this.installation = installation;
    this.workspace = workspace;
    this.data = workspace.folder().resolve("data");
  }

  /** Creates the data folder. Without a password, the server trusts every connection. */
  void initialize(Map<String, String> settings, @Nullable String password) throws IOException {
    UnprivilegedUser.own(workspace.folder());
    ProcessBuilder initdb =
        UnprivilegedUser.command(
            installation.bin().resolve("initdb"),
            "--pgdata=" + data,
            "--username=" + SUPERUSER,
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
            "--auth=" + (password == null ? "trust" : "scram-sha-256"));
    if (password != null) {
      Path file = Files.writeString(workspace.folder().resolve("password"), password);
      UnprivilegedUser.own(file);
      initdb.command().add("--pwfile=" + file);
    }
    Commands.run(initdb);

    var lines = new StringBuilder();
    settings.forEach(
        (name, value) ->
            lines.append(name + " = '" + value.replace("\\", "\\\\").replace("'", "''") + "'\n"));
    Files.writeString(data.resolve("postgresql.conf"), lines, APPEND);
  }

  /** Makes the data folder a copy of another, whose server is stopped. */
  void copyFrom(Path other) throws IOException {
    UnprivilegedUser.own(workspace.folder());
    Commands.run("rm", "-rf", data.toString());
    Commands.run("cp", "-a", other.toString(), data.toString());
  }

  /** Copies the data folder of the stopped server. */
  void backUp() {
    Commands.run("rm", "-rf", backup().toString());
    Commands.run("cp", "-a", data.toString(), backup().toString());
  }

  Path backup() {
    return workspace.folder().resolve("backup");
  }

  /** Makes the next server a standby of the one on that port. */
  void follow(int port) throws IOException {
    UnprivilegedUser.own(Files.createFile(data.resolve("standby.signal")));
    String primary =
        "host=%s port=%s user=%s dbname=postgres".formatted(Loopback.HOST, port, SUPERUSER);
    Files.writeString(
        data.resolve("postgresql.conf"),
        "primary_conninfo = '" + primary + "'\nhot_standby_feedback = on\n",
        APPEND);
  }

  /** Starts a server and waits until it accepts connections. */
  ServerProcess start(int port) throws IOException {
    // On the command line, these three win over any setting and over ALTER SYSTEM.
    ProcessBuilder postgres =
        UnprivilegedUser.command(
            installation.bin().resolve("postgres"),
            "-D",
            data.toString(),
            "--port=" + port,
            "--listen_addresses=" + Loopback.HOST,
            "--unix_socket_directories=");
    ServerProcess server = workspace.launch("PostgreSQL", postgres, "QUIT");
    server.await(Duration.ofMinutes(2), this::ready);
    return server;
  }

  // What pg_ctl waits for. Unlike a connection, it cannot be answered by some other server.
  private boolean ready() {
    try {
      return Files.readAllLines(data.resolve("postmaster.pid"), ISO_8859_1).stream()
          .anyMatch(line -> line.strip().equals("ready"));
    } catch (IOException e) {
      return false;
    }
  }
}

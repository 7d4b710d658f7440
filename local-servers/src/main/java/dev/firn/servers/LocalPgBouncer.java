package dev.firn.servers;

import dev.firn.servers.process.Daemon;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ProcessDaemon;
import dev.firn.servers.programs.DebianBuild;
import dev.firn.servers.programs.ServerProgram;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A throw-away PgBouncer on loopback, in front of a local PostgreSQL that needs no password. */
public final class LocalPgBouncer implements AutoCloseable {
  private static final ServerProgram PGBOUNCER =
      new ServerProgram(
          "PgBouncer",
          "pgbouncer",
          "FIRN_PGBOUNCER",
          ServerProgram.NO_IMAGE,
          new DebianBuild(
              "pgbouncer",
              List.of("pgbouncer"),
              Map.of("pgbouncer", "exec \"$root/usr/sbin/pgbouncer\" \"$@\"")),
          file -> true);

  private static final String SETTINGS =
      """
      [databases]
      * = host=%1$s port=%2$s user=postgres
      [pgbouncer]
      listen_addr = %1$s
      listen_port = %3$s
      unix_socket_dir =
      auth_type = any
      ignore_startup_parameters = extra_float_digits
      %4$s
      """;

  private final int port = Loopback.freePort();
  private final Daemon daemon;

  /** Takes lines for {@code pgbouncer.ini}, such as {@code pool_mode = transaction}. */
  public LocalPgBouncer(LocalPostgres server, String... settings) {
    Path program = PGBOUNCER.find().orElseThrow();
    String text =
        SETTINGS.formatted(Loopback.HOST, server.port(), port, String.join("\n", settings));
    daemon =
        ProcessDaemon.create(
            "PgBouncer",
            folder -> {
              Path file = Files.writeString(folder.resolve("pgbouncer.ini"), text);
              ProcessBuilder command = new ProcessBuilder(program.toString(), file.toString());
              if (System.getProperty("user.name").equals("root")) {
                command.command().add(1, "--user=nobody");
              }
              return command;
            });
    try {
      daemon.start(() -> Loopback.listens(port));
    } catch (RuntimeException e) {
      daemon.close();
      throw e;
    }
  }

  public int port() {
    return port;
  }

  @Override
  public void close() {
    daemon.close();
  }
}

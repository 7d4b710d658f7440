package dev.firn.servers.process;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A server that is a child of this JVM. */
public final class ProcessDaemon implements Daemon {
  private static final Duration STOP_LIMIT = Duration.ofSeconds(30);

  private final String name;
  private final ServerFolder workspace;
  private final ProcessBuilder command;
  private @Nullable ServerProcess server;

  /** Sets a folder up, and returns the command to run in it. */
  public interface SetUp {
    ProcessBuilder in(Path folder) throws IOException;
  }

  private ProcessDaemon(String name, ServerFolder workspace, ProcessBuilder command) {
    this.name = name;
    this.workspace = workspace;
    this.command = command;
  }

  public static Daemon create(String name, SetUp setUp) {
    return ServerFolder.startIn(
        name.toLowerCase(Locale.ROOT),
        workspace -> new ProcessDaemon(name, workspace, setUp.in(workspace.folder())));
  }

  @Override
  public void start(BooleanSupplier ready) {
    try {
      server = workspace.launch(name, command, "KILL");
    } catch (IOException e) {
      throw new LocalServerException("Cannot start " + name, e);
    }
    server.await(START_LIMIT, ready);
  }

  @Override
  public void stop() {
    if (server != null && !server.stop("TERM", STOP_LIMIT) && !server.stop("KILL", STOP_LIMIT)) {
      throw server.failure("did not stop");
    }
  }

  @Override
  public void close() {
    workspace.close();
  }
}

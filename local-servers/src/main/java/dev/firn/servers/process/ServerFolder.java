package dev.firn.servers.process;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A temporary folder and at most one server running in it, neither of which outlives this JVM.
 *
 * <p>The cleaning is done by a watchdog: a shell that reads a pipe from this JVM. It is told which
 * process is the server, and when the pipe closes it stops that process and deletes the folder.
 * {@link #close} closes the pipe, a shutdown hook does so on exit, SIGTERM and SIGINT, and the
 * kernel does so on SIGKILL. So there is one way to clean up, and the first two differ from the
 * last only in waiting for it. Where {@code setsid} exists the watchdog has a session of its own,
 * and so survives the killing of this JVM's whole process group.
 */
public final class ServerFolder implements AutoCloseable {
  private final Path folder;
  private final Process watchdog;
  private final Thread shutdownHook = new Thread(this::cleanUp, "firn-local-server-clean-up");
  private @Nullable Process server;
  private boolean closed;

  private ServerFolder(Path folder, Process watchdog) {
    this.folder = folder;
    this.watchdog = watchdog;
  }

  public static ServerFolder create(String name) {
    try {
      String script = BundledResources.text("watchdog.sh");
      Path folder = Files.createTempDirectory("firn-" + name + "-").toAbsolutePath();
      List<String> command = new ArrayList<>();
      Commands.onPath("setsid").stream().findFirst().ifPresent(p -> command.add(p.toString()));
      command.addAll(List.of("/bin/sh", "-c", script, "firn-watchdog", folder.toString()));
      Process watchdog =
          new ProcessBuilder(command)
              .redirectOutput(Redirect.DISCARD)
              .redirectError(Redirect.DISCARD)
              .start();
      var workspace = new ServerFolder(folder, watchdog);
      Runtime.getRuntime().addShutdownHook(workspace.shutdownHook);
      return workspace;
    } catch (IOException e) {
      throw new LocalServerException("Cannot create a temporary folder for " + name, e);
    }
  }

  /** Sets something up in a new workspace, which is closed if that fails. */
  public static <T> T startIn(String name, SetUp<T> setUp) {
    ServerFolder workspace = create(name);
    try {
      return setUp.in(workspace);
    } catch (IOException e) {
      workspace.close();
      throw new LocalServerException("Cannot set up " + name, e);
    } catch (RuntimeException e) {
      workspace.close();
      throw e;
    }
  }

  public interface SetUp<T> {
    T in(ServerFolder workspace) throws IOException;
  }

  public Path folder() {
    return folder;
  }

  /** Starts the server, which will be sent {@code stopSignal} when the workspace ends. */
  @SuppressWarnings("FutureReturnValueIgnored")
  public // forget throws nothing.
  synchronized ServerProcess launch(String name, ProcessBuilder command, String stopSignal)
      throws IOException {
    if (closed) {
      throw new LocalServerException(name + " is closed");
    }
    Path log = folder.resolve("server.log");
    Process process =
        command
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(Redirect.appendTo(log.toFile()))
            .start();
    server = process;
    tellWatchdog(stopSignal + " " + process.pid());
    process.onExit().thenAccept(this::forget);
    return new ServerProcess(name, process, log);
  }

  // The id of a dead process may be given to another, which the watchdog must not signal.
  private synchronized void forget(Process exited) {
    if (!closed && exited.equals(server)) {
      try {
        tellWatchdog("");
      } catch (IOException e) {
        // The watchdog is gone, so it will signal nobody.
      }
    }
  }

  private void tellWatchdog(String line) throws IOException {
    OutputStream pipe = watchdog.getOutputStream();
    pipe.write((line + "\n").getBytes(US_ASCII));
    pipe.flush();
  }

  /** Kills the processes that the server has started, and waits until it has reaped them. */
  public void killChildren() {
    List<ProcessHandle> children;
    synchronized (this) {
      children = server == null ? List.of() : server.children().toList();
    }
    children.forEach(ProcessHandle::destroyForcibly);
    children.forEach(child -> child.onExit().completeOnTimeout(child, 10, TimeUnit.SECONDS).join());
  }

  @Override
  public void close() {
    cleanUp();
    try {
      Runtime.getRuntime().removeShutdownHook(shutdownHook);
    } catch (IllegalStateException e) {
      // The JVM is already shutting down, and cleaning up twice is harmless.
    }
  }

  private void cleanUp() {
    synchronized (this) {
      closed = true;
      try {
        watchdog.getOutputStream().close();
      } catch (IOException e) {
        throw new LocalServerException("The watchdog of " + folder + " has died", e);
      }
    }
    // Unlike waitFor, join finishes the job on an interrupted thread.
    watchdog.onExit().join();
  }
}

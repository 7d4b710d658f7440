package dev.firn.examples.support;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.stream.Collectors.joining;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * A temporary folder and the processes that run in it, none of which outlives this JVM.
 *
 * <p>A shell reads the ids of the live processes from a pipe. When the pipe closes, as it does
 * however this JVM ends, the shell kills them and deletes the folder.
 */
public final class Scratch implements AutoCloseable {
  private static final String WATCHDOG =
      """
      trap '' HUP INT TERM
      while read -r line; do pids=$line; done
      for pid in $pids; do kill -s KILL "$pid"; done
      for pid in $pids; do
        tries=40
        while [ $((tries -= 1)) -gt 0 ] && kill -0 "$pid"; do sleep 0.05; done
      done
      rm -rf "$1"
      """;

  private final Path folder;
  private final Process watchdog;
  private final List<Process> children = new ArrayList<>();
  private boolean closed;

  private Scratch(Path folder, Process watchdog) {
    this.folder = folder;
    this.watchdog = watchdog;
  }

  public static Scratch create(String name) throws IOException {
    Path folder = Files.createTempDirectory("firn-" + name + "-").toAbsolutePath();
    Files.createDirectory(folder.resolve("tmp"));
    List<String> command = new ArrayList<>();
    if (isInstalled("setsid")) {
      // In a session of its own, it survives the killing of this JVM's whole process group.
      command.add("setsid");
    }
    command.addAll(List.of("/bin/sh", "-c", WATCHDOG, "firn-watchdog", folder.toString()));
    Scratch scratch =
        new Scratch(
            folder,
            new ProcessBuilder(command)
                .redirectOutput(Redirect.DISCARD)
                .redirectError(Redirect.DISCARD)
                .start());
    Runtime.getRuntime().addShutdownHook(new Thread(scratch::close));
    return scratch;
  }

  /** Whether a program is on the {@code PATH}. */
  public static boolean isInstalled(String program) {
    return List.of(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator, -1)).stream()
        .anyMatch(folder -> !folder.isEmpty() && Files.isExecutable(Path.of(folder, program)));
  }

  public Path folder() {
    return folder;
  }

  /** Starts a process in the folder. If that is Firn, its temporary files stay there too. */
  @SuppressWarnings("FutureReturnValueIgnored") // without a watchdog, nobody needs telling
  public synchronized Process start(ProcessBuilder command) throws IOException {
    if (closed) {
      throw new IOException(folder + " is being deleted");
    }
    command
        .environment()
        .merge("FIRN_OPTS", "-Djava.io.tmpdir=tmp", (theirs, ours) -> ours + " " + theirs);
    Process child = command.directory(folder.toFile()).start();
    children.add(child);
    tellWatchdog();
    // The id of a dead process may be given to another, which the watchdog must not signal.
    child.onExit().thenRun(this::tellWatchdog);
    return child;
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      try {
        watchdog.getOutputStream().close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    watchdog.onExit().join();
  }

  private synchronized void tellWatchdog() {
    if (closed) {
      return;
    }
    children.removeIf(child -> !child.isAlive());
    String ids =
        children.stream().map(child -> Long.toString(child.pid())).collect(joining(" ", "", "\n"));
    try {
      watchdog.getOutputStream().write(ids.getBytes(US_ASCII));
      watchdog.getOutputStream().flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

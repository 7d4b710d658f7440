package dev.firn.servers.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.opentest4j.TestAbortedException;

/**
 * For tests that need a program which a machine may lack. Without it the test is skipped, and the
 * console says which suite and why. With {@code CI=true} it fails instead.
 */
public final class Prerequisite {
  private static final Set<String> SAID = ConcurrentHashMap.newKeySet();

  private Prerequisite() {}

  /** Starts a server, as in {@code Prerequisite.server(LocalMongo::start)}. */
  public static <T> T server(Supplier<T> start) {
    try {
      return start.get();
    } catch (LocalServerException e) {
      throw e.isUnavailable() ? missing(String.valueOf(e.getMessage())) : e;
    }
  }

  /** The first of these executables that is on the PATH. */
  public static Path program(String... names) {
    return Arrays.stream(names)
        .flatMap(name -> Commands.onPath(name).stream())
        .findFirst()
        .orElseThrow(
            () -> missing(String.join(" or ", names) + " is not on the PATH. Install it."));
  }

  private static RuntimeException missing(String why) {
    if ("true".equals(System.getenv("CI"))) {
      return new LocalServerException(why + " With CI=true no suite may be skipped.");
    }
    String line = "[WARNING] Skipped " + suite() + ": " + why + "\n";
    if (SAID.add(line)) {
      try {
        // Surefire may send System.err to a file, but shows what the process itself writes.
        new FileOutputStream(FileDescriptor.err).write(line.getBytes(UTF_8));
      } catch (IOException e) {
        System.err.print(line);
      }
    }
    return new TestAbortedException(why);
  }

  private static String suite() {
    return StackWalker.getInstance()
        .walk(
            frames ->
                frames
                    .map(frame -> frame.getClassName().replaceAll("^.*\\.|\\$.*", ""))
                    .filter(name -> name.endsWith("Test") || name.endsWith("IT"))
                    .findFirst())
        .orElse("a suite");
  }
}

package dev.firn.servers.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Finds and runs short-lived programs. */
public final class Commands {
  private Commands() {}

  /** Every executable of that name on this process's PATH, in order. */
  public static List<Path> onPath(String program) {
    return onPath(program, System.getenv().getOrDefault("PATH", ""));
  }

  public static List<Path> onPath(String program, String searchPath) {
    return Arrays.stream(searchPath.split(File.pathSeparator))
        .filter(folder -> !folder.isEmpty())
        .map(folder -> Path.of(folder, program).toAbsolutePath())
        .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
        .toList();
  }

  public static Path packageManager(String name, String searchPath) {
    return onPath(name, searchPath).stream()
        .findFirst()
        .orElseThrow(() -> new LocalServerException("there is no " + name + " to fetch it with"));
  }

  public static ProcessBuilder of(Path program, List<String> arguments, String... more) {
    List<String> words = new ArrayList<>(List.of(program.toString()));
    words.addAll(arguments);
    words.addAll(List.of(more));
    return new ProcessBuilder(words);
  }

  /** Runs a command to its end and returns what it printed; a failure shows that instead. */
  public static String run(ProcessBuilder command) {
    try {
      Process process = command.redirectErrorStream(true).start();
      process.getOutputStream().close();
      String output = new String(process.getInputStream().readAllBytes(), UTF_8).strip();
      if (process.waitFor() != 0) {
        throw new LocalServerException(
            "`%s` exited with status %s:\n%s"
                .formatted(String.join(" ", command.command()), process.exitValue(), output));
      }
      return output;
    } catch (IOException e) {
      throw new LocalServerException("Cannot run " + command.command().get(0), e);
    } catch (InterruptedException e) {
      throw LocalServerException.interrupted(e);
    }
  }

  public static String run(String... command) {
    return run(new ProcessBuilder(command));
  }

  /** What the command printed, or nothing if it failed. */
  public static Optional<String> attempt(ProcessBuilder command) {
    try {
      return Optional.of(run(command));
    } catch (LocalServerException e) {
      if (Thread.currentThread().isInterrupted()) {
        throw e;
      }
      return Optional.empty();
    }
  }
}

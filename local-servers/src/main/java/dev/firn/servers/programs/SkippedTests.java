package dev.firn.servers.programs;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import dev.firn.servers.process.Folders;
import dev.firn.servers.process.LocalServerException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * The tests that were skipped for want of a program. Each module's tests add lines to a file in its
 * {@code target}, and the build's last step prints those of this build.
 */
public final class SkippedTests {
  private static final String FILE = "target/skipped-tests.tsv";

  private SkippedTests() {}

  /** Takes the project's folder, and the time at which the build started. */
  public static void main(String[] arguments) throws IOException {
    System.out.println(summary(Path.of(arguments[0]), Instant.parse(arguments[1])));
  }

  static void note(Path module, String suite, String why) {
    Path file = module.resolve(FILE);
    try {
      Files.createDirectories(module.resolve("target"));
      Files.writeString(
          file,
          String.join("\t", Instant.now().toString(), suite, why.replaceAll("\\s+", " ")) + "\n",
          CREATE,
          APPEND);
    } catch (IOException e) {
      throw new LocalServerException(why + " That cannot be noted in " + file, e);
    }
  }

  static String summary(Path project, Instant since) throws IOException {
    Map<String, Set<String>> suitesByCause = new TreeMap<>();
    Stream<Path> modules =
        Folders.in(project, "").flatMap(top -> Stream.concat(Stream.of(top), Folders.in(top, "")));
    for (Path file : modules.map(module -> module.resolve(FILE)).toList()) {
      if (Files.exists(file)) {
        for (String line : Files.readAllLines(file)) {
          String[] fields = line.split("\t", 3);
          if (!Instant.parse(fields[0]).isBefore(since)) {
            suitesByCause.computeIfAbsent(fields[2], cause -> new TreeSet<>()).add(fields[1]);
          }
        }
      }
    }
    if (suitesByCause.isEmpty()) {
      return "[INFO] No test was skipped for want of a program.";
    }
    var text = new StringBuilder("[WARNING] Some tests were skipped for want of a program.");
    suitesByCause.forEach(
        (cause, suites) ->
            text.append("\n[WARNING] In %s: %s".formatted(String.join(", ", suites), cause)));
    return text.toString();
  }
}

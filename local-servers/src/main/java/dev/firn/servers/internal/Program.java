package dev.firn.servers.internal;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A server's program, and the ways to get it: an installed one, else a container where Docker
 * answers, else conda-forge's build. A build that was fetched before counts as installed.
 *
 * @param variable the environment variable that names the executable
 * @param conda the conda-forge package with its version, if there is one
 * @param fits tells the program from another of the same name
 */
record Program(
    String title,
    String executable,
    String variable,
    String image,
    @Nullable String conda,
    Predicate<Path> fits) {
  private static final List<String> USUAL_FOLDERS =
      List.of(
          "/usr/sbin",
          "/usr/libexec",
          "/usr/local/bin",
          "/usr/local/sbin",
          "/usr/local/mysql/bin",
          "/opt/homebrew/bin");

  /**
   * An executable of exactly this conda-forge package, whatever is installed.
   *
   * @param condaPackage a name and a version, as in {@code mysql-server=8.4}
   */
  static Path fromConda(String condaPackage, String executable) {
    var cache = new ProgramCache(System.getenv());
    try {
      return cache
          .fetched(condaPackage, executable)
          .orElseGet(() -> cache.fetch(condaPackage, executable));
    } catch (LocalServerException e) {
      throw LocalServerException.unavailable(
          condaPackage + " comes from conda-forge, and " + e.getMessage() + ".");
    }
  }

  /** The executable, or nothing if the server is to run in a container. */
  Optional<Path> find() {
    return find(System.getenv());
  }

  Optional<Path> find(Map<String, String> environment) {
    String named = environment.getOrDefault(variable, "");
    if (!named.isBlank()) {
      Path file = Path.of(named).toAbsolutePath();
      if (!Files.isRegularFile(file) || !Files.isExecutable(file) || !fits.test(file)) {
        throw new LocalServerException(
            "%s is %s, which is not the %s of %s. Correct it or unset it."
                .formatted(variable, named, executable, title));
      }
      return Optional.of(file);
    }
    var cache = new ProgramCache(environment);
    List<String> folders = new ArrayList<>(List.of(environment.getOrDefault("PATH", "")));
    folders.addAll(USUAL_FOLDERS);
    Optional<Path> installed =
        Commands.onPath(executable, String.join(File.pathSeparator, folders)).stream()
            .filter(fits)
            .findFirst()
            .or(() -> conda == null ? Optional.empty() : cache.fetched(conda, executable));
    if (installed.isPresent()) {
      return installed;
    }
    boolean askDocker = !"off".equals(environment.get("FIRN_DOCKER"));
    if (askDocker && ContainerDaemon.dockerAnswers()) {
      return Optional.empty();
    }
    String conclusion = "conda-forge has no build of it";
    if (conda != null) {
      try {
        return Optional.of(cache.fetch(conda, executable));
      } catch (LocalServerException e) {
        conclusion = e.getMessage();
      }
    }
    throw LocalServerException.unavailable(
        "%s is not installed, %s, and %s. Install it, or set %s to its %s."
            .formatted(
                title,
                askDocker ? "Docker does not answer" : "FIRN_DOCKER is off",
                conclusion,
                variable,
                executable));
  }
}

package dev.firn.servers.programs;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * A server's program, and the ways to get it: an installed one, else a container where Docker
 * answers, else a build from conda-forge or Debian. One that was fetched before counts as
 * installed. Where none of them works, the calling test is skipped.
 *
 * @param variable the environment variable that names the executable
 * @param fits tells the program from another of the same name
 */
public record ServerProgram(
    String title,
    String executable,
    String variable,
    String image,
    ProgramBuild build,
    Predicate<Path> fits) {
  /** The image of a program that cannot run in a container. */
  public static final String NO_IMAGE = "";

  private static final List<String> USUAL_FOLDERS =
      List.of(
          "/usr/sbin",
          "/usr/libexec",
          "/usr/local/bin",
          "/usr/local/sbin",
          "/usr/local/mysql/bin",
          "/opt/homebrew/bin");

  /** Takes a conda-forge package with its version. */
  public ServerProgram(
      String title,
      String executable,
      String variable,
      String image,
      String conda,
      Predicate<Path> fits) {
    this(title, executable, variable, image, new CondaBuild(conda), fits);
  }

  /**
   * An executable of exactly this conda-forge package, whatever is installed.
   *
   * @param condaPackage a name and a version, as in {@code mysql-server=8.4}
   */
  public static Path fromConda(String condaPackage, String executable) {
    var cache = new ProgramCache(System.getenv());
    var build = new CondaBuild(condaPackage);
    try {
      return cache.fetched(build, executable).orElseGet(() -> cache.fetch(build, executable));
    } catch (LocalServerException e) {
      throw MissingProgram.missing(
          condaPackage + " comes from conda-forge, and " + e.getMessage() + ".");
    }
  }

  /** The executable, or nothing if the server is to run in a container. */
  public Optional<Path> find() {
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
            .or(() -> cache.fetched(build, executable));
    if (installed.isPresent()) {
      return installed;
    }
    String docker = "";
    if (!image.equals(NO_IMAGE)) {
      boolean off = "off".equals(environment.get("FIRN_DOCKER"));
      if (!off && ContainerDaemon.dockerAnswers()) {
        return Optional.empty();
      }
      docker = off ? " FIRN_DOCKER is off," : " Docker does not answer,";
    }
    try {
      return Optional.of(cache.fetch(build, executable));
    } catch (LocalServerException e) {
      throw MissingProgram.missing(
          "%s is not installed,%s and %s. Install it, or set %s to its %s."
              .formatted(title, docker, e.getMessage(), variable, executable));
    }
  }
}

package dev.firn.servers;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Folders;
import dev.firn.servers.process.LocalServerException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Finds the JDK that Trino needs, whichever one runs Firn.
 *
 * @param root the root of the file system
 */
record TrinoJdk(Map<String, String> environment, Path runningJdk, Path userHome, Path root) {
  private static final int VERSION = 25;
  private static final String OVERRIDE = "FIRN_JAVA25_HOME";

  static TrinoJdk onThisMachine() {
    return new TrinoJdk(
        System.getenv(),
        Path.of(System.getProperty("java.home")),
        Path.of(System.getProperty("user.home")),
        Path.of("/"));
  }

  /** The home of a JDK 25 or, failing that, of a newer one. */
  Path home() {
    Optional<Path> override = variable(OVERRIDE).findFirst();
    if (override.isPresent()) {
      return bestOf(override.stream())
          .orElseThrow(
              () ->
                  new LocalServerException(
                      "%s is %s, which holds no JDK 25. Correct it or unset it."
                          .formatted(OVERRIDE, override.get())));
    }
    return bestOf(usualFolders())
        .orElseThrow(
            () ->
                new LocalServerException(
                    "Trino needs JDK 25, and none was found. Install one (Temurin 25, your system's"
                        + " openjdk-25 package, or conda-forge's openjdk=25). If it is in an"
                        + " unusual place, set FIRN_JAVA25_HOME to its folder."));
  }

  private Stream<Path> usualFolders() {
    Stream<Path> onPath =
        Commands.onPath("java", environment.getOrDefault("PATH", "")).stream()
            .flatMap(Folders::holding)
            .flatMap(bin -> Stream.ofNullable(bin.getParent()));
    Stream<Path> system =
        Stream.of(
                "usr/lib/jvm",
                "usr/lib64/jvm",
                "usr/java",
                "opt",
                "opt/java",
                "Library/Java/JavaVirtualMachines")
            .map(root::resolve)
            .flatMap(parent -> Folders.in(parent, ""));
    Stream<Path> homebrew =
        Stream.of("opt/homebrew/opt", "usr/local/opt", "home/linuxbrew/.linuxbrew/opt")
            .flatMap(parent -> Folders.in(root.resolve(parent), "openjdk"));
    Stream<Path> personal =
        Stream.of("Library/Java/JavaVirtualMachines", ".sdkman/candidates/java", ".jdks")
            .flatMap(parent -> Folders.in(userHome.resolve(parent), ""));
    return Stream.of(
            Stream.of(runningJdk),
            variable("JAVA_HOME"),
            onPath,
            system,
            homebrew,
            personal,
            condaEnvironments())
        .flatMap(Function.identity());
  }

  private Stream<Path> condaEnvironments() {
    Stream<Path> personal =
        Stream.of(
                ".conda",
                ".local/share/mamba",
                "micromamba",
                "miniforge3",
                "miniconda3",
                "anaconda3")
            .map(userHome::resolve);
    return Stream.of(
            variable("CONDA_PREFIX"),
            variable("MAMBA_ROOT_PREFIX"),
            personal,
            Stream.of(root.resolve("opt/conda")))
        .flatMap(Function.identity())
        .flatMap(base -> Stream.concat(Stream.of(base), Folders.in(base.resolve("envs"), "")));
  }

  private Stream<Path> variable(String name) {
    return Stream.ofNullable(environment.get(name)).filter(v -> !v.isBlank()).map(Path::of);
  }

  private static Optional<Path> bestOf(Stream<Path> folders) {
    return folders
        // As unpacked; as macOS, conda and Homebrew nest it.
        .flatMap(
            folder ->
                Stream.of(
                        "",
                        "Contents/Home",
                        "lib/jvm",
                        "libexec",
                        "libexec/openjdk.jdk/Contents/Home")
                    .map(folder::resolve))
        .filter(home -> Files.isExecutable(home.resolve("bin/java")) && version(home) >= VERSION)
        // A runtime alone can start Trino, but cannot build the plugin.
        .min(
            Comparator.comparing((Path home) -> !Files.exists(home.resolve("bin/javac")))
                .thenComparingInt(TrinoJdk::version))
        .map(Path::toAbsolutePath);
  }

  private static int version(Path home) {
    try (InputStream in = Files.newInputStream(home.resolve("release"))) {
      var release = new Properties();
      release.load(in);
      return Integer.parseInt(
          release.getProperty("JAVA_VERSION", "").replaceAll("^\"?(\\d+).*", "$1"));
    } catch (IOException | IllegalArgumentException e) {
      return 0;
    }
  }
}

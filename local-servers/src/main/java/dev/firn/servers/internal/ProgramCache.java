package dev.firn.servers.internal;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.Optional;

/** What was fetched for local servers, in {@code ~/.cache/firn/servers}. It is safe to delete. */
record ProgramCache(Map<String, String> environment) {
  private static final Object LOCK = new Object();

  /** A step that fills a part of the cache. */
  interface Filling<T> {
    T run() throws IOException;
  }

  Path folder() {
    String caches = environment.getOrDefault("XDG_CACHE_HOME", "");
    return (caches.isBlank() ? Path.of(System.getProperty("user.home"), ".cache") : Path.of(caches))
        .resolve("firn/servers")
        .toAbsolutePath();
  }

  Optional<Path> fetched(String condaPackage, String executable) {
    Path home = home(condaPackage);
    return Optional.of(home.resolve("bin").resolve(executable))
        .filter(file -> Files.exists(home.resolve(".whole")) && Files.isExecutable(file));
  }

  /** Installs a package from conda-forge, unless another process has done so meanwhile. */
  Path fetch(String condaPackage, String executable) {
    Path home = home(condaPackage);
    return alone(
        () -> {
          if (fetched(condaPackage, executable).isEmpty()) {
            install(condaPackage, home);
            Files.createFile(home.resolve(".whole"));
          }
          return home.resolve("bin").resolve(executable);
        });
  }

  /** Installs a package from conda-forge into any folder, in place of what that holds. */
  void install(String condaPackage, Path home) {
    Path micromamba =
        Commands.onPath("micromamba", environment.getOrDefault("PATH", "")).stream()
            .findFirst()
            .orElseThrow(() -> new LocalServerException("there is no micromamba to fetch it with"));
    // micromamba refuses a folder that an interrupted attempt has left.
    Commands.run("rm", "-rf", home.toString());
    Commands.run(
        micromamba.toString(),
        "create",
        "--yes",
        "--quiet",
        "--prefix=" + home,
        "--override-channels",
        "--channel=conda-forge",
        condaPackage);
  }

  /** Runs a step while no other thread or process fills the cache. */
  <T> T alone(Filling<T> step) {
    synchronized (LOCK) {
      try (FileChannel lock =
          FileChannel.open(
              Files.createDirectories(folder()).resolve("lock"),
              StandardOpenOption.CREATE,
              StandardOpenOption.WRITE)) {
        lock.lock();
        return step.run();
      } catch (IOException e) {
        throw new LocalServerException("the cache " + folder() + " cannot be written", e);
      }
    }
  }

  private Path home(String condaPackage) {
    return folder().resolve(condaPackage.replace('=', '-'));
  }
}

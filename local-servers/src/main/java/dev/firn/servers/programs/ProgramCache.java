package dev.firn.servers.programs;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** What was fetched for local servers, in {@code ~/.cache/firn/servers}. It is safe to delete. */
public record ProgramCache(Map<String, String> environment) {
  private static final Object LOCK = new Object();

  /** By folder. Without a network, every test would otherwise wait for a failure of its own. */
  private static final Map<Path, LocalServerException> FAILURES = new HashMap<>();

  /** A step that fills a part of the cache. */
  public interface Filling<T> {
    T run() throws IOException;
  }

  public Path folder() {
    String caches = environment.getOrDefault("XDG_CACHE_HOME", "");
    return (caches.isBlank() ? Path.of(System.getProperty("user.home"), ".cache") : Path.of(caches))
        .resolve("firn/servers")
        .toAbsolutePath();
  }

  Optional<Path> fetched(ProgramBuild build, String executable) {
    Path home = folder().resolve(build.name());
    return Optional.of(home.resolve("bin").resolve(executable))
        .filter(file -> Files.exists(home.resolve(".whole")) && Files.isExecutable(file));
  }

  /** Installs a build, unless another process has done so meanwhile. */
  Path fetch(ProgramBuild build, String executable) {
    Path home = folder().resolve(build.name());
    return alone(
        () -> {
          LocalServerException earlier = FAILURES.get(home);
          if (earlier != null) {
            throw earlier;
          }
          if (fetched(build, executable).isEmpty()) {
            // An interrupted attempt may have left a part.
            Commands.run("rm", "-rf", home.toString());
            try {
              build.install(home, environment.getOrDefault("PATH", ""));
            } catch (LocalServerException e) {
              FAILURES.put(home, e);
              throw e;
            }
            Files.createFile(home.resolve(".whole"));
          }
          return home.resolve("bin").resolve(executable);
        });
  }

  /** Runs a step while no other thread or process fills the cache. */
  public <T> T alone(Filling<T> step) {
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
}

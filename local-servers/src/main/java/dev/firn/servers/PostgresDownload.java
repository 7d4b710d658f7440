package dev.firn.servers;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.ServerFolder;
import dev.firn.servers.programs.CondaBuild;
import dev.firn.servers.programs.MissingProgram;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.tukaani.xz.XZInputStream;

/**
 * Zonky's PostgreSQL binaries, for a version that is not installed.
 *
 * <p>They are fetched on first use by running Maven, so the user's mirrors and local repository
 * apply, and no build pays for a platform or version that it does not run. Each version is unpacked
 * once, and kept until this JVM ends.
 */
final class PostgresDownload {
  static final int DEFAULT_VERSION = 17;

  private static final Map<Integer, String> RELEASES =
      Map.of(14, "14.22.0", 15, "15.17.0", 16, "16.13.0", 17, "17.9.0", 18, "18.3.0");
  private static final String COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy";
  private static final Map<Integer, PostgresInstallation> UNPACKED = new HashMap<>();
  private static final Map<String, PostgresInstallation> FROM_CONDA = new HashMap<>();

  private PostgresDownload() {}

  static synchronized PostgresInstallation of(int version) {
    return UNPACKED.computeIfAbsent(version, PostgresDownload::install);
  }

  /** conda-forge's build of one release, such as {@code 16.4}. */
  static synchronized PostgresInstallation fromConda(String release) {
    return FROM_CONDA.computeIfAbsent(release, PostgresDownload::installFromConda);
  }

  // Not in the cache: under root the server runs as nobody, who cannot read root's home.
  private static PostgresInstallation installFromConda(String release) {
    ServerFolder workspace = ServerFolder.create("postgres-" + release + "-binaries");
    try {
      Path home = workspace.folder().resolve("conda");
      new CondaBuild("postgresql=" + release)
          .install(home, System.getenv().getOrDefault("PATH", ""));
      Files.setPosixFilePermissions(
          workspace.folder(), PosixFilePermissions.fromString("rwxr-xr-x"));
      return new PostgresInstallation(
          home.resolve("bin"), Integer.parseInt(release.replaceFirst("\\D.*", "")));
    } catch (IOException | LocalServerException e) {
      workspace.close();
      throw MissingProgram.missing(
          "PostgreSQL %s comes from conda-forge, and %s.".formatted(release, e.getMessage()));
    }
  }

  private static PostgresInstallation install(int version) {
    String release = RELEASES.get(version);
    if (release == null) {
      throw new LocalServerException(
          "PostgreSQL %s is not installed. Install it, or choose one that can be downloaded: %s."
              .formatted(version, new TreeSet<>(RELEASES.keySet())));
    }
    ServerFolder workspace = ServerFolder.create("postgres-" + version + "-binaries");
    try {
      Path home = workspace.folder();
      unpack(fetch(release, home), home);
      Files.setPosixFilePermissions(home, PosixFilePermissions.fromString("rwxr-xr-x"));
      return new PostgresInstallation(home.resolve("bin"), version);
    } catch (IOException | RuntimeException e) {
      workspace.close();
      throw MissingProgram.missing(
          "PostgreSQL %s is not installed, and downloading it with Maven failed: %s"
              .formatted(version, e.getMessage()));
    }
  }

  private static Path fetch(String release, Path folder) {
    String artifact = "embedded-postgres-binaries-" + platform();
    Commands.run(
        new ProcessBuilder(
                "mvn",
                "--batch-mode",
                "--quiet",
                COPY,
                "-Dartifact=io.zonky.test.postgres:" + artifact + ":" + release,
                "-DoutputDirectory=" + folder)
            .directory(folder.toFile()));
    return folder.resolve(artifact + "-" + release + ".jar");
  }

  private static String platform() {
    boolean mac = System.getProperty("os.name").toLowerCase(Locale.ROOT).contains("mac");
    String processor = System.getProperty("os.arch");
    return (mac ? "darwin-" : "linux-")
        + switch (processor) {
          case "x86_64" -> "amd64";
          case "aarch64" -> "arm64v8";
          default -> processor;
        }
        + (Files.exists(Path.of("/etc/alpine-release")) ? "-alpine" : "");
  }

  private static void unpack(Path jar, Path home) throws IOException {
    Path tar = home.resolve("binaries.tar");
    try (var zip = new ZipFile(jar.toFile())) {
      ZipEntry archive =
          zip.stream()
              .filter(entry -> entry.getName().endsWith(".txz"))
              .findFirst()
              .orElseThrow(() -> new IOException(jar + " holds no binaries"));
      // Decompressed here because tar needs a separate xz program, which slim systems lack.
      try (InputStream in =
          new XZInputStream(new BufferedInputStream(zip.getInputStream(archive)))) {
        Files.copy(in, tar);
      }
    }
    Commands.run("tar", "-xof", tar.toString(), "-C", home.toString());
    Files.delete(tar);
    Files.delete(jar);
  }
}

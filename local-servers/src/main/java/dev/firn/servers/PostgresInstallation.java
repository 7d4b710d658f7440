package dev.firn.servers;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Folders;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A folder with the programs {@code initdb} and {@code postgres}. */
record PostgresInstallation(Path bin, int majorVersion) {
  static final int OLDEST_VERSION = 14;

  private static final Pattern VERSION = Pattern.compile("\\(PostgreSQL\\) (\\d+)");

  /** An installation on this machine if one fits, else a downloaded one. */
  static PostgresInstallation find(OptionalInt version) {
    return firstAmong(usualFolders(), version)
        .orElseGet(() -> PostgresDownload.of(version.orElse(PostgresDownload.DEFAULT_VERSION)));
  }

  static Optional<PostgresInstallation> firstAmong(List<Path> folders, OptionalInt version) {
    return folders.stream()
        .map(PostgresInstallation::at)
        .flatMap(Optional::stream)
        .filter(found -> found.majorVersion >= OLDEST_VERSION)
        .filter(found -> version.isEmpty() || found.majorVersion == version.getAsInt())
        .findFirst();
  }

  private static Optional<PostgresInstallation> at(Path bin) {
    if (!Files.isExecutable(bin.resolve("initdb"))) {
      return Optional.empty();
    }
    // Asking as the server's account passes over installations that only root can read.
    return Commands.attempt(UnprivilegedUser.command(bin.resolve("postgres"), "--version"))
        .map(VERSION::matcher)
        .filter(Matcher::find)
        .map(match -> new PostgresInstallation(bin, Integer.parseInt(match.group(1))));
  }

  private static List<Path> usualFolders() {
    Stream<Path> onPath = Commands.onPath("postgres").stream().flatMap(Folders::holding);
    Stream<Path> configured =
        Commands.onPath("pg_config").stream()
            .flatMap(p -> Commands.attempt(new ProcessBuilder(p.toString(), "--bindir")).stream())
            .map(Path::of);
    Stream<Path> packaged =
        Stream.of(
                Folders.in(Path.of("/usr/lib/postgresql"), ""),
                Folders.in(Path.of("/usr"), "pgsql-"),
                Folders.in(Path.of("/usr/local"), "pgsql"),
                Folders.in(Path.of("/opt/homebrew/opt"), "postgresql"),
                Folders.in(Path.of("/usr/local/opt"), "postgresql"),
                Folders.in(Path.of("/home/linuxbrew/.linuxbrew/opt"), "postgresql"),
                Folders.in(Path.of("/Applications/Postgres.app/Contents/Versions"), ""))
            .flatMap(Function.identity())
            .map(home -> home.resolve("bin"));
    return Stream.of(onPath, configured, packaged).flatMap(Function.identity()).distinct().toList();
  }
}

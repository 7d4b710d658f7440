package dev.firn.servers.programs;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.Folders;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * Debian's packages, unpacked into a folder together with those that they need and the machine
 * lacks. apt uses the machine's own sources and proxies, but lists and archives of its own. So this
 * needs no root, works where the machine's lists are empty, and installs nothing.
 *
 * @param launchers by the name of each executable, the shell command that runs it. In there, {@code
 *     $root} is the folder that stands for {@code /}
 */
public record DebianBuild(String name, List<String> packages, Map<String, String> launchers)
    implements ProgramBuild {
  // The hooks would work on the machine's own lists and archives.
  private static final String APT_SETTINGS =
      """
      Dir::State::lists "%1$s/lists";
      Dir::State::extended_states "%1$s/extended_states";
      Dir::Cache "%1$s";
      Dir::Cache::archives "%1$s/archives";
      Dir::Log "%1$s";
      Debug::NoLocking "true";
      Acquire::Languages "none";
      #clear APT::Update::Pre-Invoke;
      #clear APT::Update::Post-Invoke;
      #clear APT::Update::Post-Invoke-Success;
      """;
  private static final String LAUNCHER =
      """
      #!/bin/sh
      root=$(cd "$(dirname "$0")/../root" && pwd)
      export LD_LIBRARY_PATH="%s"
      %s
      """;

  @Override
  public void install(Path home, String searchPath) throws IOException {
    Path apt = Commands.packageManager("apt-get", searchPath);
    Path dpkg = Commands.packageManager("dpkg-deb", searchPath);
    Path work = home.resolve("apt");
    Path root = Files.createDirectories(home.resolve("root"));
    for (Path archive : download(apt, work)) {
      // The C library has to be the one that belongs to the machine's loader.
      if (!archive.getFileName().toString().startsWith("libc6_")) {
        Commands.run(dpkg.toString(), "--extract", archive.toString(), root.toString());
      }
    }
    Commands.run("rm", "-rf", work.toString());

    Path bin = Files.createDirectories(home.resolve("bin"));
    String libraries = libraryPath(root);
    for (Map.Entry<String, String> launcher : launchers.entrySet()) {
      Path file = bin.resolve(launcher.getKey());
      Files.writeString(file, LAUNCHER.formatted(libraries, launcher.getValue()));
      Commands.run("chmod", "+x", file.toString());
    }
  }

  private List<Path> download(Path apt, Path work) throws IOException {
    Files.createDirectories(work.resolve("lists/partial"));
    Files.createDirectories(work.resolve("archives/partial"));
    Path settings = Files.writeString(work.resolve("apt.conf"), APT_SETTINGS.formatted(work));
    List<String> options = List.of("--config-file=" + settings, "--quiet=2");
    // One source that does not answer fails this, though the others may have all that is needed.
    Commands.attempt(Commands.of(apt, options, "update"));
    List<String> install = new ArrayList<>(options);
    install.addAll(
        List.of("install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"));
    install.addAll(packages);
    Commands.run(Commands.of(apt, install));
    return Folders.in(work.resolve("archives"), "")
        .filter(file -> file.toString().endsWith(".deb"))
        .toList();
  }

  /** Every folder that has a shared library, as the launchers name it. */
  private static String libraryPath(Path root) throws IOException {
    Set<String> folders = new TreeSet<>();
    try (Stream<Path> files = Files.walk(root)) {
      files
          .filter(file -> file.getFileName().toString().matches("lib.*\\.so(\\.\\d+)*"))
          .forEach(file -> folders.add("$root/" + root.relativize(file.resolveSibling(""))));
    }
    return String.join(File.pathSeparator, folders);
  }
}

package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Puts together the folder that Trino loads the plugin from. The distribution ships only the
 * plugin's own jar, as the libraries that it needs are the command's too.
 */
final class TrinoPluginFolder {
  private static final String PLUGIN_JAR = "firn-trino-plugin.jar";

  private TrinoPluginFolder() {}

  /** Fills the folder {@code firn} among Trino's plugins, in place of an earlier release's jars. */
  static void install(Path plugins) {
    Path folder = plugins.resolve("firn");
    if (!Files.isDirectory(plugins)) {
      throw new FirnException.BadSettings(
          "--plugin-dir is %s, which is no folder. Give Trino's folder of plugins, such as /usr/lib/trino/plugin."
              .formatted(plugins));
    }
    try {
      List<Path> jars = jars();
      Files.createDirectories(folder);
      List<Path> old = jarsIn(folder);
      if (!old.isEmpty() && !old.contains(folder.resolve(PLUGIN_JAR))) {
        throw new FirnException.BadSettings(
            "%s has jars, but not Firn's plugin. Nothing was changed. Remove that folder, or give another --plugin-dir."
                .formatted(folder));
      }
      // The plugin's jar stays, or comes first, so that a second try knows the folder as Firn's.
      for (Path jar : old) {
        if (!jar.endsWith(PLUGIN_JAR)) {
          Files.delete(jar);
        }
      }
      for (Path jar : jars) {
        Files.copy(jar, folder.resolve(jar.getFileName()), StandardCopyOption.REPLACE_EXISTING);
      }
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "Cannot copy the plugin to %s: %s. Run this as a user who can write there."
              .formatted(folder, Failures.describe(e)),
          e);
    }
  }

  /**
   * The launcher's class path is {@code lib/firn.jar}, and then the user's jars from {@code ext}.
   */
  private static List<Path> jars() throws IOException {
    List<Path> classPath =
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
            .map(entry -> Path.of(entry).toAbsolutePath())
            .toList();
    Path command = classPath.get(0);
    Path lib = command.resolveSibling("");
    Path plugin = lib.resolveSibling("trino").resolve(PLUGIN_JAR);
    if (!Files.isRegularFile(plugin)) {
      throw new FirnException.BadSettings(
          "The Trino plugin, %s, is missing. A build without JDK 25 leaves it out: install that JDK, delete cli/target in the checkout, and build again."
              .formatted(plugin));
    }
    List<Path> jars = new ArrayList<>(List.of(plugin));
    for (Path jar : jarsIn(lib)) {
      // The command's logger would write the libraries' lines, and their secrets, to Trino's log.
      if (!jar.equals(command) && !jar.getFileName().toString().startsWith("slf4j-simple")) {
        jars.add(jar);
      }
    }
    jars.addAll(classPath.subList(1, classPath.size()));
    return jars;
  }

  private static List<Path> jarsIn(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.filter(file -> file.toString().endsWith(".jar")).toList();
    }
  }
}

package dev.firn.servers;

import dev.firn.servers.process.BundledResources;
import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.programs.MissingProgram;
import dev.firn.servers.programs.ProgramCache;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.kafka.common.utils.AppInfoParser;

/**
 * The jars of a Kafka broker, which are on no class path of the build. Maven fetches them on first
 * use, so the demo never pays for them, and their list is kept.
 */
final class KafkaJars {
  private static final String LIST =
      "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath";

  private KafkaJars() {}

  static String classPath() {
    var cache = new ProgramCache(System.getenv());
    String version = AppInfoParser.getVersion();
    Path folder = cache.folder().resolve("kafka-" + version);
    Path list = folder.resolve("classpath");
    try {
      return cache.alone(
          () -> {
            if (!isWhole(list)) {
              Files.createDirectories(folder);
              Files.write(folder.resolve("pom.xml"), BundledResources.bytes("kafka-pom.xml"));
              Commands.run(
                  new ProcessBuilder(
                          "mvn",
                          "--batch-mode",
                          "--quiet",
                          LIST,
                          "-Dkafka.version=" + version,
                          "-Dmdep.outputFile=" + list)
                      .directory(folder.toFile()));
            }
            return Files.readString(list).strip();
          });
    } catch (LocalServerException e) {
      throw MissingProgram.missing(
          "Maven could not fetch Kafka " + version + ": " + e.getMessage());
    }
  }

  private static boolean isWhole(Path list) throws IOException {
    return Files.exists(list)
        && Arrays.stream(Files.readString(list).strip().split(File.pathSeparator))
            .allMatch(jar -> Files.isRegularFile(Path.of(jar)));
  }
}

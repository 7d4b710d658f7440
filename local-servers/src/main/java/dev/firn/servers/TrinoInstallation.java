package dev.firn.servers;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.firn.servers.process.BundledResources;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/**
 * Lays out a one-node Trino in a folder.
 *
 * <p>The jars stay in the local Maven repository. The build lists them in the resource {@code
 * trino.classpath}, and that one list serves both the server and its Iceberg plugin.
 */
final class TrinoInstallation {
  private static final List<String> JVM_FLAGS =
      List.of(
          "-Xms512m",
          "-Xmx2g",
          "-XX:+ExitOnOutOfMemoryError",
          // A killed JVM would leave its counters file, and unpacked libraries, in /tmp.
          "-XX:-UsePerfData",
          "-Djava.io.tmpdir=tmp",
          "--add-modules=jdk.incubator.vector",
          "--add-opens=java.base/java.nio=ALL-UNNAMED",
          "--enable-native-access=ALL-UNNAMED",
          "--sun-misc-unsafe-memory-access=allow",
          "-Djdk.attach.allowAttachSelf=true",
          "-XX:+EnableDynamicAgentLoading",
          "-Dfile.encoding=UTF-8",
          "-Duser.timezone=UTC",
          "-Dconfig=config.properties");

  private static final String CONFIG =
      """
      node.environment=firn
      node.id=local
      node.bind-ip=%1$s
      node.internal-address=%1$s
      http-server.http.port=%2$s
      http-server.log.enabled=false
      discovery.uri=http://%1$s:%2$s
      catalog.management=dynamic
      catalog.store=memory
      plugin.dir=plugin
      tracing.enabled=false
      query.max-history=20
      query.min-expire-age=1m
      """;

  private TrinoInstallation() {}

  /** Fills the folder, and returns the command to run in it. */
  static ProcessBuilder install(Path folder, Path jdk, int port, List<String> extraFlags)
      throws IOException {
    List<Path> jars = jars();
    Files.createDirectory(folder.resolve("tmp"));
    Files.writeString(folder.resolve("config.properties"), CONFIG.formatted(Loopback.HOST, port));

    Path plugin = Files.createDirectories(folder.resolve("plugin/iceberg"));
    for (int i = 0; i < jars.size(); i++) {
      // Numbered, since jars of different groups can share a name.
      Files.createSymbolicLink(
          plugin.resolve((1000 + i) + "-" + jars.get(i).getFileName()), jars.get(i));
    }
    writeJar(
        plugin.resolve("services.jar"),
        "META-INF/services/io.trino.spi.Plugin",
        "io.trino.plugin.iceberg.IcebergPlugin\n".getBytes(UTF_8));
    String main = TrinoMain.class.getName();
    writeJar(
        folder.resolve("main.jar"),
        main.replace('.', '/') + ".class",
        BundledResources.bytes(TrinoMain.class.getSimpleName() + ".class"));

    List<String> words = new ArrayList<>();
    words.add(jdk.resolve("bin/java").toString());
    words.addAll(JVM_FLAGS);
    words.addAll(extraFlags);
    words.add(main);
    var command = new ProcessBuilder(words);
    // In the environment, hundreds of paths do not flood the output of ps.
    command
        .environment()
        .put(
            "CLASSPATH",
            jars.stream()
                .map(Path::toString)
                .collect(joining(File.pathSeparator, "main.jar" + File.pathSeparator, "")));
    command.environment().put("AWS_EC2_METADATA_DISABLED", "true");
    return command;
  }

  /** Trino takes only jars from a plugin's folder, so one jar's manifest names the class path. */
  static void addPlugin(Path folder, String name, List<Path> classPath) throws IOException {
    var manifest = new Manifest();
    manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
    manifest
        .getMainAttributes()
        .put(
            Attributes.Name.CLASS_PATH,
            classPath.stream().map(entry -> entry.toUri().toASCIIString()).collect(joining(" ")));
    Path plugin = Files.createDirectory(folder.resolve("plugin").resolve(name));
    new JarOutputStream(Files.newOutputStream(plugin.resolve("classpath.jar")), manifest).close();
  }

  static void addAccessRules(Path folder, String json) throws IOException {
    Path etc = Files.createDirectories(folder.resolve("etc"));
    Files.writeString(etc.resolve("rules.json"), json);
    Files.writeString(
        etc.resolve("access-control.properties"),
        "access-control.name=file\nsecurity.config-file=etc/rules.json\n");
  }

  private static List<Path> jars() throws IOException {
    List<Path> jars =
        Arrays.stream(BundledResources.text("trino.classpath").strip().split(File.pathSeparator))
            .map(Path::of)
            .toList();
    for (Path jar : jars) {
      if (!Files.isReadable(jar)) {
        throw new LocalServerException(
            "Trino needs "
                + jar
                + ", which is missing. Run `mvn -Dquick -DskipTests package` at the repository's"
                + " root.");
      }
    }
    return jars;
  }

  private static void writeJar(Path jar, String entry, byte[] content) throws IOException {
    try (var out = new ZipOutputStream(Files.newOutputStream(jar))) {
      out.putNextEntry(new ZipEntry(entry));
      out.write(content);
    }
  }
}

package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/** The library jars as another Maven project gets them. */
@EnabledIfSystemProperty(
    named = "firn.archive",
    matches = ".+",
    disabledReason = "-Dquick builds no Javadoc")
class LibraryIT {
  private static final List<String> MODULES =
      List.of(
          "catalog",
          "columnar",
          "change-feed",
          "merge-writer",
          "sources/api",
          "sources/postgres",
          "sources/mysql",
          "sources/events",
          "sources/kafka",
          "sources/mongodb",
          "ingest-engine",
          "intent-producer");
  private static final List<String> WITH_PUBLIC_API =
      List.of("catalog", "change-feed", "sources/api", "ingest-engine", "intent-producer");

  private final Path checkout = Path.of("..").toAbsolutePath().normalize();
  private final String version = System.getProperty("firn.version");
  private final List<Path> links = new ArrayList<>();
  @TempDir private Path folder;

  @AfterEach
  void unlink() throws IOException {
    for (Path link : links) {
      Files.delete(link);
    }
  }

  @Test
  void theSampleApplicationBuildsAndRuns() throws Exception {
    Path sample = checkout.resolve("examples/embedded");
    new ExternalProgram(folder, "cp", "-R", sample.resolve("pom.xml"), sample.resolve("src"), ".")
        .run()
        .exited(0);
    Path maven = Path.of(System.getProperty("maven.home"), "bin", "mvn");
    new ExternalProgram(folder, maven, "-B", "-q", "-Dmaven.repo.local=" + repository(), "package")
        .with("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .run()
        .exited(0);

    Path java = Path.of(System.getProperty("java.home"), "bin", "java");
    try (LocalPostgres postgres = LocalPostgres.builder().password("secret").start()) {
      CliTestDatabase database =
          CliTestDatabase.create(
              postgres,
              "shop",
              "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
      ExternalProgram closed =
          new ExternalProgram(
              folder,
              java,
              "-cp",
              "target/embedded.jar",
              "com.example.Embedded",
              database.url(),
              "public.t");
      assertThat(closed.run().exited(1).err())
          .contains("--add-opens=java.base/java.nio=ALL-UNNAMED");
      assertThat(database.slots()).isZero();

      try (Launcher.Running application =
          new ExternalProgram(
                  folder,
                  java,
                  "-XX:TieredStopAtLevel=1",
                  "-jar",
                  "target/embedded.jar",
                  database.url(),
                  "public.t")
              .with("PGPASSWORD", "secret")
              .start()) {
        application.until(() -> Files.readString(application.out()).contains("Copied 1 rows"));
        database.execute("UPDATE t SET v = 'b'");
        application.until(() -> Files.readString(application.err()).contains("Committed 1 change"));
        application.process().getOutputStream().close();
        assertThat(application.await().exited(0).out()).endsWith("[1, b]\n");
      }
    }
  }

  @Test
  void eachHasItsSourcesAndTheJavadocOfItsPublicPackages() throws IOException {
    for (String module : MODULES) {
      assertThat(entries(jar(module, "-sources"))).anyMatch(name -> name.endsWith(".java"));
    }
    for (String module : WITH_PUBLIC_API) {
      assertThat(entries(jar(module, "-javadoc")))
          .anyMatch(name -> name.matches("dev/firn/\\w+/[A-Z]\\w+\\.html"))
          .noneMatch(name -> name.contains("/internal/"));
    }
  }

  /** Firn's jars, beside links to the usual repository for everything else. */
  private Path repository() throws IOException {
    Path usual = Path.of(System.getProperty("maven.repository"));
    Path own = folder.resolve("repository");
    for (String parent : List.of("", "dev")) {
      Files.createDirectories(own.resolve(parent));
      for (String name : usual.resolve(parent).toFile().list()) {
        Path entry = Path.of(parent, name);
        if (!Path.of("dev/firn").startsWith(entry)) {
          links.add(Files.createSymbolicLink(own.resolve(entry), usual.resolve(entry)));
        }
      }
    }
    install(own, "firn", checkout.resolve("pom.xml"), ".pom");
    install(own, "firn-sources", checkout.resolve("sources/pom.xml"), ".pom");
    for (String module : MODULES) {
      install(own, artifact(module), checkout.resolve(module + "/pom.xml"), ".pom");
      install(own, artifact(module), jar(module, ""), ".jar");
    }
    return own;
  }

  private void install(Path repository, String artifact, Path file, String suffix)
      throws IOException {
    Path place =
        Files.createDirectories(repository.resolve("dev/firn/" + artifact + "/" + version));
    Files.copy(file, place.resolve(artifact + "-" + version + suffix));
  }

  private Path jar(String module, String classifier) {
    return checkout.resolve(
        "%s/target/%s-%s%s.jar".formatted(module, artifact(module), version, classifier));
  }

  private static String artifact(String module) {
    return "firn-" + module.replace("sources/", "source-");
  }

  private static List<String> entries(Path jar) throws IOException {
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      return zip.stream().map(ZipEntry::getName).toList();
    }
  }
}

package dev.firn.query;

import static com.tngtech.archunit.base.DescribedPredicate.not;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Holds the layout that docs/architecture.md describes. */
class ArchitectureTest {
  /**
   * A Maven module, its package under {@code dev.firn}, and those of the modules that it may use.
   */
  private record Module(Path folder, String name, List<String> uses) {
    Module(String folder, String name, String... uses) {
      this(Path.of("..", folder), name, List.of(uses));
    }

    String packages() {
      return "dev.firn." + name + "..";
    }
  }

  private static final List<Module> PRODUCT =
      List.of(
          new Module("catalog", "catalog"),
          new Module("columnar", "columnar", "catalog"),
          new Module("merge-writer", "writer", "catalog", "columnar"),
          new Module("change-feed", "feed", "catalog", "columnar"),
          new Module("sources/api", "source", "catalog", "columnar"),
          new Module("sources/postgres", "postgres", "catalog", "columnar", "source"),
          new Module("sources/mysql", "mysql", "catalog", "columnar", "source"),
          new Module("sources/events", "events", "catalog", "columnar", "source"),
          new Module("sources/kafka", "kafka", "catalog", "columnar", "source", "events"),
          new Module("sources/mongodb", "mongodb", "catalog", "columnar", "source", "events"),
          new Module("ingest-engine", "engine", "catalog", "columnar", "writer", "feed", "source"),
          new Module("trino-plugin", "trino", "catalog", "columnar", "feed"),
          new Module("cli", "cli", "catalog", "columnar", "writer", "feed", "source", "engine"),
          new Module(
              "flink-sink",
              "flink",
              "catalog",
              "columnar",
              "writer",
              "source",
              "events",
              "kafka",
              "engine"),
          new Module("intent-producer", "intent"));

  private static final List<Module> TOOLS =
      List.of(
          new Module("local-servers", "servers"),
          new Module("examples", "examples"),
          new Module("benchmarks", "benchmarks"));

  private static final List<Module> ALL = Stream.concat(PRODUCT.stream(), TOOLS.stream()).toList();

  private static JavaClasses classes;

  @BeforeAll
  static void importClasses() {
    classes =
        new ClassFileImporter()
            .importPaths(
                ALL.stream().map(module -> module.folder.resolve("target/classes")).toList());
  }

  /** The other tests of this JVM need the memory. */
  @AfterAll
  static void releaseClasses() {
    classes = null;
  }

  @Test
  void noPackagesFormACycle() {
    slices().matching("dev.firn.(**)").should().beFreeOfCycles().check(classes);
  }

  @Test
  void noModuleUsesTheInternalsOfAnother() {
    for (Module module : ALL) {
      noClasses()
          .that()
          .resideOutsideOfPackage(module.packages())
          .should()
          .dependOnClassesThat()
          .resideInAPackage(module.packages() + "internal..")
          .check(classes);
    }
  }

  /** This keeps each database's module from the others, and the engine from all sources. */
  @Test
  void eachModuleUsesOnlyThoseThatItMay() {
    for (Module module : PRODUCT) {
      String[] allowed =
          Stream.concat(Stream.of(module.name), module.uses.stream())
              .map(name -> "dev.firn." + name + "..")
              .toArray(String[]::new);
      noClasses()
          .that()
          .resideInAPackage(module.packages())
          .should()
          .dependOnClassesThat(resideInAPackage("dev.firn..").and(not(resideInAnyPackage(allowed))))
          .check(classes);
    }
  }

  @Test
  void theEngineAndWhatItStandsOnUseNoDriver() {
    noClasses()
        .that()
        .resideInAnyPackage(
            "dev.firn.engine..",
            "dev.firn.source..",
            "dev.firn.events..",
            "dev.firn.writer..",
            "dev.firn.feed..",
            "dev.firn.columnar..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "org.postgresql..",
            "org.mariadb..",
            "com.github.shyiko..",
            "com.mongodb..",
            "org.bson..",
            "io.debezium..",
            "org.apache.kafka..")
        .check(classes);
  }

  @Test
  void eachModuleHasOnePackageTreeAndNoPackageHasOver30Files() throws IOException {
    for (Module module : ALL) {
      List<Path> files = mainSources(module);
      assertThat(files)
          .isNotEmpty()
          .allMatch(
              file ->
                  file.startsWith(module.folder.resolve("src/main/java/dev/firn/" + module.name)));
      files.stream()
          .collect(groupingBy(Path::getParent, counting()))
          .forEach(
              (folder, count) ->
                  assertThat(count).as("files in %s", folder).isLessThanOrEqualTo(30));
    }
  }

  @Test
  void noModuleHasOverAQuarterOfTheProduct() throws IOException {
    Map<String, Integer> lines = new HashMap<>();
    for (Module module : PRODUCT) {
      for (Path file : mainSources(module)) {
        lines.merge(module.name, Files.readAllLines(file).size(), Integer::sum);
      }
    }
    int total = lines.values().stream().mapToInt(Integer::intValue).sum();
    lines.forEach(
        (name, count) -> assertThat(count).as("lines of %s", name).isLessThanOrEqualTo(total / 4));
  }

  private static List<Path> mainSources(Module module) throws IOException {
    try (Stream<Path> files = Files.walk(module.folder.resolve("src/main/java"))) {
      return files.filter(Files::isRegularFile).toList();
    }
  }
}

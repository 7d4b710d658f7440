package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * A pipeline file and a lake in a temporary folder, for any source, and the ways to run Firn on
 * them.
 */
class PipelineFixture implements AutoCloseable {
  private final LogCapture logs = new LogCapture();
  private final List<FirnProcess> processes = new ArrayList<>();
  private final String name;
  private final Path folder;
  private final LakeView lake;
  private String source = "";

  private String lakeLocation = "path: ./lake";
  private String lakeKeys = "";
  private String settings = "";

  /** The name must be unique in this JVM, as it is also that of a Trino catalog. */
  PipelineFixture(String name) {
    this.name = name;
    try {
      this.folder = Files.createTempDirectory("firn-test-");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    this.lake = new LakeView(folder.resolve("lake"), name);
  }

  /** Sets the value of {@code source}, in YAML's flow style: {@code {type: files, path: in}}. */
  PipelineFixture sourceKeys(String yaml) {
    source = yaml;
    return this;
  }

  String sourceKeys() {
    return source;
  }

  /** Sets the file's YAML beyond name, source, lake and cache-dir, in place of the earlier. */
  PipelineFixture settings(String yaml) {
    settings = yaml;
    return this;
  }

  /** Sets further keys of {@code lake}, in YAML's flow style: {@code format-version: 2}. */
  PipelineFixture lakeKeys(String yaml) {
    lakeKeys = yaml;
    return this;
  }

  /** Puts the lake in a catalog with these properties, before anything has looked at it. */
  void catalog(Map<String, String> properties) {
    lakeLocation = "catalog: " + new ObjectMapper().valueToTree(properties);
    lake.moveTo(properties);
  }

  /** The name of the pipeline and its Trino catalog. */
  String name() {
    return name;
  }

  Path folder() {
    return folder;
  }

  Path cache() {
    return folder.resolve("cache");
  }

  LakeView lake() {
    return lake;
  }

  /** What engines in this JVM have logged since the pipeline was made. */
  String log() {
    return logs.text();
  }

  /** Writes the pipeline file as it is now. */
  Path file() {
    String yaml =
        """
        name: %s
        source: %s
        lake: {%s, %s}
        cache-dir: ./cache
        %s
        """
            .formatted(name, sourceKeys(), lakeLocation, lakeKeys, settings);
    try {
      return Files.writeString(folder.resolve("firn.yaml"), yaml);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A new engine in this JVM. Like a new process, it knows only the lake and the cache. */
  IngestEngine engine() {
    return new IngestEngine(PipelineFile.load(file(), Map.of()));
  }

  /** Syncs, and fails unless that catches up with no table parked. */
  SessionOutcome sync() {
    return assertCaughtUp(engine().sync());
  }

  /** Syncs, fails unless exactly this table is parked, and returns the reason. */
  String syncExpectingParked(String table) {
    SessionOutcome outcome = engine().sync();
    assertThat(outcome.complete()).isTrue();
    assertThat(outcome.parked()).containsOnlyKeys(table);
    return outcome.parked().get(table);
  }

  SessionOutcome recopy(String... tables) {
    return assertCaughtUp(engine().recopy(Set.of(tables)));
  }

  BackgroundRun run() {
    return new BackgroundRun(engine());
  }

  /** Starts a command, such as {@code sync}, as a process. It is killed with the pipeline. */
  FirnProcess start(String... arguments) {
    return start(List.of(), Map.of(), arguments);
  }

  FirnProcess start(List<String> jvmOptions, Map<String, String> environment, String... arguments) {
    List<String> all = new ArrayList<>(List.of(arguments));
    all.addAll(List.of("-c", file().toString()));
    FirnProcess process = new FirnProcess(folder, jvmOptions, environment, all);
    processes.add(process);
    return process;
  }

  void deleteCache() {
    delete(cache());
  }

  @Override
  public void close() throws SQLException {
    try (lake) {
      processes.forEach(FirnProcess::close);
    } finally {
      delete(folder);
    }
  }

  private static SessionOutcome assertCaughtUp(SessionOutcome outcome) {
    assertThat(outcome.parked()).as("parked tables").isEmpty();
    assertThat(outcome.complete()).as("caught up").isTrue();
    return outcome;
  }

  private static void delete(Path tree) {
    // Trino closes a catalog in the background, and SQLite then removes files of its own.
    try {
      if (Files.isDirectory(tree, LinkOption.NOFOLLOW_LINKS)) {
        try (Stream<Path> children = Files.list(tree)) {
          children.toList().forEach(PipelineFixture::delete);
        }
      }
      Files.deleteIfExists(tree);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

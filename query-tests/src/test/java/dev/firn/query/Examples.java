package dev.firn.query;

import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The pipeline files and the jobs under {@code examples}. */
final class Examples {
  static final Path FOLDER = Path.of("..", "examples");

  private Examples() {}

  /** Loads an example where it is, with its lake and cache in the fixture's folder. */
  static PipelineSettings load(
      String example, PipelineFixture fixture, Map<String, String> environment) {
    Map<String, String> all = new HashMap<>(environment);
    all.put("STATE", fixture.folder().toString());
    return PipelineFile.load(FOLDER.resolve(example).resolve("firn.yaml"), all);
  }

  /** Runs a sample job as its docs say, and returns what it has printed. */
  static String run(String job, Path folder, String... arguments) {
    try (FirnProcess process =
        new FirnProcess(
            "dev.firn.examples." + job, folder, List.of(), Map.of(), List.of(arguments))) {
      return process.assertExits(0).out();
    }
  }
}

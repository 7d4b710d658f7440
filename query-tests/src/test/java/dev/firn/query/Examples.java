package dev.firn.query;

import dev.firn.engine.internal.settings.PipelineFile;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** The pipeline files under {@code examples}. */
final class Examples {
  static final Path FOLDER = Path.of("..", "examples");

  private Examples() {}

  /** Loads one in place, with its lake and cache in a rig's folder. */
  static PipelineSettings load(String example, Rig rig, Map<String, String> environment) {
    Map<String, String> all = new HashMap<>(environment);
    all.put("STATE", rig.folder().toString());
    return PipelineFile.load(FOLDER.resolve(example).resolve("firn.yaml"), all);
  }
}

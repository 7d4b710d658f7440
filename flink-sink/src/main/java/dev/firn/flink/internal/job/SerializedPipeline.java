package dev.firn.flink.internal.job;

import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * A pipeline file as it travels to the task managers, with the variables that it names and no
 * others.
 */
public record SerializedPipeline(String yaml, String file, Map<String, String> variables)
    implements Serializable {
  public static SerializedPipeline load(Path file, Map<String, String> variables) {
    return of(PipelineFile.text(file), file, variables);
  }

  public static SerializedPipeline of(String yaml, Path file, Map<String, String> variables) {
    Map<String, String> named = new HashMap<>(variables);
    named
        .keySet()
        .removeIf(name -> !yaml.contains("${" + name + "}") && !yaml.contains("${" + name + ":-"));
    return new SerializedPipeline(yaml, file.toAbsolutePath().toString(), Map.copyOf(named));
  }

  /** Ask this first: a job lacks the drivers that other sources' settings need. */
  public boolean hasSource(String type) {
    return PipelineFile.sourceType(yaml, Path.of(file), variables).equals(type);
  }

  public PipelineSettings settings() {
    return PipelineFile.parse(yaml, Path.of(file), variables);
  }

  /** The text and the variables may hold secrets. */
  @Override
  public String toString() {
    return file;
  }
}

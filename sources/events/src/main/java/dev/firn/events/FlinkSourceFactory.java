package dev.firn.events;

import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** Changes from the user's own Flink job. */
public final class FlinkSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("flink");
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    source.allowKeys("type");
    return new FlinkSourceSettings();
  }
}

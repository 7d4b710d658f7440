package dev.firn.engine.internal.events;

import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceFactory;
import dev.firn.engine.internal.settings.SourceSettings;
import java.nio.file.Path;
import java.util.List;

/** Changes from the user's own Flink job. */
public final class FlinkSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("flink");
  }

  @Override
  public SourceSettings read(Node source, Path folder) {
    return JobSettings.read(source);
  }
}

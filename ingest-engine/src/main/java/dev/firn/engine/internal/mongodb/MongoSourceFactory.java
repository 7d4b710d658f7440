package dev.firn.engine.internal.mongodb;

import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceFactory;
import dev.firn.engine.internal.settings.SourceSettings;
import java.nio.file.Path;
import java.util.List;

/** MongoDB, through change streams. */
public final class MongoSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("mongodb");
  }

  @Override
  public SourceSettings read(Node source, Path folder) {
    return MongoSettings.read(source);
  }
}

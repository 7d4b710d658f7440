package dev.firn.mongodb;

import dev.firn.mongodb.internal.MongoSettings;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** MongoDB, through change streams. */
public final class MongoSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("mongodb");
  }

  @Override
  public boolean hasWatermarks() {
    return true;
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    return MongoSettings.read(source);
  }
}

package dev.firn.events;

import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** Change events in files, or on standard input. */
public final class FilesSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("files");
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    return EventSettings.readFiles(source, folder);
  }
}

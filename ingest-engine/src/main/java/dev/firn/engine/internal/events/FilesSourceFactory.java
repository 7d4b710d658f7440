package dev.firn.engine.internal.events;

import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceFactory;
import dev.firn.engine.internal.settings.SourceSettings;
import java.nio.file.Path;
import java.util.List;

/** Change events in files, or on standard input. */
public final class FilesSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("files");
  }

  @Override
  public SourceSettings read(Node source, Path folder) {
    return EventSettings.readFiles(source, folder);
  }
}

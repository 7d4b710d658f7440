package dev.firn.events;

import dev.firn.events.internal.file.FileLog;
import dev.firn.events.internal.file.StdinLog;
import dev.firn.events.log.LogSettings;
import dev.firn.events.log.RecordLog;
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
    EventSettings.allowKeys(source, "path");
    ConfigNode path = source.require("path");
    return EventSettings.read(
        source, path.text().equals("-") ? new StandardInput() : new FileTree(path.path(folder)));
  }

  private record FileTree(Path root) implements LogSettings {
    @Override
    public RecordLog open(Path cacheFolder) {
      return new FileLog(root);
    }

    @Override
    public String toString() {
      return root.toString();
    }
  }

  private record StandardInput() implements LogSettings {
    @Override
    public RecordLog open(Path cacheFolder) {
      return new StdinLog(cacheFolder);
    }

    @Override
    public String toString() {
      return "standard input";
    }
  }
}

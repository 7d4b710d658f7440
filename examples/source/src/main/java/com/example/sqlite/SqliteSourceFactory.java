package com.example.sqlite;

import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** Reads {@code source: {type: sqlite, path: app.db}}. */
public final class SqliteSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("sqlite");
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    source.allowKeys("type", "path");
    return new SqliteSettings(source.require("path").path(folder));
  }

  private record SqliteSettings(Path file) implements SourceSettings {
    @Override
    public Source connect(SourceContext context) {
      return new SqliteSource(Sqlite.open(file), context);
    }
  }
}

package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceFactory;
import dev.firn.engine.internal.settings.SourceSettings;
import java.nio.file.Path;
import java.util.List;

/** PostgreSQL, through logical replication. */
public final class PostgresSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("postgres");
  }

  @Override
  public SourceSettings read(Node source, Path folder) {
    return PostgresSettings.read(source);
  }
}

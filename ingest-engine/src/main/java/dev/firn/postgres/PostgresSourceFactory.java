package dev.firn.postgres;

import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** PostgreSQL, through logical replication. */
public final class PostgresSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("postgres");
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    return PostgresSettings.read(source);
  }
}

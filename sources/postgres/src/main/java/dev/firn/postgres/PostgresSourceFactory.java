package dev.firn.postgres;

import dev.firn.postgres.internal.connection.PgjdbcInternals;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.debezium.DebeziumInternals;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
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
    return new ConfiguredSource(PostgresSettings.read(source));
  }

  private record ConfiguredSource(PostgresSettings settings) implements SourceSettings {
    @Override
    public Source connect(SourceContext context) {
      // An unsuitable version of a library is refused here, before the database is touched.
      new PgjdbcInternals();
      if (!settings.directReader()) {
        new DebeziumInternals();
      }
      return new PostgresSource(settings, context, PostgresSession.open(settings));
    }

    @Override
    public String toString() {
      return settings.toString();
    }
  }
}

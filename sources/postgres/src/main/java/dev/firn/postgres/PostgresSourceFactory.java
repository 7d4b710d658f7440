package dev.firn.postgres;

import dev.firn.postgres.internal.connection.PgjdbcInternals;
import dev.firn.postgres.internal.connection.PostgresServer;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.debezium.DebeziumInternals;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.support.Timeouts;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** PostgreSQL, through logical replication. */
public final class PostgresSourceFactory implements SourceFactory {
  private final Duration stallLimit;

  public PostgresSourceFactory() {
    this(Timeouts.STALL);
  }

  PostgresSourceFactory(Duration stallLimit) {
    this.stallLimit = stallLimit;
  }

  @Override
  public List<String> types() {
    return List.of("postgres");
  }

  @Override
  public boolean hasWatermarks() {
    return true;
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    return new ConfiguredSource(PostgresSettings.read(source), stallLimit);
  }

  private record ConfiguredSource(PostgresSettings settings, Duration stallLimit)
      implements SourceSettings {
    @Override
    public Source connect(SourceContext context) {
      // An unsuitable version of a library is refused here, before the database is touched.
      new PgjdbcInternals();
      if (!settings.directReader()) {
        new DebeziumInternals();
      }
      return new PostgresSource(
          settings, context, PostgresServer.connect(settings, stallLimit, context.monitor()));
    }

    @Override
    public String toString() {
      return settings.toString();
    }
  }
}

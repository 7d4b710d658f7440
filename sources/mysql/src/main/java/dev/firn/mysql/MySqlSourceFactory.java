package dev.firn.mysql;

import dev.firn.mysql.internal.connection.MariaDbDriverInternals;
import dev.firn.mysql.internal.connection.MySqlSettings;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.nio.file.Path;
import java.util.List;

/** MySQL and MariaDB, through the binlog. */
public final class MySqlSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("mysql", "mariadb");
  }

  @Override
  public boolean hasWatermarks() {
    return true;
  }

  @Override
  public SourceSettings read(ConfigNode source, Path folder) {
    return new ConfiguredSource(MySqlSettings.read(source));
  }

  private record ConfiguredSource(MySqlSettings settings) implements SourceSettings {
    @Override
    public Source connect(SourceContext context) {
      // An unsuitable version of a library is refused here, before the database is touched.
      new MariaDbDriverInternals();
      return new MySqlSource(MySqlServer.connect(settings, context.monitor()), context);
    }

    @Override
    public String toString() {
      return settings.toString();
    }
  }
}

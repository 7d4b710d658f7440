package dev.firn.mysql;

import dev.firn.mysql.internal.connection.MySqlSettings;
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
  public SourceSettings read(ConfigNode source, Path folder) {
    return MySqlSettings.read(source);
  }
}

package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceFactory;
import dev.firn.engine.internal.settings.SourceSettings;
import java.nio.file.Path;
import java.util.List;

/** MySQL and MariaDB, through the binlog. */
public final class MySqlSourceFactory implements SourceFactory {
  @Override
  public List<String> types() {
    return List.of("mysql", "mariadb");
  }

  @Override
  public SourceSettings read(Node source, Path folder) {
    return MySqlSettings.read(source);
  }
}

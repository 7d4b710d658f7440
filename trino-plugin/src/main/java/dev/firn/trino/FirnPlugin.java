package dev.firn.trino;

import io.trino.spi.Plugin;
import io.trino.spi.connector.ConnectorFactory;
import java.util.List;

/** What Trino loads. It is named in {@code META-INF/services}. */
public final class FirnPlugin implements Plugin {
  @Override
  public Iterable<ConnectorFactory> getConnectorFactories() {
    return List.of(new FirnConnectorFactory());
  }
}

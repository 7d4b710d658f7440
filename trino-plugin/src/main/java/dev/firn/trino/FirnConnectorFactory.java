package dev.firn.trino;

import dev.firn.catalog.remote.PluginCatalogProperties;
import dev.firn.trino.lake.TrinoTypes;
import io.trino.spi.connector.Connector;
import io.trino.spi.connector.ConnectorContext;
import io.trino.spi.connector.ConnectorFactory;
import java.util.Map;

/** Checks a catalog's properties. It opens nothing, so Trino starts even while the lake is down. */
final class FirnConnectorFactory implements ConnectorFactory {
  @Override
  public String getName() {
    return PluginCatalogProperties.CONNECTOR;
  }

  @Override
  public Connector create(
      String catalogName, Map<String, String> properties, ConnectorContext context) {
    return new FirnConnector(
        PluginSettings.read(catalogName, properties),
        new TrinoTypes(context.getTypeManager()),
        context.getNodeManager());
  }
}

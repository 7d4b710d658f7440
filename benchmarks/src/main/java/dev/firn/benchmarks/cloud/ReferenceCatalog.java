package dev.firn.benchmarks.cloud;

import dev.firn.catalog.storage.LocalFileIO;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Iceberg's reference REST catalog on loopback, for the benchmarks and the end-to-end tests. */
public final class ReferenceCatalog implements AutoCloseable {
  private final JdbcCatalog backend = new JdbcCatalog();
  private final Server jetty =
      new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));

  /**
   * @param storage names a warehouse, and how the server itself reaches it
   * @param adapter makes what answers the requests, given the catalog that stores the tables
   */
  public ReferenceCatalog(
      Path database, Map<String, String> storage, Function<Catalog, RESTCatalogAdapter> adapter) {
    Map<String, String> properties = new HashMap<>(storage);
    properties.put("uri", "jdbc:sqlite:" + database + "?busy_timeout=30000&synchronous=OFF");
    properties.put("jdbc.schema-version", "V1");
    properties.put(
        "io-impl",
        (storage.getOrDefault("warehouse", "").startsWith("s3:")
                ? S3FileIO.class
                : LocalFileIO.class)
            .getName());
    backend.initialize("backend", properties);
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(adapter.apply(backend))), "/*");
    jetty.setHandler(context);
    try {
      jetty.start();
    } catch (Exception e) {
      throw new IllegalStateException("Cannot start the REST catalog", e);
    }
  }

  /** The tables as the server has them. */
  public JdbcCatalog backend() {
    return backend;
  }

  public int port() {
    return jetty.getURI().getPort();
  }

  @Override
  public void close() {
    try (backend) {
      jetty.stop();
    } catch (Exception e) {
      throw new IllegalStateException("Cannot stop the REST catalog", e);
    }
  }
}

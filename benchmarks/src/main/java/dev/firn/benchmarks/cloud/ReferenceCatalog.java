package dev.firn.benchmarks.cloud;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Iceberg's reference REST catalog on loopback, with its tables on S3. */
final class ReferenceCatalog implements AutoCloseable {
  private final JdbcCatalog backend = new JdbcCatalog();
  private final Server jetty =
      new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));

  /** The properties name a warehouse, and how the server itself reaches it. */
  ReferenceCatalog(Path database, Map<String, String> storage) throws IOException {
    Map<String, String> properties = new HashMap<>(storage);
    properties.put("uri", "jdbc:sqlite:" + database + "?busy_timeout=30000&synchronous=OFF");
    properties.put("jdbc.schema-version", "V1");
    properties.put("io-impl", S3FileIO.class.getName());
    backend.initialize("backend", properties);
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(
        new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(backend))), "/*");
    jetty.setHandler(context);
    try {
      jetty.start();
    } catch (Exception e) {
      throw new IOException("Cannot start the REST catalog", e);
    }
  }

  int port() {
    return jetty.getURI().getPort();
  }

  @Override
  public void close() throws IOException {
    try (backend) {
      jetty.stop();
    } catch (Exception e) {
      throw new IOException("Cannot stop the REST catalog", e);
    }
  }
}

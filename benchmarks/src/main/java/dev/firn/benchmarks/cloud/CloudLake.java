package dev.firn.benchmarks.cloud;

import dev.firn.servers.LocalS3;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.rest.RESTCatalogAdapter;

/**
 * A REST catalog and an S3 service on loopback, each behind a delay, with their traffic counted.
 */
public final class CloudLake implements AutoCloseable {
  private static final String BUCKET = "lake";

  private final MeteredRelay store;
  private final MeteredRelay catalogsOwn;
  private final ReferenceCatalog catalog;
  private final MeteredRelay catalogRelay;

  public CloudLake(LocalS3 s3, Path folder, Duration delay) throws IOException {
    s3.createBucket(BUCKET);
    this.store = new MeteredRelay(s3.port(), delay);
    // The delay before the catalog stands for all of its work.
    this.catalogsOwn = new MeteredRelay(s3.port(), Duration.ZERO);
    this.catalog =
        new ReferenceCatalog(
            folder.resolve("catalog.db"), storage(catalogsOwn), RESTCatalogAdapter::new);
    this.catalogRelay = new MeteredRelay(catalog.port(), delay);
  }

  /** What {@code lake.catalog} needs. */
  public Map<String, String> properties() {
    Map<String, String> properties = new HashMap<>(storage(store));
    properties.put("type", "rest");
    properties.put("uri", catalogRelay.uri());
    return properties;
  }

  /** What clients have asked of the catalog and the store so far. */
  public Traffic ofClients() {
    return store.asStore().plus(catalogRelay.asCatalog());
  }

  /** What the catalog has asked of the store so far, for the tables' metadata files. */
  public Traffic ofCatalog() {
    return catalogsOwn.asStore();
  }

  @Override
  public void close() throws IOException {
    try (store;
        catalogsOwn;
        catalog) {
      catalogRelay.close();
    }
  }

  private static Map<String, String> storage(MeteredRelay relay) {
    return Map.of(
        "warehouse",
        "s3://" + BUCKET + "/warehouse",
        "s3.endpoint",
        relay.uri(),
        "s3.path-style-access",
        "true",
        "s3.access-key-id",
        LocalS3.ACCESS_KEY,
        "s3.secret-access-key",
        LocalS3.SECRET_KEY,
        "client.region",
        LocalS3.REGION);
  }
}

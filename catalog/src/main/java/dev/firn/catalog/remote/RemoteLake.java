package dev.firn.catalog.remote;

import dev.firn.catalog.Lake;
import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.internal.client.SecretRedactor;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.JdbcTransactions;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.jdbc.JdbcClientPool;
import org.apache.iceberg.rest.RESTCatalog;

/**
 * A catalog as Iceberg's own properties describe it. The constructor validates them, and connects
 * to nothing.
 */
public record RemoteLake(Map<String, String> properties) implements LakeAddress {
  /**
   * The catalog's name, the only property that Iceberg does not define. A JDBC catalog stores it
   * with every table.
   */
  static final String NAME = "name";

  private static final String TYPE = "type";

  /**
   * The catalogs with built-in support, and {@code OTHER} for any class that {@code catalog-impl}
   * names.
   */
  enum CatalogType {
    REST(CatalogUtil.ICEBERG_CATALOG_REST),
    JDBC(CatalogUtil.ICEBERG_CATALOG_JDBC),
    GLUE(CatalogUtil.ICEBERG_CATALOG_GLUE),
    OTHER("");

    final String impl;

    CatalogType(String impl) {
      this.impl = impl;
    }
  }

  /** A mistake in the properties. The message continues a sentence such as "The catalog …". */
  public static final class InvalidPropertiesException extends IllegalArgumentException {
    private static final long serialVersionUID = 1L;

    InvalidPropertiesException(String complaint) {
      super(complaint);
    }
  }

  public RemoteLake {
    properties = Map.copyOf(properties);
    if (properties.containsKey(TYPE) == properties.containsKey(CatalogProperties.CATALOG_IMPL)) {
      throw new InvalidPropertiesException(
          "needs either type (rest, jdbc or glue) or catalog-impl (a class's name)");
    }
    CatalogType kind = catalogType(properties);
    if (kind == CatalogType.OTHER && properties.containsKey(TYPE)) {
      throw new InvalidPropertiesException(
          "has a type other than rest, jdbc or glue. Name any other catalog with catalog-impl");
    }
    String uri = properties.getOrDefault(CatalogProperties.URI, "");
    if (kind == CatalogType.REST
        && (!uri.matches("(?i)https?://[^@\\s]+") || SecretRedactor.containsSecret(uri))) {
      throw new InvalidPropertiesException(
          "needs a uri such as https://catalog.example.com, with secrets under credential or"
              + " token");
    }
    if (kind == CatalogType.JDBC && !uri.matches("jdbc:(?!postgresql://[^/?]*@).+")) {
      throw new InvalidPropertiesException(
          "needs a uri such as jdbc:postgresql://host/database, with jdbc.user and jdbc.password"
              + " beside it");
    }
    if ((kind == CatalogType.JDBC || kind == CatalogType.GLUE)
        && !properties
            .getOrDefault(CatalogProperties.WAREHOUSE_LOCATION, "")
            .matches("(file:///|(?!file:)\\w+://)[^?#]+")) {
      throw new InvalidPropertiesException(
          "needs a warehouse such as s3://bucket/folder or file:///folder");
    }
    for (String key : properties.keySet()) {
      if (key.matches("table-(default|override)\\..*") && SecretRedactor.isSecret(key)) {
        throw new InvalidPropertiesException(
            "would store " + key + " in tables, where every reader sees it");
      }
    }
  }

  @Override
  public Optional<Path> folder() {
    return Optional.empty();
  }

  @Override
  public boolean exists() {
    return catalogType() != CatalogType.JDBC
        || new CatalogGuard(this).call(() -> JdbcCatalogs.exists(this));
  }

  @Override
  public Lake open() {
    LakeStorage storage = LakeStorage.open();
    CatalogGuard guard = new CatalogGuard(this);
    try {
      Loaded loaded = guard.call(() -> load(storage, guard));
      CloseableCatalog catalog = guard.wrapCatalog(loaded.catalog, storage);
      return new OpenLake(catalog, catalog, catalog::close, storage.usage(), loaded.transactions);
    } catch (RuntimeException e) {
      storage.close();
      throw e;
    }
  }

  /** Opens the catalog, with Firn's caches and explained failures. */
  CloseableCatalog connect() {
    return (CloseableCatalog) open().catalog();
  }

  @Override
  public List<String> checkWritable(Namespace namespace, int formatVersion, long metadataBytes) {
    return LakeWriteCheck.run(this, namespace, formatVersion, metadataBytes);
  }

  public boolean isRest() {
    return catalogType() == CatalogType.REST;
  }

  @Override
  public Map<String, String> trinoProperties() {
    return TrinoCatalogProperties.of(this);
  }

  @Override
  public String toString() {
    String uri = properties.get(CatalogProperties.URI);
    if (uri != null) {
      return SecretRedactor.stripSecrets(uri);
    }
    return catalogType() == CatalogType.GLUE ? "Glue" : get(CatalogProperties.CATALOG_IMPL);
  }

  CatalogType catalogType() {
    return catalogType(properties);
  }

  String name() {
    return properties.getOrDefault(NAME, "firn");
  }

  /** A property's value, or the empty string. */
  String get(String key) {
    return properties.getOrDefault(key, "");
  }

  private record Loaded(Catalog catalog, Optional<CatalogTransactions> transactions) {}

  private Loaded load(LakeStorage storage, CatalogGuard guard) {
    return switch (catalogType()) {
      case REST -> {
        AtomicBoolean offered = new AtomicBoolean();
        RESTCatalog rest =
            RestCatalogs.open(
                this, storage, config -> offered.set(RestTransactions.areOffered(config)));
        yield new Loaded(
            rest,
            offered.get()
                ? Optional.of(new RestTransactions(rest, guard::translateCommitFailure))
                : Optional.empty());
      }
      case JDBC -> {
        JdbcClientPool pool = JdbcCatalogs.pool(JdbcCatalogs.properties(this));
        yield new Loaded(
            JdbcCatalogs.open(this, storage, pool),
            Optional.of(new JdbcTransactions(pool, name(), guard::translateCommitFailure)));
      }
      case GLUE, OTHER ->
          new Loaded(
              CatalogUtil.loadCatalog(
                  properties.getOrDefault(CatalogProperties.CATALOG_IMPL, CatalogType.GLUE.impl),
                  name(),
                  storage.attach(properties),
                  null),
              Optional.empty());
    };
  }

  private static CatalogType catalogType(Map<String, String> properties) {
    for (CatalogType kind : CatalogType.values()) {
      if (kind.name().equalsIgnoreCase(properties.get(TYPE))
          || kind.impl.equals(properties.get(CatalogProperties.CATALOG_IMPL))) {
        return kind;
      }
    }
    return CatalogType.OTHER;
  }
}

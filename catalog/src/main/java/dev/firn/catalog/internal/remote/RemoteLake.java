package dev.firn.catalog.internal.remote;

import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.LakeAddress;
import dev.firn.catalog.internal.OpenLake;
import dev.firn.catalog.internal.Secrets;
import dev.firn.catalog.internal.storage.Storage;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;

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
  enum Kind {
    REST(CatalogUtil.ICEBERG_CATALOG_REST),
    JDBC(CatalogUtil.ICEBERG_CATALOG_JDBC),
    GLUE(CatalogUtil.ICEBERG_CATALOG_GLUE),
    OTHER("");

    final String impl;

    Kind(String impl) {
      this.impl = impl;
    }
  }

  /** A mistake in the properties. The message continues a sentence such as "The catalog …". */
  public static final class Invalid extends IllegalArgumentException {
    private static final long serialVersionUID = 1L;

    Invalid(String complaint) {
      super(complaint);
    }
  }

  public RemoteLake {
    properties = Map.copyOf(properties);
    if (properties.containsKey(TYPE) == properties.containsKey(CatalogProperties.CATALOG_IMPL)) {
      throw new Invalid("needs either type (rest, jdbc or glue) or catalog-impl (a class's name)");
    }
    Kind kind = kind(properties);
    if (kind == Kind.OTHER && properties.containsKey(TYPE)) {
      throw new Invalid(
          "has a type other than rest, jdbc or glue. Name any other catalog with catalog-impl");
    }
    String uri = properties.getOrDefault(CatalogProperties.URI, "");
    if (kind == Kind.REST && (!uri.matches("(?i)https?://[^@\\s]+") || Secrets.areIn(uri))) {
      throw new Invalid(
          "needs a uri such as https://catalog.example.com, with secrets under credential or"
              + " token");
    }
    if (kind == Kind.JDBC && !uri.matches("jdbc:(?!postgresql://[^/?]*@).+")) {
      throw new Invalid(
          "needs a uri such as jdbc:postgresql://host/database, with jdbc.user and jdbc.password"
              + " beside it");
    }
    if ((kind == Kind.JDBC || kind == Kind.GLUE)
        && !properties
            .getOrDefault(CatalogProperties.WAREHOUSE_LOCATION, "")
            .matches("(file:///|(?!file:)\\w+://)[^?#]+")) {
      throw new Invalid("needs a warehouse such as s3://bucket/folder or file:///folder");
    }
    for (String key : properties.keySet()) {
      if (key.matches("table-(default|override)\\..*") && Secrets.isSecret(key)) {
        throw new Invalid("would store " + key + " in tables, where every reader sees it");
      }
    }
  }

  @Override
  public Optional<Path> folder() {
    return Optional.empty();
  }

  @Override
  public boolean exists() {
    return kind() != Kind.JDBC || new Guard(this).call(() -> JdbcCatalogs.exists(this));
  }

  @Override
  public Lake open() {
    OpenCatalog catalog = connect();
    return new OpenLake(catalog, catalog::close);
  }

  /** Opens the catalog, with Firn's caches and explained failures. */
  OpenCatalog connect() {
    Storage storage = Storage.open();
    Guard guard = new Guard(this);
    try {
      return guard.around(guard.call(() -> load(storage)), storage);
    } catch (RuntimeException e) {
      storage.close();
      throw e;
    }
  }

  @Override
  public void probe(Namespace namespace, int formatVersion) {
    Probe.run(this, namespace, formatVersion);
  }

  @Override
  public Map<String, String> trinoProperties() {
    return TrinoCatalog.of(this);
  }

  @Override
  public String toString() {
    String uri = properties.get(CatalogProperties.URI);
    if (uri != null) {
      return Secrets.strip(uri);
    }
    return kind() == Kind.GLUE ? "Glue" : get(CatalogProperties.CATALOG_IMPL);
  }

  Kind kind() {
    return kind(properties);
  }

  String name() {
    return properties.getOrDefault(NAME, "firn");
  }

  /** A property's value, or the empty string. */
  String get(String key) {
    return properties.getOrDefault(key, "");
  }

  private Catalog load(Storage storage) {
    return switch (kind()) {
      case REST -> RestCatalogs.open(this, storage);
      case JDBC -> JdbcCatalogs.open(this, storage);
      case GLUE, OTHER ->
          CatalogUtil.loadCatalog(
              properties.getOrDefault(CatalogProperties.CATALOG_IMPL, Kind.GLUE.impl),
              name(),
              storage.attach(properties),
              null);
    };
  }

  private static Kind kind(Map<String, String> properties) {
    for (Kind kind : Kind.values()) {
      if (kind.name().equalsIgnoreCase(properties.get(TYPE))
          || kind.impl.equals(properties.get(CatalogProperties.CATALOG_IMPL))) {
        return kind;
      }
    }
    return Kind.OTHER;
  }
}

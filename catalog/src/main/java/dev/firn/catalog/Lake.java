package dev.firn.catalog;

import dev.firn.catalog.internal.LakeOpener;
import java.nio.file.Path;
import java.util.Map;
import java.util.ServiceLoader;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;

/** An Iceberg catalog with its storage, read through a cache of immutable metadata. Thread-safe. */
public interface Lake extends AutoCloseable {
  /**
   * Opens the embedded lake in a folder, a SQLite catalog beside its tables. Creates it if new.
   *
   * @throws FirnException.OutsideFailure if the folder or its catalog cannot be opened
   */
  static Lake embedded(Path folder) {
    return (Lake) opener().embedded(folder);
  }

  /**
   * Opens a catalog that Iceberg's own properties describe, as {@code lake.catalog} does: {@code
   * type} is {@code rest}, {@code jdbc} or {@code glue}, or {@code catalog-impl} names a class.
   *
   * @throws FirnException.BadSettings if the properties are wrong, or the credentials refused
   * @throws FirnException.OutsideFailure if the catalog cannot be reached
   */
  static Lake connect(Map<String, String> properties) {
    return (Lake) opener().connect(properties);
  }

  Catalog catalog();

  SupportsNamespaces namespaces();

  @Override
  void close();

  private static LakeOpener opener() {
    return ServiceLoader.load(LakeOpener.class, Lake.class.getClassLoader())
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalStateException(
                    "Firn's files in META-INF/services are missing. A jar that bundles Firn must"
                        + " keep and merge them."));
  }
}

package dev.firn.catalog.remote;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.catalog.storage.RoutingFileIO;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.TableUtil;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.SupportsPrefixOperations;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Checks that a remote lake can be written: creates a trial table, writes and commits to it as a
 * pipeline would, and removes it.
 */
final class LakeWriteCheck {
  private static final Schema SCHEMA =
      new Schema(NestedField.optional(1, "id", Types.LongType.get()));

  private LakeWriteCheck() {}

  static String newName() {
    return "firn_check_" + UUID.randomUUID().toString().replace("-", "");
  }

  static void run(RemoteLake lake, Namespace namespace, int formatVersion) {
    String warehouse = lake.get(CatalogProperties.WAREHOUSE_LOCATION);
    Optional<Path> nearestFolder =
        LocalFileIO.localPath(warehouse).map(LocalFileIO::nearestExisting);
    try {
      if (lake.exists()) {
        try (CloseableCatalog catalog = lake.connect()) {
          checkWithTrialTable(
              catalog, TableIdentifier.of(namespace, newName()), formatVersion, nearestFolder);
        }
      } else {
        new CatalogGuard(lake).call(() -> JdbcCatalogs.canCreate(lake));
        String folder = warehouse.replaceFirst("/*$", "/") + newName();
        try (LakeStorage storage = LakeStorage.open();
            RoutingFileIO files = storage.newFileIO(lake.properties())) {
          try {
            write(files, folder);
          } finally {
            removeEmptyFolders(folder, nearestFolder);
          }
        }
      }
    } catch (RuntimeException e) {
      throw Failures.translateLakeFailure("A trial write to the lake in " + lake, e);
    }
  }

  private static void checkWithTrialTable(
      CloseableCatalog catalog,
      TableIdentifier id,
      int formatVersion,
      Optional<Path> nearestFolder) {
    boolean newNamespace = !catalog.namespaceExists(id.namespace());
    if (newNamespace) {
      catalog.createNamespace(id.namespace());
    }
    try (Cleanup unused = () -> dropIfEmpty(catalog, id.namespace(), newNamespace)) {
      Table table =
          catalog.createTable(
              id,
              SCHEMA,
              PartitionSpec.unpartitioned(),
              Map.of(TableProperties.FORMAT_VERSION, Integer.toString(formatVersion)));
      try (Cleanup alsoUnused = () -> drop(catalog, id, table, nearestFolder)) {
        int actual = TableUtil.formatVersion(table);
        if (actual != formatVersion) {
          throw new FirnException.BadSettings(
              "The catalog makes tables of format version %d, not %d. Set lake.format-version to match."
                  .formatted(actual, formatVersion));
        }
        write(table.io(), table.location());
        table.newAppend().commit();
      }
    }
  }

  private static void write(FileIO io, String folder) {
    String location = folder + "/data/" + newName();
    try (OutputStream stream = io.newOutputFile(location).create()) {
      stream.write(1);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    try {
      // Asks for the length, which comes from storage. The content could come from a cache.
      io.newInputFile(location).getLength();
      if (io instanceof SupportsPrefixOperations listable) {
        listable.listPrefix(folder + "/data/").forEach(file -> {});
      }
    } finally {
      io.deleteFile(location);
    }
  }

  private static void drop(
      CloseableCatalog catalog, TableIdentifier id, Table table, Optional<Path> nearestFolder) {
    TableMetadata last = ((HasTableOperations) table).operations().current();
    try {
      try {
        catalog.dropTable(id, false);
      } catch (FirnException.BadSettings onlyWithPurge) {
        catalog.dropTable(id, true);
        return;
      }
    } catch (FirnException.BadSettings e) {
      throw new FirnException.BadSettings(
          "The trial table %s could not be dropped, so drop it by hand. Only this check drops tables. %s"
              .formatted(id, e.getMessage()),
          e);
    }
    CatalogUtil.dropTableData(table.io(), last);
    removeEmptyFolders(table.location(), nearestFolder);
  }

  private static void dropIfEmpty(
      CloseableCatalog catalog, Namespace namespace, boolean createdByCheck) {
    // A pipeline may have started meanwhile.
    if (createdByCheck && catalog.listTables(namespace).isEmpty()) {
      catalog.dropNamespace(namespace);
    }
  }

  /**
   * Removes a local table's empty folders, up to the one that existed before or, if that is not
   * known, up to the warehouse.
   */
  private static void removeEmptyFolders(String location, Optional<Path> nearestFolder) {
    Path table = LocalFileIO.localPath(location).orElse(null);
    if (table == null) {
      return;
    }
    table.resolve("data").toFile().delete();
    table.resolve("metadata").toFile().delete();
    Path end = nearestFolder.orElseGet(() -> table.resolve("../..").normalize());
    Path folder = table;
    while (folder != null && !folder.equals(end) && folder.toFile().delete()) {
      folder = folder.getParent();
    }
  }

  /** For try-with-resources, so that a failed clean-up does not hide an earlier failure. */
  private interface Cleanup extends AutoCloseable {
    @Override
    void close();
  }
}

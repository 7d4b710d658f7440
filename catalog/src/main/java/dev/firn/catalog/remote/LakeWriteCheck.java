package dev.firn.catalog.remote;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.catalog.storage.RoutingFileIO;
import dev.firn.catalog.table.SnapshotTags;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.TableUtil;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.SupportsPrefixOperations;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Checks that a remote lake can be written: creates a trial table, writes and commits to it as a
 * pipeline would, and removes it. On the way it notes what the catalog or its storage does not
 * allow.
 */
final class LakeWriteCheck {
  private static final Schema SCHEMA =
      new Schema(NestedField.optional(1, "id", Types.LongType.get()));

  private static final int MAX_TRIAL_BYTES = 4 << 20;
  private static final int PADDING_BYTES = 4096;

  private LakeWriteCheck() {}

  static String newName() {
    return "firn_check_" + UUID.randomUUID().toString().replace("-", "");
  }

  static List<String> run(
      RemoteLake lake, Namespace namespace, int formatVersion, long metadataBytes) {
    List<String> limits = new ArrayList<>();
    String warehouse = lake.get(CatalogProperties.WAREHOUSE_LOCATION);
    Optional<Path> nearestFolder =
        LocalFileIO.localPath(warehouse).map(LocalFileIO::nearestExisting);
    try {
      if (lake.exists()) {
        try (CloseableCatalog catalog = lake.connect()) {
          checkWithTrialTable(
              catalog,
              TableIdentifier.of(namespace, newName()),
              formatVersion,
              nearestFolder,
              table -> {
                limits.addAll(write(table.io(), table.location()));
                table.newAppend().commit();
                tryRefs(table).ifPresent(limits::add);
                if (lake.isRest()) {
                  tryMetadataSize(table, metadataBytes).ifPresent(limits::add);
                }
              });
        }
      } else {
        new CatalogGuard(lake).call(() -> JdbcCatalogs.canCreate(lake));
        String folder = warehouse.replaceFirst("/*$", "/") + newName();
        try (LakeStorage storage = LakeStorage.open();
            RoutingFileIO files = storage.newFileIO(lake.properties())) {
          try {
            limits.addAll(write(files, folder));
          } finally {
            removeEmptyFolders(folder, nearestFolder);
          }
        }
      }
    } catch (RuntimeException e) {
      throw Failures.translateLakeFailure("A trial write to the lake in " + lake, e);
    }
    return limits;
  }

  private static void checkWithTrialTable(
      CloseableCatalog catalog,
      TableIdentifier id,
      int formatVersion,
      Optional<Path> nearestFolder,
      Consumer<Table> trials) {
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
        trials.accept(table);
      }
    }
  }

  private static Optional<String> tryRefs(Table table) {
    long snapshot = table.currentSnapshot().snapshotId();
    return refusal(
            table,
            latest ->
                SnapshotTags.withTag(latest, "firn-tag", snapshot)
                    .setBranchSnapshot(snapshot, "firn-branch"))
        .map(
            cause ->
                "The catalog has refused a tag and a branch, which Firn needs for the copy of a"
                    + " large table, for consumers and for version-column. "
                    + cause);
  }

  private static Optional<String> tryMetadataSize(Table table, long bytes) {
    int size = (int) Math.min(bytes, MAX_TRIAL_BYTES);
    Map<String, String> padding = new HashMap<>();
    for (int i = 0; i < size / PADDING_BYTES; i++) {
      padding.put("firn.trial." + i, "x".repeat(PADDING_BYTES - 30));
    }
    return refusal(table, latest -> TableMetadata.buildFrom(latest).setProperties(padding))
        .map(
            cause ->
                String.format(
                    Locale.ROOT,
                    "The catalog has refused a trial table with %,d KB of properties. If it limits"
                        + " the size of metadata, set maintenance.max-metadata-size below that"
                        + " limit. %s",
                    size >> 10,
                    cause));
  }

  /** Why the catalog has not taken a change, if it has not. */
  private static Optional<String> refusal(
      Table table, Function<TableMetadata, TableMetadata.Builder> change) {
    TableOperations operations = ((HasTableOperations) table).operations();
    TableMetadata base = operations.refresh();
    try {
      operations.commit(base, change.apply(base).build());
      return Optional.empty();
    } catch (FirnException | CommitFailedException | CommitStateUnknownException e) {
      return Optional.of(
          "It said: " + Failures.describe(Objects.requireNonNullElse(e.getCause(), e)) + ".");
    }
  }

  /** Returns what the storage does not allow. */
  private static List<String> write(FileIO io, String folder) {
    List<String> limits = new ArrayList<>();
    String location = folder + "/data/" + newName();
    try (OutputStream stream = io.newOutputFile(location).create()) {
      stream.write(1);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    try {
      // Asks for the length, which comes from storage. The content could come from a cache.
      io.newInputFile(location).getLength();
      if (!(io instanceof SupportsPrefixOperations listable
          && listable.listPrefix(folder + "/data/").iterator().hasNext())) {
        limits.add(
            "The storage cannot be listed, so Firn cannot remove the files that a killed run"
                + " leaves. Leave the catalog's own removal of unreferenced files on. Leave Firn's"
                + " maintenance on too: S3 Tables expires nothing in a table that has a tag or a"
                + " branch.");
      }
    } finally {
      io.deleteFile(location);
    }
    if (io.newInputFile(location).exists()) {
      limits.add(
          "The storage does not let Firn delete files. Those of expired snapshots stay until the"
              + " catalog removes them, even if they have values that have since been hidden.");
    }
    return limits;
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

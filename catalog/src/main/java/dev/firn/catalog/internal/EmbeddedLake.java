package dev.firn.catalog.internal;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.storage.LocalFileIO;
import java.io.IOException;
import java.nio.file.AccessMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.catalog.Namespace;

/** A SQLite catalog in a folder, beside its tables. */
public record EmbeddedLake(Path path) implements LakeAddress {
  @Override
  public Optional<Path> folder() {
    return Optional.of(path);
  }

  @Override
  public boolean exists() {
    return Lake.existsIn(path);
  }

  @Override
  public Lake open() {
    return Lake.embedded(path);
  }

  @Override
  public void probe(Namespace namespace, int formatVersion) {
    Path folder = LocalFileIO.nearestExisting(path);
    try {
      Files.delete(Files.createTempFile(folder, "firn-check-", ""));
      if (exists()) {
        open().close();
        // Not by opening it: to close a file would drop the locks that this process has on it.
        Path catalog = path.resolve("catalog.db");
        catalog.getFileSystem().provider().checkAccess(catalog, AccessMode.WRITE);
      }
    } catch (IOException e) {
      throw new FirnException.BadSettings(
          "Cannot write in %s: %s. Make lake.path a folder that this user can write."
              .formatted(folder, Failures.describe(e)),
          e);
    }
  }

  @Override
  public Map<String, String> trinoProperties() {
    return Lake.trinoProperties(path);
  }

  @Override
  public String toString() {
    return path.toString();
  }
}

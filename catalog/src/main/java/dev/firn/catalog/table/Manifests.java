package dev.firn.catalog.table;

import dev.firn.catalog.storage.MetadataCache;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.ManifestContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.ManifestReader;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.io.FileIO;

/** Reads data manifests and delete manifests alike. */
public final class Manifests {
  private Manifests() {}

  /**
   * Fetches the manifests that have live files side by side, so that reading them one by one then
   * makes no request.
   */
  public static void prefetch(Collection<ManifestFile> manifests, FileIO io) {
    if (manifests.size() > 1) {
      MetadataCache.prefetch(
          manifests.stream()
              .filter(each -> each.hasAddedFiles() || each.hasExistingFiles())
              .map(each -> io.newInputFile(each.path(), each.length()))
              .toList());
    }
  }

  /** A manifest's added and existing files. Data files come without their statistics. */
  public static List<ContentFile<?>> liveFiles(
      ManifestFile manifest, FileIO io, Map<Integer, PartitionSpec> specs) {
    List<ContentFile<?>> files = new ArrayList<>();
    if (!manifest.hasAddedFiles() && !manifest.hasExistingFiles()) {
      return files;
    }
    boolean data = manifest.content() == ManifestContent.DATA;
    try (ManifestReader<?> reader =
        data
            ? ManifestFiles.read(manifest, io, specs)
            : ManifestFiles.readDeleteManifest(manifest, io, specs)) {
      reader.forEach(file -> files.add(data ? file.copyWithoutStats() : file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return files;
  }
}

package dev.firn.feed.internal;

import java.util.ArrayList;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.io.FileIO;
import java.io.IOException;
import java.util.List;
import org.apache.iceberg.ManifestContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.ManifestReader;
import java.util.Map;
import org.apache.iceberg.PartitionSpec;
import java.io.UncheckedIOException;
/** Reads manifests of either kind. */
public final class Manifests {
  private Manifests() {}

  /** The files that a manifest has in the table. Data files come without their statistics. */
  public static List<ContentFile<?>> liveFiles(ManifestFile manifest, FileIO io, Map<Integer, PartitionSpec> specs) {
    List<ContentFile<?>> files = new ArrayList<>();
    if (!manifest.hasAddedFiles() && !manifest.hasExistingFiles()) {
      return files;
    }
    boolean data = manifest.content() == ManifestContent.DATA;
    try (ManifestReader<?> reader = data ? ManifestFiles.read(manifest, io, specs) : ManifestFiles.readDeleteManifest(manifest, io, specs)) {
      reader.forEach(file -> files.add(data ? file.copyWithoutStats() : file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return files;
  }
}

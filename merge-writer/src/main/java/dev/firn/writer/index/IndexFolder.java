package dev.firn.writer.index;

import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.keys.KeySet;
import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The folder of one index, held by one process at a time. Its manifest exists only while the index
 * is closed, so whatever a killed process leaves behind is thrown away.
 */
final class IndexFolder implements Closeable {
  private static final Logger LOG = LoggerFactory.getLogger(IndexFolder.class);
  private static final String LOCK = "lock";
  private static final String MANIFEST = "manifest";

  private final Path path;

  /** Null for a temporary folder. */
  private final @Nullable FileChannel lock;

  private IndexFolder(Path path, @Nullable FileChannel lock) {
    this.path = path;
    this.lock = lock;
  }

  /** Takes the folder, or a temporary one if it is in use or cannot be written. */
  static IndexFolder acquire(Path path) throws IOException {
    FileChannel lock = null;
    String reason = "another writer is using it";
    try {
      Files.createDirectories(path);
      lock =
          FileChannel.open(path.resolve(LOCK), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      if (lock.tryLock() != null) {
        return new IndexFolder(path, lock);
      }
    } catch (IOException | OverlappingFileLockException e) {
      reason = Failures.describe(e);
    }
    if (lock != null) {
      lock.close();
    }
    LOG.warn("Cannot keep a key index in {} ({}); using a temporary one.", path, reason);
    return new IndexFolder(Files.createTempDirectory("firn-index-"), null);
  }

  Path path() {
    return path;
  }

  /** Removes the manifest, and returns its content if it was whole. */
  Optional<DataInputStream> takeManifest() throws IOException {
    Path file = path.resolve(MANIFEST);
    if (!Files.exists(file)) {
      return Optional.empty();
    }
    byte[] bytes = Files.readAllBytes(file);
    Files.delete(file);
    int length = bytes.length - Long.BYTES;
    return length >= 0 && KeySet.hash(bytes, 0, length) == GrowableBytes.longLe(bytes, length)
        ? Optional.of(new DataInputStream(new ByteArrayInputStream(bytes, 0, length)))
        : Optional.empty();
  }

  void putManifest(byte[] content) throws IOException {
    GrowableBytes bytes = new GrowableBytes();
    bytes.put(content, 0, content.length);
    bytes.putLongLe(KeySet.hash(content, 0, content.length));
    if (Files.isDirectory(path)) {
      Files.write(path.resolve(MANIFEST), Arrays.copyOf(bytes.array(), bytes.size()));
    }
  }

  void deleteFiles() throws IOException {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(path)) {
      for (Path file : files) {
        if (!file.endsWith(LOCK)) {
          Files.delete(file);
        }
      }
    }
  }

  @Override
  public void close() throws IOException {
    if (lock == null) {
      deleteFiles();
      Files.delete(path);
    } else {
      lock.close();
    }
  }
}

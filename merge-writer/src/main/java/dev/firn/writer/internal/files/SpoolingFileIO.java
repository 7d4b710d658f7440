package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.columnar.arrow.SpillFile;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.jspecify.annotations.Nullable;

/**
 * A table's storage, which can hold new files back on local disk until they turn out to be needed.
 * A file has its final location from the start, and gets there by {@link #upload}. When the spool
 * or the disk is full, further files go straight to storage. Thread-safe.
 */
public final class SpoolingFileIO implements FileIO {
  /** The size of a spool that is less likely to save anything than a new copy's. */
  public static final long SMALL_BYTES = 512L << 20;

  private static final long MIN_FREE_BYTES = 4 * SMALL_BYTES;
  private static final long serialVersionUID = 1L;

  private final transient TableOperations table;
  private final transient Path folder;
  private final transient Map<String, SpooledFile> spooled = new ConcurrentHashMap<>();

  /** The spooled files that storage may have too. */
  private final transient Set<String> uploaded = ConcurrentHashMap.newKeySet();

  private final transient CopySpace space;
  private transient @Nullable SpillFile spool;

  /** Once the spool is this large, it takes no more files. 0 while nothing is held back. */
  private long maxBytes;

  public SpoolingFileIO(TableOperations table, Path folder) {
    this.table = table;
    this.folder = folder;
    this.space = new CopySpace(folder);
  }

  /** Holds new files back from now on, up to about a size, until {@link #close}. */
  public synchronized void startSpooling(long bytes) {
    maxBytes = Math.max(maxBytes, bytes);
  }

  public synchronized void limitSpooling(long bytes) {
    maxBytes = Math.min(maxBytes, bytes);
  }

  /** Writes those of some files to storage that are not there yet. */
  public void upload(Collection<String> locations) {
    Overlap.forEach(
        locations.stream().flatMap(location -> Stream.ofNullable(spooled.get(location))).toList(),
        SpooledFile::getLength,
        this::upload);
  }

  private void upload(SpooledFile file) {
    String location = file.location();
    uploaded.add(location);
    try (InputStream in = file.newStream();
        OutputStream out = table.io().newOutputFile(location).createOrOverwrite()) {
      in.transferTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    spooled.remove(location);
    uploaded.remove(location);
  }

  @Override
  public InputFile newInputFile(String location) {
    SpooledFile file = spooled.get(location);
    return file != null ? file : table.io().newInputFile(location);
  }

  @Override
  public InputFile newInputFile(String location, long length) {
    SpooledFile file = spooled.get(location);
    return file != null ? file : table.io().newInputFile(location, length);
  }

  @Override
  public OutputFile newOutputFile(String location) {
    SpillFile target = spoolWithRoom();
    if (target == null) {
      return table.io().newOutputFile(location);
    }
    SpooledFile file = new SpooledFile(location, target, space);
    spooled.put(location, file);
    return file;
  }

  @Override
  public void deleteFile(String location) {
    if (spooled.remove(location) == null || uploaded.remove(location)) {
      table.io().deleteFile(location);
    }
  }

  @Override
  public Map<String, String> properties() {
    return table.io().properties();
  }

  /** Ends the spooling, and loses the files that were not uploaded. Storage stays usable. */
  @Override
  public synchronized void close() {
    maxBytes = 0;
    space.clear();
    if (spool != null) {
      spool.close();
      spool = null;
    }
  }

  private synchronized @Nullable SpillFile spoolWithRoom() {
    long used = space.used();
    // A spool never shrinks, so it leaves a quarter to the rows that are yet to be partitioned.
    if (used >= maxBytes
        || space.usedByAll() >= space.limit() - space.limit() / 4
        || SpillFile.usableBytes(folder) < Math.max(MIN_FREE_BYTES, used)) {
      return null;
    }
    if (spool == null) {
      try {
        spool = new SpillFile(folder);
      } catch (IOException e) {
        maxBytes = 0;
      }
    }
    return spool;
  }
}

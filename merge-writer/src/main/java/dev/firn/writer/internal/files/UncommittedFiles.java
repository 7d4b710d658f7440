package dev.firn.writer.internal.files;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.keys.KeySet;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.SupportsBulkOperations;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Names the files of the next commit, and removes them if it never succeeds. Thread-safe.
 *
 * <p>A name has the start of the table's UUID, and then {@code w} and the <i>writer</i>: a hash of
 * the pipeline whose rows the file holds, or nothing if that is not known. The first release named
 * no writer.
 */
public final class UncommittedFiles {
  /** Starts the name of every file that Firn writes. */
  private static final String PREFIX = "firn-";

  private static final Pattern WRITER = Pattern.compile(PREFIX + "[^-]*-w([0-9a-f]*)-");

  private static final Logger LOG = LoggerFactory.getLogger(UncommittedFiles.class);

  private final TableOperations table;
  private final Supplier<FileIO> io;
  private final String prefix;
  private final String writer;
  private final String label;
  private final Queue<String> locations;

  public UncommittedFiles(TableOperations table, TableMetadata metadata) {
    this(table, table::io, prefix(metadata), "", "", new ConcurrentLinkedQueue<>());
  }

  private UncommittedFiles(
      TableOperations table,
      Supplier<FileIO> io,
      String prefix,
      String writer,
      String label,
      Queue<String> locations) {
    this.table = table;
    this.io = io;
    this.prefix = prefix;
    this.writer = writer;
    this.label = label;
    this.locations = locations;
  }

  /** Makes files of the same commit that have this in their names, before the suffix. */
  public UncommittedFiles withLabel(String newLabel) {
    return new UncommittedFiles(table, io, prefix, writer, newLabel, locations);
  }

  /** Makes files of the same commit that hold this writer's rows. */
  public UncommittedFiles writtenBy(String newWriter) {
    return new UncommittedFiles(table, io, prefix, newWriter, label, locations);
  }

  /** Makes files of the same commit that may be held back on local disk. */
  public UncommittedFiles through(SpoolingFileIO spool) {
    return new UncommittedFiles(table, () -> spool, prefix, writer, label, locations);
  }

  public static String writerId(String pipeline) {
    byte[] name = pipeline.getBytes(UTF_8);
    return Long.toHexString(KeySet.hash(name, 0, name.length));
  }

  /** Empty if it is not known. */
  public static String writerIdOf(String location) {
    Matcher name = WRITER.matcher(ReferencedFiles.fileName(location));
    return name.lookingAt() ? name.group(1) : "";
  }

  public static boolean isFromFirstRelease(String location) {
    return isWrittenByFirn(location)
        && !WRITER.matcher(ReferencedFiles.fileName(location)).lookingAt();
  }

  static boolean isWrittenByFirn(String location) {
    return location.startsWith(PREFIX, location.lastIndexOf('/') + 1);
  }

  /** Starts the names of the files that Firn writes for one table. */
  public static String prefix(TableMetadata table) {
    return PREFIX + table.uuid().substring(0, table.uuid().indexOf('-') + 1);
  }

  /** Partition values stay out of paths: they are users' text, and manifests hold them anyway. */
  OutputFile create(String suffix) {
    String location =
        table
            .locationProvider()
            .newDataLocation(prefix + "w" + writer + "-" + UUID.randomUUID() + label + suffix);
    locations.add(location);
    return io.get().newOutputFile(location);
  }

  /** Leaves some files to a new owner. */
  public void release(Set<String> handedOver) {
    locations.removeAll(handedOver);
  }

  /** Removes the files that the test does not keep, and forgets them all. */
  public void deleteExcept(Predicate<String> keep) {
    List<String> unused = new ArrayList<>();
    for (String location = locations.poll(); location != null; location = locations.poll()) {
      if (!keep.test(location)) {
        unused.add(location);
      }
    }
    if (!unused.isEmpty()) {
      FileIO storage = io.get();
      Overlap.forEach(unused, location -> delete(storage, location));
    }
  }

  /** An unused file does no harm, so failing to remove it must not fail the caller. */
  public static void delete(FileIO io, String location) {
    try {
      io.deleteFile(location);
    } catch (RuntimeException e) {
      LOG.warn("Could not remove the unused file {}: {}", location, Failures.describe(e));
    }
  }

  /** In as few requests as storage allows. */
  public static void delete(FileIO io, Collection<String> locations) {
    if (!(io instanceof SupportsBulkOperations bulk)) {
      Overlap.forEach(locations, location -> delete(io, location));
      return;
    }
    try {
      bulk.deleteFiles(locations);
    } catch (RuntimeException e) {
      LOG.warn(
          "Could not remove all of {} unused files: {}", locations.size(), Failures.describe(e));
    }
  }
}

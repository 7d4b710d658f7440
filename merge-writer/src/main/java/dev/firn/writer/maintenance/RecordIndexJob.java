package dev.firn.writer.maintenance;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.TableFiles;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.recordindex.IndexFile;
import dev.firn.writer.internal.recordindex.IndexFileRef;
import dev.firn.writer.internal.recordindex.IndexFileWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;
import org.jspecify.annotations.Nullable;

/** Writes the index file of a {@link RecordIndexPlan}, while the table takes other commits. */
final class RecordIndexJob implements MaintenanceJob {
  /** A budget apart from ingestion's. */
  private static final long MAX_OFF_HEAP_BYTES = 1L << 30;

  private final String id = UUID.randomUUID().toString();
  private final RecordIndexPlan plan;
  private final MergeContext planned;
  private final FileIO io;
  private final String location;
  private final Path spillFolder;
  private @Nullable String newProperty;
  private @Nullable Throwable failure;
  private boolean hasUnlistedFile;
  private volatile boolean finishing;
  private volatile boolean hasRun;
  private volatile boolean closing;

  RecordIndexJob(
      RecordIndexPlan plan, MergeContext work, TableMetadata table, FileIO io, Path spillFolder) {
    this.plan = plan;
    this.planned = work;
    this.io = io;
    this.location = IndexFileRef.location(table, id);
    this.spillFolder = spillFolder;
  }

  @Override
  public synchronized void run() {
    try (BufferAllocator allocator = new RootAllocator(MAX_OFF_HEAP_BYTES);
        IndexFileWriter writer =
            new IndexFileWriter(contextWith(allocator), spillFolder, this::requireOpen)) {
      newProperty = IndexFileRef.toProperty(write(writer));
    } catch (RuntimeException | Error e) {
      failure = e;
    } finally {
      hasRun = true;
    }
  }

  @Override
  public void finishEarly() {
    finishing = true;
  }

  @Override
  public boolean hasRun() {
    return hasRun;
  }

  @Override
  public long cost() {
    return plan.cost();
  }

  @Override
  public void close() {
    closing = true;
    synchronized (this) {
      if (hasUnlistedFile) {
        UncommittedFiles.delete(io, location);
        hasUnlistedFile = false;
      }
    }
  }

  boolean isClosed() {
    return closing;
  }

  RecordIndexPlan plan() {
    return plan;
  }

  /** The table's list of index files after this job. Empty if it has failed. */
  synchronized Optional<String> newProperty() {
    return Optional.ofNullable(newProperty);
  }

  synchronized Optional<Throwable> failure() {
    return Optional.ofNullable(failure);
  }

  /** Says that the table may list the new file, which is then not this job's to remove. */
  synchronized void releaseFile() {
    hasUnlistedFile = false;
  }

  private List<IndexFileRef> write(IndexFileWriter writer) {
    Overlap.forEach(
        plan.newFiles(),
        RecordIndexJob::rowGroupBytes,
        file -> {
          requireOpen();
          if (!finishing || writer.rows() == 0) {
            writer.add(file);
          }
        });
    List<IndexFile> merged = plan.toMergeWith(writer.rows());
    merged.forEach(file -> writer.add(file, plan.liveFiles()));
    List<IndexFileRef> files = new ArrayList<>(plan.keptBeside(merged));
    if (writer.rows() > 0) {
      requireOpen();
      hasUnlistedFile = true;
      files.add(writer.write(id, io.newOutputFile(location)));
    }
    return files;
  }

  private MergeContext contextWith(BufferAllocator allocator) {
    return new MergeContext(
        planned.layout(), new TableFiles(), planned.newFiles(), io, allocator, planned.stats());
  }

  private void requireOpen() {
    if (closing) {
      throw new CancellationException();
    }
  }

  private static long rowGroupBytes(DataFile file) {
    List<Long> groups = file.splitOffsets();
    return file.fileSizeInBytes() / (groups == null ? 1 : Math.max(1, groups.size()));
  }
}

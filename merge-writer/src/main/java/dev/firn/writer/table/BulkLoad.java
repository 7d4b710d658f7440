package dev.firn.writer.table;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.load.LoadSpill;
import dev.firn.writer.internal.load.SpilledRowWriter;
import dev.firn.writer.internal.load.SpilledRows;
import dev.firn.writer.internal.statistics.LoadSketches;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.jspecify.annotations.Nullable;

/**
 * The rows of a whole table, written straight to data files by many threads. Nothing is looked up,
 * so no two rows may have the same key. Closing a load that no writer has taken removes its files,
 * but for those that are staged.
 *
 * <p>The rows of a partitioned table first wait in a {@link LoadSpill}. Each {@link #flush} makes a
 * file per partition of the parts finished since the last, so the caller should flush and stage
 * seldom.
 */
public final class BulkLoad implements AutoCloseable {
  /** A batch this large has huge values, of which there is no room for more copies. */
  private static final long MAX_SPILLED_BATCH_BYTES = 32L << 20;

  private final RescueTracker rescueTracker;
  private final Consumer<ChangeBatch> fillMetadata;
  private final UncommittedFiles newFiles;
  private final BufferAllocator allocator;
  private final List<DataFile> files;
  private final LoadSpill spill;
  private volatile Runnable heartbeat = () -> {};
  private volatile @Nullable LoadSketches sketches;
  private int staged;
  private volatile boolean taken;

  public BulkLoad(
      RescueTracker rescueTracker,
      Consumer<ChangeBatch> fillMetadata,
      UncommittedFiles newFiles,
      BufferAllocator allocator,
      Path spillFolder,
      List<DataFile> stagedFiles) {
    this.spill = new LoadSpill(spillFolder, allocator);
    this.fillMetadata = fillMetadata;
    this.rescueTracker = rescueTracker;
    this.newFiles = newFiles;
    this.allocator = allocator;
    this.files = new ArrayList<>(stagedFiles);
    this.staged = stagedFiles.size();
  }

  /**
   * Starts the files of one thread. Lookups are cheapest if each part gets its rows in key order.
   */
  public Part newPart() {
    return new Part();
  }

  /**
   * Sets what is called often, by several threads, while waiting rows are written. It may throw.
   */
  public void setHeartbeat(Runnable newHeartbeat) {
    heartbeat = newHeartbeat;
  }

  /** Has the load count its distinct values. Call it before the first part starts. */
  public void setSketches(LoadSketches newSketches) {
    sketches = newSketches;
  }

  public Optional<LoadSketches> sketches() {
    return Optional.ofNullable(sketches);
  }

  /** Whether rows of finished parts wait on local disk. */
  public boolean hasWaitingRows() {
    return spill.hasRows();
  }

  /** Whether they have used up their disk space, so that it is time to {@link #flush}. */
  public boolean isFull() {
    return spill.isFull();
  }

  /** Writes the rows that wait. Staging or taking the load does that too. */
  public synchronized void flush() {
    files.addAll(spill.writeFinished(rescueTracker.layout(), newFiles, heartbeat));
  }

  @Override
  public void close() {
    spill.close();
    if (!taken) {
      newFiles.deleteExcept(location -> false);
    }
  }

  public void markTaken() {
    flush();
    taken = true;
  }

  public synchronized List<DataFile> files() {
    return List.copyOf(files);
  }

  /** The files that are not staged yet. From now on they are not this load's to remove. */
  public synchronized List<DataFile> takeUnstagedFiles() {
    flush();
    List<DataFile> fresh = List.copyOf(files.subList(staged, files.size()));
    newFiles.release(fresh.stream().map(DataFile::location).collect(Collectors.toSet()));
    return fresh;
  }

  /** Until this is called, the files are handed over again, or a later staging would lack them. */
  public synchronized void confirmStaged(List<DataFile> handedOver) {
    staged += handedOver.size();
  }

  public void deleteFilesExcept(Predicate<String> keep) {
    newFiles.deleteExcept(keep);
  }

  private synchronized void add(List<DataFile> finished, @Nullable SpilledRows waiting) {
    if (waiting != null) {
      spill.finish(waiting);
    }
    files.addAll(finished);
  }

  /** Some of a load's rows, which join it all at once. Not thread-safe. */
  public final class Part implements AutoCloseable {
    private final KeyList keys = new KeyList();
    private final List<DataFile> written = new ArrayList<>();
    private PartitionedFileWriter sink = newSink(rescueTracker.layout());

    /** Null if the table has no partitions, and once the part has ended. */
    private @Nullable SpilledRows waiting;

    private Part() {
      WriteLayout layout = sink.layout();
      waiting = layout.partitionSpec().isPartitioned() ? spill.newPart(layout) : null;
    }

    /** Writes a batch of inserts, which stays the caller's. */
    public void write(ChangeBatch batch) {
      if (!batch.hasOnlyInserts() || !batch.absentColumns().isEmpty()) {
        throw new IllegalArgumentException("A load takes only whole new rows");
      }
      WriteLayout layout = rescueTracker.track(batch);
      int deleted = layout.deletedColumn();
      for (int row = 0; deleted >= 0 && row < batch.size(); row++) {
        VectorValues.set(batch.vector(deleted), row, false);
      }
      fillMetadata.accept(batch);
      batch.seal();
      sketches().ifPresent(counts -> counts.add(batch.vectors(), batch.size()));
      if (layout.storesRescued() != sink.layout().storesRescued()) {
        endFiles();
        sink = newSink(layout);
      }
      if (waiting == null || batch.estimatedBytes() > MAX_SPILLED_BATCH_BYTES) {
        int[] order = SpilledRowWriter.keyOrder(layout, batch.vectors(), batch.size(), keys);
        sink.write(batch.vectors(), order, (row, file, position) -> {});
        return;
      }
      waiting.add(batch.vectors(), batch.size());
      if (waiting.isFull()) {
        spill.drain(waiting, sink, heartbeat);
      }
    }

    /** Adds the part's rows to the load. */
    public void finish() {
      endFiles();
      add(written, waiting);
      waiting = null;
    }

    @Override
    public void close() {
      if (waiting != null) {
        spill.abandon(waiting);
        waiting = null;
      }
      sink.close();
    }

    private PartitionedFileWriter newSink(WriteLayout layout) {
      return new PartitionedFileWriter(layout, layout.schema(), newFiles, allocator);
    }

    private void endFiles() {
      written.addAll(sink.finish());
      sink.close();
    }
  }
}

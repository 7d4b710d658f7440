package dev.firn.writer.table;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.internal.files.PartitionedFileWriter;
import dev.firn.writer.internal.files.RescueTracker;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;

/**
 * The rows of a whole table, written straight to data files by many threads. Nothing is looked up,
 * so no two rows may have the same key. Closing a load that no writer has taken removes its files,
 * but for those that are staged.
 */
public final class BulkLoad implements AutoCloseable {
  private final RescueTracker rescueTracker;
  private final Consumer<ChangeBatch> fillMetadata;
  private final UncommittedFiles newFiles;
  private final BufferAllocator allocator;
  private final List<DataFile> files;
  private int staged;
  private volatile boolean taken;

  public BulkLoad(
      RescueTracker rescueTracker,
      Consumer<ChangeBatch> fillMetadata,
      UncommittedFiles newFiles,
      BufferAllocator allocator,
      List<DataFile> stagedFiles) {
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

  @Override
  public void close() {
    if (!taken) {
      newFiles.deleteExcept(location -> false);
    }
  }

  public void markTaken() {
    taken = true;
  }

  public synchronized List<DataFile> files() {
    return List.copyOf(files);
  }

  /** The files that are not staged yet. From now on they are not this load's to remove. */
  public synchronized List<DataFile> takeUnstagedFiles() {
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

  private synchronized void add(List<DataFile> finished) {
    files.addAll(finished);
  }

  /** Some of a load's rows, which join it all at once. Not thread-safe. */
  public final class Part implements AutoCloseable {
    private final KeyList keys = new KeyList();
    private final List<DataFile> written = new ArrayList<>();
    private PartitionedFileWriter sink = newSink(rescueTracker.layout());

    private Part() {}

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
      if (layout.storesRescued() != sink.layout().storesRescued()) {
        endFiles();
        sink = newSink(layout);
      }
      sink.write(batch.vectors(), keyOrder(layout, batch), (row, file, position) -> {});
    }

    /** Adds the part's files to the load. */
    public void finish() {
      endFiles();
      add(written);
    }

    @Override
    public void close() {
      sink.close();
    }

    private PartitionedFileWriter newSink(WriteLayout layout) {
      return new PartitionedFileWriter(layout, layout.schema(), newFiles, allocator);
    }

    private void endFiles() {
      written.addAll(sink.finish());
      close();
    }

    private int[] keyOrder(WriteLayout layout, ChangeBatch batch) {
      keys.clear();
      if (!layout.isKeyless()) {
        layout.keyEncoder().encodeAll(layout.keyVectors(batch.vectors()), null, batch.size(), keys);
      }
      return keys.isSorted() ? IntStream.range(0, batch.size()).toArray() : keys.sortedOrder();
    }
  }
}

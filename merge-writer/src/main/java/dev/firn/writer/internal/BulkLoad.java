package dev.firn.writer.internal;

import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.KeyList;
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
  private final RescueTracker rescues;
  private final Consumer<ChangeBatch> stamp;
  private final NewFiles newFiles;
  private final BufferAllocator allocator;
  private final List<DataFile> files;
  private int staged;
  private volatile boolean taken;

  BulkLoad(
      RescueTracker rescues,
      Consumer<ChangeBatch> stamp,
      NewFiles newFiles,
      BufferAllocator allocator,
      List<DataFile> stagedFiles) {
    this.stamp = stamp;
    this.rescues = rescues;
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
      newFiles.settle(location -> false);
    }
  }

  void take() {
    taken = true;
  }

  synchronized List<DataFile> files() {
    return List.copyOf(files);
  }

  /** The files that are not staged yet. From now on they are not this load's to remove. */
  synchronized List<DataFile> handToStage() {
    List<DataFile> fresh = List.copyOf(files.subList(staged, files.size()));
    newFiles.forget(fresh.stream().map(DataFile::location).collect(Collectors.toSet()));
    return fresh;
  }

  /** Until this is called, the files are handed over again, or a later stage would lack them. */
  synchronized void confirmStaged(List<DataFile> handedOver) {
    staged += handedOver.size();
  }

  void settle(Predicate<String> keep) {
    newFiles.settle(keep);
  }

  private synchronized void add(List<DataFile> finished) {
    files.addAll(finished);
  }

  /** Some of a load's rows, which join it all at once. Not thread-safe. */
  public final class Part implements AutoCloseable {
    private final KeyList keys = new KeyList();
    private final List<DataFile> written = new ArrayList<>();
    private DataFileSink sink = new DataFileSink(rescues.layout(), newFiles, allocator);

    private Part() {}

    /** Writes a batch of inserts, which stays the caller's. */
    public void write(ChangeBatch batch) {
      if (!batch.onlyInserts() || !batch.absentColumns().isEmpty()) {
        throw new IllegalArgumentException("A load takes only whole new rows");
      }
      Layout layout = rescues.note(batch);
      int deleted = layout.deletedColumn();
      for (int row = 0; deleted >= 0 && row < batch.size(); row++) {
        Cells.set(batch.vector(deleted), row, false);
      }
      stamp.accept(batch);
      batch.seal();
      if (layout.storesRescued() != sink.layout().storesRescued()) {
        endFiles();
        sink = new DataFileSink(layout, newFiles, allocator);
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

    private void endFiles() {
      written.addAll(sink.finish());
      close();
    }

    private int[] keyOrder(Layout layout, ChangeBatch batch) {
      keys.clear();
      if (!layout.isKeyless()) {
        layout.keys().encodeAll(layout.keyVectors(batch.vectors()), null, batch.size(), keys);
      }
      return keys.isSorted() ? IntStream.range(0, batch.size()).toArray() : keys.sorted();
    }
  }
}

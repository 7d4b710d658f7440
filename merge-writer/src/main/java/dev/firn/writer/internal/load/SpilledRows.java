package dev.firn.writer.internal.load;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.arrow.SpilledBatch;
import dev.firn.writer.internal.files.RowPartitioner;
import dev.firn.writer.internal.files.WriteLayout;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one part of a load on local disk, divided into the groups of its {@link LoadSpill}.
 * One thread adds to it; once it is sealed, any may read.
 */
public final class SpilledRows implements AutoCloseable {
  private static final long BUFFER_BYTES = 8L << 20;

  private final LoadSpill load;
  private final int number;
  private final WriteLayout layout;
  private final RowPartitioner partitioner;

  /** By the numbers that the partitioner gives. */
  private final IntArrayList groupOfPartition = new IntArrayList();

  private final IntArrayList groupOfRow = new IntArrayList();
  private final Map<Integer, List<SpilledBatch>> batches = new HashMap<>();
  private @Nullable RowBuffer buffer;
  private @Nullable SpillFile file;
  private long diskBytes;

  SpilledRows(LoadSpill load, int number, WriteLayout layout) {
    this.load = load;
    this.number = number;
    this.layout = layout;
    this.partitioner = new RowPartitioner(layout);
  }

  /** Adds the first rows of sealed vectors, which stay the caller's. */
  public void add(List<FieldVector> vectors, int count) {
    for (int row = 0; row < count; row++) {
      int partition = partitioner.partitionOf(vectors, row);
      if (partition == groupOfPartition.size()) {
        groupOfPartition.add(load.groupOf(partitioner.partition(partition)));
      }
      groupOfRow.add(groupOfPartition.getInt(partition));
    }
    if (buffer == null) {
      buffer = new RowBuffer(layout.fields(), load.allocator());
    }
    buffer.add(vectors, count);
    if (buffer.bytes() >= Math.min(BUFFER_BYTES, load.maxBytes())) {
      spill(buffer);
    }
  }

  /** Whether it has used up its share of the disk. */
  public boolean isFull() {
    return diskBytes > load.maxBytesOfPart();
  }

  /** Forgets its rows, and frees their memory and disk. It can then take more. */
  @Override
  public void close() {
    load.addDiskBytes(-diskBytes);
    diskBytes = 0;
    batches.clear();
    groupOfRow.clear();
    closeBuffer();
    if (file != null) {
      file.close();
      file = null;
    }
  }

  /** Moves the last rows to disk, and frees the memory. */
  void seal() {
    if (buffer != null) {
      spill(buffer);
    }
    closeBuffer();
    groupOfRow.trim();
  }

  int number() {
    return number;
  }

  long diskBytes() {
    return diskBytes;
  }

  List<SpilledBatch> batchesOf(int group) {
    return batches.getOrDefault(group, List.of());
  }

  private void spill(RowBuffer rows) {
    int[] order = RowPartitioner.grouped(groupOfRow.toIntArray());
    try (RowBuffer batch = new RowBuffer(layout.fields(), load.allocator())) {
      file = file == null ? new SpillFile(load.folder()) : file;
      int from = 0;
      for (int to = 1; to <= order.length; to++) {
        int group = groupOfRow.getInt(order[from]);
        if (to == order.length || groupOfRow.getInt(order[to]) != group) {
          batch.clear();
          batch.add(rows.vectors(), order, from, to);
          append(group, batch);
          from = to;
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    rows.clear();
    groupOfRow.clear();
  }

  private void append(int group, RowBuffer rows) throws IOException {
    SpilledBatch batch =
        SpilledBatch.write(requireNonNull(file), diskBytes, rows.vectors(), load.compresses());
    batches.computeIfAbsent(group, unused -> new ArrayList<>()).add(batch);
    diskBytes += batch.storedBytes();
    load.addDiskBytes(batch.storedBytes());
  }

  private void closeBuffer() {
    if (buffer != null) {
      buffer.close();
      buffer = null;
    }
  }
}

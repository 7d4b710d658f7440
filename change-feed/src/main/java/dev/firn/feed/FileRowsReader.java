package dev.firn.feed;

import dev.firn.columnar.parquet.MultiFileReader;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.feed.RowDifference.FileRows;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.IntFunction;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Reads removed and added rows from their files.
 *
 * @param bytesRead is told after each file how much was read of it
 */
record FileRowsReader(FileIO io, BufferAllocator allocator, LongConsumer bytesRead) {
  /**
   * Reads some of the feed's fields from the parts in their order, and fetches several files at
   * once.
   *
   * @param receivers gives the receiver for a part's place in the list
   */
  void read(
      List<FileRows> parts,
      List<NestedField> fields,
      IntFunction<ParquetRowReader.Receiver> receivers) {
    MultiFileReader.readOnce(
        io,
        IntStream.range(0, parts.size())
            .filter(index -> !parts.get(index).positions().isEmpty())
            .boxed()
            .toList(),
        index -> {
          FileRows part = parts.get(index);
          return new MultiFileReader.Selection(
              part.file(), part.projection().only(fields).fieldsRead(), part.positions());
        },
        (index, file) -> {
          FileRows part = parts.get(index);
          part.projection()
              .only(fields)
              .read(file, part.positions(), allocator, untilInterrupted(receivers.apply(index)));
          bytesRead.accept(file.bytesRead());
        });
  }

  /** Local files ignore an interrupt, and a cancelled reader may be far from its next event. */
  private static ParquetRowReader.Receiver untilInterrupted(ParquetRowReader.Receiver receiver) {
    return (vectors, positions, count) -> {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("The reading of changes was interrupted.");
      }
      receiver.accept(vectors, positions, count);
    };
  }
}

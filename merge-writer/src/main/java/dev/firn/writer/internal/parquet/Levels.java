package dev.firn.writer.internal.parquet;

import dev.firn.feed.internal.Bytes;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.parquet.bytes.BytesUtils;
import org.apache.parquet.bytes.HeapByteBufferAllocator;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.values.rle.RunLengthBitPackingHybridEncoder;

/** Parquet's repetition and definition levels, for a primitive or a list or map of primitives. */
final class Levels {
  private Levels() {}

  /**
   * Appends the levels of rows {@code from} to {@code to}, and returns how many values they have.
   */
  static int write(
      ColumnDescriptor descriptor,
      FieldVector column,
      FieldVector leaf,
      int from,
      int to,
      Bytes page)
      throws IOException {
    int present = descriptor.getMaxDefinitionLevel();
    if (column instanceof ListVector list) {
      return writeNested(descriptor, list, leaf, from, to, page);
    }
    if (present > 0 && leaf.getNullCount() == 0) {
      writeRun(to - from, page);
    } else if (present > 0) {
      try (RunLengthBitPackingHybridEncoder definitions = encoder(1)) {
        for (int row = from; row < to; row++) {
          definitions.writeInt(leaf.isNull(row) ? 0 : 1);
        }
        appendWithLength(definitions, page);
      }
    } else if (leaf.getNullCount() > 0) {
      throw new IllegalArgumentException("The required column " + leaf.getName() + " has a null");
    }
    return to - from;
  }

  static RunLengthBitPackingHybridEncoder encoder(int bitWidth) {
    return new RunLengthBitPackingHybridEncoder(
        bitWidth, 1024, 1 << 20, HeapByteBufferAllocator.getInstance());
  }

  private static int writeNested(
      ColumnDescriptor descriptor, ListVector list, FieldVector leaf, int from, int to, Bytes page)
      throws IOException {
    int present = descriptor.getMaxDefinitionLevel();
    boolean optionalLeaf =
        descriptor
            .getPrimitiveType()
            .isRepetition(org.apache.parquet.schema.Type.Repetition.OPTIONAL);
    int empty = present - (optionalLeaf ? 2 : 1);
    int count = 0;
    try (RunLengthBitPackingHybridEncoder repetitions = encoder(1);
        RunLengthBitPackingHybridEncoder definitions =
            encoder(BytesUtils.getWidthFromMaxInt(present))) {
      for (int row = from; row < to; row++) {
        int start = list.getElementStartIndex(row);
        int end = list.getElementEndIndex(row);
        if (start == end) {
          repetitions.writeInt(0);
          definitions.writeInt(list.isNull(row) ? 0 : empty);
          count++;
        }
        for (int i = start; i < end; i++) {
          if (!optionalLeaf && leaf.isNull(i)) {
            throw new IllegalArgumentException("The column " + list.getName() + " holds a null");
          }
          repetitions.writeInt(i == start ? 0 : 1);
          definitions.writeInt(leaf.isNull(i) ? present - 1 : present);
          count++;
        }
      }
      appendWithLength(repetitions, page);
      appendWithLength(definitions, page);
    }
    return count;
  }

  /** One run of level 1: the length of what follows, the count as a varint, the level. */
  private static void writeRun(int count, Bytes page) throws IOException {
    ByteArrayOutputStream run = new ByteArrayOutputStream();
    BytesUtils.writeUnsignedVarInt(count << 1, run);
    run.write(1);
    page.putIntLe(run.size());
    page.put(run.toByteArray(), 0, run.size());
  }

  private static void appendWithLength(RunLengthBitPackingHybridEncoder levels, Bytes page)
      throws IOException {
    byte[] bytes = finish(levels);
    page.putIntLe(bytes.length);
    page.put(bytes, 0, bytes.length);
  }

  static byte[] finish(RunLengthBitPackingHybridEncoder encoder) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    encoder.toBytes().writeAllTo(bytes);
    return bytes.toByteArray();
  }
}

package dev.firn.writer;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.writer.internal.files.RowChecksum;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.FieldVector;

/** A checksum of some columns of a set of rows, whatever their order. Thread-safe. */
public final class RowDigest {
  private final List<Integer> fieldIds;
  private final int[] columns;
  private final KeyEncoder encoder;
  private final RowChecksum checksum = new RowChecksum();

  RowDigest(WriteLayout layout, List<Integer> fieldIds) {
    this.fieldIds = List.copyOf(fieldIds);
    this.columns = layout.keyColumnsAnd(fieldIds);
    this.encoder = new KeyEncoder(Arrays.stream(columns).mapToObj(layout.fields()::get).toList());
  }

  /** Adds every row of a batch, which stays the caller's. */
  public void add(ChangeBatch batch) {
    batch.seal();
    add(batch.vectors(), IntStream.range(0, batch.size()).toArray());
  }

  /** Adds some rows, given a vector per field of the layout. */
  void add(List<FieldVector> vectors, int[] chosen) {
    List<FieldVector> values = Arrays.stream(columns).mapToObj(vectors::get).toList();
    GrowableBytes bytes = new GrowableBytes();
    for (int row : chosen) {
      bytes.truncate(0);
      encoder.encode(values, vectors.get(vectors.size() - 1), row, bytes);
      checksum.add(bytes.array(), 0, bytes.size());
    }
  }

  List<Integer> fieldIds() {
    return fieldIds;
  }

  boolean hasSameRows(RowDigest other) {
    return checksum.hasSameRows(other.checksum);
  }
}

package dev.firn.engine.internal.apply;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.keys.KeyEncoder;
import dev.firn.columnar.keys.KeySet;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import java.util.Arrays;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types.NestedField;

/**
 * The keys that a replay of a compacted log has delivered, as hashes of eight bytes each. The log
 * has a record of every row that is still there, so the table's other rows were deleted.
 */
final class ReplayedKeys {
  private static final int INITIAL_CAPACITY = 1024;

  private final List<Integer> fieldIds;
  private final List<Integer> columns;
  private final KeyEncoder encoder;
  private final GrowableBytes bytes = new GrowableBytes();
  private long[] hashes = new long[INITIAL_CAPACITY];
  private int size;

  ReplayedKeys(TableSpec spec) {
    List<NestedField> fields = spec.key().stream().map(spec.schema()::findField).toList();
    this.fieldIds = spec.key();
    this.columns = fields.stream().map(spec.schema().columns()::indexOf).toList();
    this.encoder = new KeyEncoder(fields);
  }

  void add(ChangeBatch batch) {
    List<FieldVector> vectors = batch.sealedVectors();
    List<FieldVector> key = columns.stream().map(vectors::get).toList();
    if (size + batch.size() > hashes.length) {
      hashes = Arrays.copyOf(hashes, Math.addExact(size + batch.size(), size / 2));
    }
    for (int row = 0; row < batch.size(); row++) {
      hashes[size++] = hash(key, vectors.get(vectors.size() - 1), row);
    }
  }

  /** Deletes every row whose key has not been added. */
  void deleteOthers(MergeWriter writer) {
    Arrays.sort(hashes, 0, size);
    writer.deleteWhere(
        fieldIds,
        vectors -> {
          FieldVector rescued = vectors.get(vectors.size() - 1);
          return row -> Arrays.binarySearch(hashes, 0, size, hash(vectors, rescued, row)) < 0;
        });
  }

  private long hash(List<FieldVector> key, FieldVector rescued, int row) {
    bytes.truncate(0);
    encoder.encode(key, rescued, row, bytes);
    return KeySet.hash(bytes.array(), 0, bytes.size());
  }
}

package dev.firn.engine.verify;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.TableMapping;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import it.unimi.dsi.fastutil.longs.LongOpenHashSet;
import it.unimi.dsi.fastutil.longs.LongSet;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongPredicate;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Replaces the lake's rows of some keys with the source's. No change to those keys is in flight, so
 * the source has the same rows for them at the table's position, which stays as it is.
 */
final class RowRepair {
  private final SourceAndLakeReader reader;
  private final MergeWriter writer;
  private final List<NestedField> fields;
  private final Set<Integer> metadataFieldIds;
  private final boolean keepsDeleted;
  private final NumberOverflowDetector numbers;

  /**
   * The writer must have the {@link #keylessSpec}, and must not commit if the numbers are outgrown.
   */
  RowRepair(
      SourceAndLakeReader reader,
      MergeWriter writer,
      TableMapping mapping,
      NumberOverflowDetector numbers) {
    this.numbers = numbers;
    this.reader = reader;
    this.writer = writer;
    this.fields = mapping.spec().schema().columns();
    this.metadataFieldIds = FirnColumns.metadataFieldIds(mapping.spec().schema());
    this.keepsDeleted = mapping.spec().rules().contains(TableSpec.MergeRule.SOFT_DELETES);
  }

  /**
   * The spec to repair with. It has no key, so that all rows of a key are deleted even where
   * another engine has added a second one.
   */
  static TableSpec keylessSpec(TableMapping mapping) {
    TableSpec spec = mapping.spec();
    return new TableSpec(spec.schema(), List.of(), spec.partitioning(), Set.of(), Map.of());
  }

  void replace(LongSet keys) {
    // A row that only the lake has must show as deleted, or a reader of increments would keep it.
    LongSet gone = new LongOpenHashSet(keepsDeleted ? keys : LongSet.of());
    if (keepsDeleted) {
      reader.readSource(batch -> removeKeysOf(batch, gone));
    }
    List<ChangeBatch> tombstones = new ArrayList<>();
    try {
      writer.deleteWhere(
          fields.stream().map(NestedField::fieldId).toList(),
          vectors -> {
            HashedRows rows = reader.hash(vectors, vectors.get(0).getValueCount());
            if (!gone.isEmpty()) {
              tombstones.add(selectRows(vectors, rows, gone::remove, true));
            }
            return row -> keys.contains(rows.keyHash(row));
          });
      while (!tombstones.isEmpty()) {
        writer.apply(tombstones.remove(0));
      }
    } finally {
      tombstones.forEach(ChangeBatch::close);
    }
    reader.readSource(batch -> insert(batch, keys));
  }

  private synchronized void removeKeysOf(ChangeBatch source, LongSet keys) {
    HashedRows rows = reader.hash(source.sealedVectors(), source.size());
    for (int row = 0; row < rows.size(); row++) {
      keys.remove(rows.keyHash(row));
    }
  }

  private synchronized void insert(ChangeBatch source, LongSet keys) {
    if (!numbers.fits(source)) {
      return;
    }
    List<FieldVector> vectors = source.sealedVectors();
    writer.apply(selectRows(vectors, reader.hash(vectors, source.size()), keys::contains, false));
  }

  /** The rows whose keys pass a test, as inserts. */
  private ChangeBatch selectRows(
      List<FieldVector> vectors, HashedRows rows, LongPredicate test, boolean deleted) {
    ChangeBatch chosen = writer.newBatch();
    for (int row = 0; row < rows.size(); row++) {
      if (test.test(rows.keyHash(row))) {
        Object rescued = VectorValues.get(vectors.get(fields.size()), row);
        for (int column = 0; column < fields.size(); column++) {
          String name = fields.get(column).name();
          if (name.equals(TableSpec.DELETED)) {
            VectorValues.set(chosen.vector(column), chosen.size(), deleted);
          } else if (!metadataFieldIds.contains(fields.get(column).fieldId())) {
            VectorValues.copy(vectors.get(column), row, chosen.vector(column), chosen.size());
          }
          if (rescued instanceof Map<?, ?> texts && texts.get(name) instanceof String text) {
            chosen.rescue(column, text);
          }
        }
        chosen.endRow(ChangeBatch.Operation.INSERT);
      }
    }
    return chosen;
  }
}

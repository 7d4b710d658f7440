package dev.firn.engine.internal.verify;

import dev.firn.engine.internal.plan.NumberWatch;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.TableShape;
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
final class Repair {
  private final Sides sides;
  private final MergeWriter writer;
  private final List<NestedField> fields;
  private final Set<Integer> stamps;
  private final boolean keepsDeleted;
  private final NumberWatch numbers;

  /** The writer must have the {@link #shape}, and must not commit if the numbers are outgrown. */
  Repair(Sides sides, MergeWriter writer, TableDesign design, NumberWatch numbers) {
    this.numbers = numbers;
    this.sides = sides;
    this.writer = writer;
    this.fields = design.shape().schema().columns();
    this.stamps = FirnColumns.stamps(design.shape().schema());
    this.keepsDeleted = design.shape().rules().contains(TableShape.Rule.SOFT_DELETES);
  }

  /**
   * Without a key, so that every row of a key goes even where another engine has added a second.
   */
  static TableShape shape(TableDesign design) {
    TableShape shape = design.shape();
    return new TableShape(shape.schema(), List.of(), shape.partitioning(), Set.of(), Map.of());
  }

  void replace(LongSet keys) {
    // A row that only the lake has must show as deleted, or a reader of increments would keep it.
    LongSet gone = new LongOpenHashSet(keepsDeleted ? keys : LongSet.of());
    if (keepsDeleted) {
      sides.readSource(batch -> strike(batch, gone));
    }
    List<ChangeBatch> tombstones = new ArrayList<>();
    try {
      writer.deleteWhere(
          fields.stream().map(NestedField::fieldId).toList(),
          vectors -> {
            HashedRows rows = sides.hash(vectors, vectors.get(0).getValueCount());
            if (!gone.isEmpty()) {
              tombstones.add(choose(vectors, rows, gone::remove, true));
            }
            return row -> keys.contains(rows.keyHash(row));
          });
      while (!tombstones.isEmpty()) {
        writer.apply(tombstones.remove(0));
      }
    } finally {
      tombstones.forEach(ChangeBatch::close);
    }
    sides.readSource(batch -> insert(batch, keys));
  }

  private synchronized void strike(ChangeBatch source, LongSet keys) {
    HashedRows rows = sides.hash(source.sealedVectors(), source.size());
    for (int row = 0; row < rows.size(); row++) {
      keys.remove(rows.keyHash(row));
    }
  }

  private synchronized void insert(ChangeBatch source, LongSet keys) {
    if (!numbers.admits(source)) {
      return;
    }
    List<FieldVector> vectors = source.sealedVectors();
    writer.apply(choose(vectors, sides.hash(vectors, source.size()), keys::contains, false));
  }

  /** The rows whose keys pass a test, as inserts. */
  private ChangeBatch choose(
      List<FieldVector> vectors, HashedRows rows, LongPredicate test, boolean deleted) {
    ChangeBatch chosen = writer.newBatch();
    for (int row = 0; row < rows.size(); row++) {
      if (test.test(rows.keyHash(row))) {
        Object rescued = Cells.value(vectors.get(fields.size()), row);
        for (int column = 0; column < fields.size(); column++) {
          String name = fields.get(column).name();
          if (name.equals(TableShape.DELETED)) {
            Cells.set(chosen.vector(column), chosen.size(), deleted);
          } else if (!stamps.contains(fields.get(column).fieldId())) {
            Cells.copy(vectors.get(column), row, chosen.vector(column), chosen.size());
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

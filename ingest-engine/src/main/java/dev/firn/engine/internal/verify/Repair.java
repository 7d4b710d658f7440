package dev.firn.engine.internal.verify;

import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.feed.internal.Cells;
import dev.firn.writer.ChangeBatch;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.TableShape;
import it.unimi.dsi.fastutil.longs.LongSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

  /** The writer must have the {@link #shape}. */
  Repair(Sides sides, MergeWriter writer, TableDesign design) {
    this.sides = sides;
    this.writer = writer;
    this.fields = design.shape().schema().columns();
  }

  /**
   * Without a key, so that every row of a key goes even where another engine has added a second.
   */
  static TableShape shape(TableDesign design) {
    TableShape shape = design.shape();
    return new TableShape(shape.schema(), List.of(), shape.partitioning(), Set.of(), Map.of());
  }

  void replace(LongSet keys) {
    writer.deleteWhere(
        fields.stream().map(NestedField::fieldId).toList(),
        vectors -> {
          HashedRows rows = sides.hash(vectors, vectors.get(0).getValueCount());
          return row -> keys.contains(rows.keyHash(row));
        });
    sides.readSource(batch -> insert(batch, keys));
  }

  private synchronized void insert(ChangeBatch source, LongSet keys) {
    List<FieldVector> vectors = source.sealedVectors();
    HashedRows rows = sides.hash(vectors, source.size());
    ChangeBatch chosen = writer.newBatch();
    for (int row = 0; row < rows.size(); row++) {
      if (keys.contains(rows.keyHash(row))) {
        Object rescued = Cells.value(vectors.get(fields.size()), row);
        for (int column = 0; column < fields.size(); column++) {
          String name = fields.get(column).name();
          Cells.copy(vectors.get(column), row, chosen.vector(column), chosen.size());
          if (name.equals(TableShape.DELETED)) {
            Cells.set(chosen.vector(column), chosen.size(), false);
          } else if (rescued instanceof Map<?, ?> texts && texts.get(name) instanceof String text) {
            chosen.rescue(column, text);
          }
        }
        chosen.endRow(ChangeBatch.Operation.INSERT);
      }
    }
    writer.apply(chosen);
  }
}

package dev.firn.writer.internal;

import dev.firn.feed.internal.Cells;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.NullMarked;
import org.jspecify.annotations.Nullable;

/** Batches that belong to no table. It is in the writer's package to look inside them. */
@NullMarked
public final class LooseBatches {
  public static final String ABSENT = "(absent)";

  private static final NestedField RESCUED =
      NestedField.optional(
          100,
          "_rescued",
          Types.MapType.ofOptional(101, 102, Types.StringType.get(), Types.StringType.get()));

  private LooseBatches() {}

  public static ChangeBatch of(List<Type> columns, BufferAllocator allocator) {
    List<NestedField> fields = new ArrayList<>();
    columns.forEach(
        type -> fields.add(NestedField.optional(fields.size() + 1, "c" + fields.size(), type)));
    fields.add(RESCUED);
    return new ChangeBatch(fields, allocator);
  }

  /** Each row as its operation and then its values, of which the rescued ones are last. */
  public static List<List<@Nullable Object>> rows(ChangeBatch batch) {
    List<FieldVector> vectors = batch.sealedVectors();
    List<List<@Nullable Object>> rows = new ArrayList<>();
    for (int row = 0; row < batch.size(); row++) {
      List<@Nullable Object> cells = new ArrayList<>(List.of(batch.operation(row)));
      for (int column = 0; column < vectors.size(); column++) {
        cells.add(batch.isAbsent(column, row) ? ABSENT : Cells.value(vectors.get(column), row));
      }
      rows.add(cells);
    }
    return rows;
  }
}

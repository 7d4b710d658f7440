package dev.firn.writer.internal;

import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.NullMarked;

/** Batches that belong to no table. It is in the writer's package to reach their constructor. */
@NullMarked
public final class LooseBatches {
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
}

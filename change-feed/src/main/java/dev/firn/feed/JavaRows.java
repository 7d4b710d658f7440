package dev.firn.feed;

import dev.firn.columnar.arrow.VectorValues;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.iceberg.Schema;
import org.apache.iceberg.data.GenericDataUtil;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/** Arrow batches as lists of Java's own values. */
final class JavaRows {
  private JavaRows() {}

  static void forEach(
      Schema schema,
      BiConsumer<BufferAllocator, Consumer<VectorSchemaRoot>> batches,
      Consumer<List<@Nullable Object>> action) {
    List<NestedField> fields = schema.columns();
    try (BufferAllocator allocator = new RootAllocator()) {
      batches.accept(
          allocator,
          batch -> {
            for (int row = 0; row < batch.getRowCount(); row++) {
              List<@Nullable Object> values = new ArrayList<>(fields.size());
              for (int column = 0; column < fields.size(); column++) {
                values.add(
                    external(
                        fields.get(column).type(), VectorValues.get(batch.getVector(column), row)));
              }
              action.accept(values);
            }
          });
    }
  }

  private static @Nullable Object external(Type type, @Nullable Object value) {
    if (value == null) {
      return null;
    }
    return switch (type.typeId()) {
      case LIST ->
          ((List<?>) value)
              .stream().map(element -> external(type.asListType().elementType(), element)).toList();
      case MAP -> {
        Map<@Nullable Object, @Nullable Object> entries = new LinkedHashMap<>();
        Types.MapType map = type.asMapType();
        ((Map<?, ?>) value)
            .forEach(
                (k, v) -> entries.put(external(map.keyType(), k), external(map.valueType(), v)));
        yield entries;
      }
      default -> GenericDataUtil.internalToGeneric(type, value);
    };
  }
}

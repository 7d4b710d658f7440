package dev.firn.writer.internal.merge;

import dev.firn.writer.internal.files.RowPartitioner;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionField;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.types.Type.TypeID;
import org.jspecify.annotations.Nullable;

/**
 * What the partitions of some changes tell about where their old rows lie. When partitions do not
 * follow the key's order, every file's bounds hold every key, and only this keeps a lookup from
 * opening them all. Not thread-safe.
 */
final class PartitionHints {
  /** Their values compare the same whether they come from a row or from a manifest. */
  private static final Set<TypeID> EXACT_TYPES =
      Set.of(TypeID.INTEGER, TypeID.LONG, TypeID.DATE, TypeID.TIMESTAMP, TypeID.STRING);

  private final WriteLayout layout;
  private final ChangeLog log;
  private final int[] allFields;

  /** The partition fields that the key decides, so that a row never moves between their values. */
  private final int[] keyFields;

  private final Set<List<@Nullable Object>> partitions = new HashSet<>();
  private final Set<List<@Nullable Object>> keyPartitions = new HashSet<>();

  PartitionHints(WriteLayout layout, ChangeLog log) {
    this.layout = layout;
    this.log = log;
    this.allFields = IntStream.range(0, layout.partitionSpec().fields().size()).toArray();
    this.keyFields = fieldsDecidedByKey(layout);
  }

  /** The positions of the partition fields whose values follow from the key. */
  static int[] fieldsDecidedByKey(WriteLayout layout) {
    return IntStream.range(0, layout.partitionSpec().fields().size())
        .filter(position -> isDecidedByKey(layout, position))
        .toArray();
  }

  /** Whether the file is in a partition that a change names. An update most often stays there. */
  boolean isLikely(DataFile file) {
    return allFields.length == 0 || !hasSameSpec(file) || has(partitions, file, allFields);
  }

  /** False only if the file cannot hold the key of any change. */
  boolean isPossible(DataFile file) {
    return keyFields.length == 0 || !hasSameSpec(file) || has(keyPartitions, file, keyFields);
  }

  private boolean hasSameSpec(DataFile file) {
    return file.specId() == layout.partitionSpec().specId();
  }

  private boolean has(Set<List<@Nullable Object>> named, DataFile file, int[] fields) {
    // Lookups that the index answers never get here, and so do not pay for this.
    if (partitions.isEmpty()) {
      collectPartitions();
    }
    return named.contains(values(file.partition(), fields));
  }

  private void collectPartitions() {
    RowPartitioner partitioner = new RowPartitioner(layout);
    int count = 0;
    for (int row = 0; row < log.size(); row++) {
      if (partitioner.partitionOf(log.batch(row).vectors(), log.rowInBatch(row)) == count) {
        StructLike partition = partitioner.partition(count++);
        partitions.add(values(partition, allFields));
        keyPartitions.add(values(partition, keyFields));
      }
    }
  }

  /** Truncation is left to the bounds: its result can change when an int is widened. */
  private static boolean isDecidedByKey(WriteLayout layout, int position) {
    PartitionSpec spec = layout.partitionSpec();
    PartitionField field = spec.fields().get(position);
    return layout.keyEncoder().fields().stream().anyMatch(key -> key.fieldId() == field.sourceId())
        && EXACT_TYPES.contains(spec.partitionType().fields().get(position).type().typeId())
        && !field.transform().toString().startsWith("truncate");
  }

  static List<@Nullable Object> values(StructLike partition, int[] fields) {
    List<@Nullable Object> values = new ArrayList<>(fields.length);
    for (int field : fields) {
      Object value = partition.get(field, Object.class);
      if (value instanceof Integer number) {
        values.add(number.longValue());
      } else {
        values.add(value instanceof CharSequence text ? text.toString() : value);
      }
    }
    return values;
  }
}

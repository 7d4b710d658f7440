package dev.firn.writer.distributed;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionField;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.transforms.Transforms;
import org.jspecify.annotations.Nullable;

/**
 * How a table is divided among several writers. The first partition field that buckets a column of
 * the key decides, so all versions of a row, and each data file, have one writer. A table without
 * such a field is one bucket.
 *
 * <p>A <i>slot</i> is a bucket's number plus an offset taken from the table's UUID, so that tables
 * with few buckets go to different writers. Its writer is the slot modulo the number of writers.
 */
final class TableBuckets {
  private static final int MAX_SLOT_OFFSET = 1 << 20;

  private final TableMetadata table;
  private final @Nullable PartitionField field;
  private final int count;
  private final int slotOffset;

  TableBuckets(TableMetadata table, List<Integer> key) {
    this.table = table;
    this.slotOffset = Math.floorMod(table.uuid().hashCode(), MAX_SLOT_OFFSET);
    this.field =
        table.spec().fields().stream()
            .filter(each -> key.contains(each.sourceId()))
            .filter(each -> each.transform().toString().startsWith("bucket"))
            .findFirst()
            .orElse(null);
    this.count =
        field == null ? 1 : Integer.parseInt(field.transform().toString().replaceAll("\\D", ""));
  }

  int[] slots() {
    return IntStream.range(slotOffset, slotOffset + count).toArray();
  }

  /** The slot of each row of a sealed batch. */
  int[] slotsOf(ChangeBatch batch, WriteLayout layout) {
    int[] slots = new int[batch.size()];
    Arrays.fill(slots, slotOffset);
    if (field != null) {
      int column = layout.column(field.sourceId());
      Function<Object, Integer> bucket =
          Transforms.bucket(count).bind(layout.fields().get(column).type());
      for (int row = 0; row < slots.length; row++) {
        Object value = VectorValues.get(batch.vector(column), row);
        slots[row] += value == null ? 0 : bucket.apply(value);
      }
    }
    return slots;
  }

  int slotOf(DataFile file) {
    if (field == null) {
      return slotOffset;
    }
    List<PartitionField> fields = table.spec(file.specId()).fields();
    for (int i = 0; i < fields.size(); i++) {
      if (fields.get(i).fieldId() == field.fieldId()) {
        return slotOffset + Objects.requireNonNullElse(file.partition().get(i, Integer.class), 0);
      }
    }
    throw new FirnException.NeedsDecision(
        "The table in %s has files from before it was partitioned by %s, so several writers cannot share it. Its rows are as they were. Rewrite them first: firn maintain --all-files"
            .formatted(table.location(), field.name()));
  }
}

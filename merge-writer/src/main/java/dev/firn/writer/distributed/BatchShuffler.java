package dev.firn.writer.distributed;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.arrow.RowGatherer;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.writer.internal.files.RowPartitioner;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.spec.TableSpec;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.util.Arrays;
import java.util.List;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Splits a table's batches by {@link TableBuckets}, as bytes that another process can read. The
 * reader's schema may have more columns by then, so they are matched by name, as they do in events.
 */
public final class BatchShuffler {
  private final WriteLayout layout;
  private final TableBuckets buckets;
  private final BufferAllocator allocator;
  private final String schema;
  private final boolean hasMetadataColumns;

  /** The table must already have the spec's columns and partitioning. */
  public BatchShuffler(Table table, TableSpec spec, BufferAllocator allocator) {
    TableMetadata metadata = ((HasTableOperations) table).operations().current();
    this.layout = new WriteLayout(metadata, spec);
    this.buckets = new TableBuckets(metadata, spec.key());
    this.allocator = allocator;
    this.schema = SchemaParser.toJson(new Schema(layout.fields()));
    this.hasMetadataColumns = !FirnColumns.metadataFieldIds(spec.schema()).isEmpty();
  }

  public int[] slots() {
    return buckets.slots();
  }

  public ChangeBatch newBatch() {
    return new ChangeBatch(layout.fields(), allocator);
  }

  /**
   * Passes each bucket's rows of a batch with its slot. The batch stays the caller's. A change of
   * key between two buckets becomes a delete and an update.
   */
  public void split(ChangeBatch batch, ObjIntConsumer<byte[]> receiver) {
    batch.seal();
    int[] slots = buckets.slotsOf(batch, layout);
    @Nullable ChangeOrigin[] origins = new ChangeOrigin[batch.size()];
    if (hasMetadataColumns) {
      batch.forEachRow((origin, row) -> origins[row] = origin);
    }
    int[] order = RowPartitioner.grouped(slots);
    try (ChangeBatch part = newBatch()) {
      int from = 0;
      while (from < order.length) {
        int to = from + 1;
        while (to < order.length && slots[order[to]] == slots[order[from]]) {
          to++;
        }
        int[] rows = Arrays.copyOfRange(order, from, to);
        origins[rows[rows.length - 1]] =
            hasMetadataColumns ? origins[rows[rows.length - 1]] : batch.lastOrigin().orElse(null);
        part.clear();
        select(batch, rows, slots, part);
        receiver.accept(encode(part, rows, origins), slots[rows[0]]);
        from = to;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Reads what {@link #split} has made into an empty batch of a layout. */
  static void read(
      InputStream bytes, WriteLayout layout, ChangeBatch target, BufferAllocator allocator)
      throws IOException {
    DataInputStream in = new DataInputStream(bytes);
    // Iceberg caches parsed schemas, so this is cheap for every batch.
    List<NestedField> fields =
        SchemaParser.fromJson(new String(in.readNBytes(in.readInt()), UTF_8)).columns();
    List<String> names = fields.stream().map(NestedField::name).toList();
    int[] columns =
        layout.fields().stream().mapToInt(field -> names.indexOf(field.name())).toArray();
    try (ChangeBatch sent = new ChangeBatch(fields, allocator)) {
      sent.readFrom(Channels.newChannel(in), allocator);
      int[] values = Arrays.copyOf(columns, layout.rescuedColumn());
      for (int row = 0; row < sent.size(); row++) {
        if (in.readBoolean()) {
          target.setOrigin(ChangeOrigin.readFrom(in));
        }
        target.endRowLike(sent, row, values, sent.operation(row));
      }
      for (int column = 0; column < columns.length; column++) {
        int source = columns[column];
        // The sender did not know the column, so its rows are from before it.
        Object initial = source < 0 ? layout.fields().get(column).initialDefault() : null;
        for (int row = 0; initial != null && row < sent.size(); row++) {
          VectorValues.set(target.vector(column), row, initial);
        }
        if (source < 0 || layout.isMetadataColumn(column)) {
          continue;
        }
        target.rescuedColumns().set(column, sent.rescuedColumns().get(source));
        Type type = layout.fields().get(column).type();
        if (column == layout.rescuedColumn() || type.equals(fields.get(source).type())) {
          sent.vector(source).makeTransferPair(target.vector(column)).transfer();
          continue;
        }
        for (int row = 0; row < sent.size(); row++) {
          VectorValues.set(
              target.vector(column),
              row,
              promote(VectorValues.get(sent.vector(source), row), type));
        }
      }
    }
  }

  private void select(ChangeBatch batch, int[] rows, int[] slots, ChangeBatch part) {
    int[] columns = IntStream.range(0, layout.rescuedColumn()).toArray();
    int version = layout.tableSpec().versioning() == null ? -1 : layout.versionColumn();
    RowGatherer values = new RowGatherer();
    RowGatherer versions = new RowGatherer();
    for (int row : rows) {
      boolean split = batch.operation(row) == Operation.BEFORE && slots[row + 1] != slots[row];
      values.add(0, row);
      if (version >= 0) {
        versions.add(0, split && batch.vector(version).isNull(row) ? row + 1 : row);
      }
      part.endRowLike(batch, row, columns, split ? Operation.DELETE : batch.operation(row));
    }
    for (int column = 0; column < layout.fields().size(); column++) {
      (column == version ? versions : values)
          .copy(new FieldVector[] {batch.vector(column)}, part.vector(column), 0);
    }
    part.rescuedColumns().or(batch.rescuedColumns());
    part.seal();
  }

  @SuppressWarnings("ReferenceEquality") // only spares repeats
  private byte[] encode(ChangeBatch part, int[] rows, @Nullable ChangeOrigin[] origins)
      throws IOException {
    byte[] header = schema.getBytes(UTF_8);
    ByteArrayOutputStream bytes =
        new ByteArrayOutputStream(
            2 * header.length
                + 4 * rows.length
                + part.vectors().stream().mapToInt(FieldVector::getBufferSize).sum());
    DataOutputStream out = new DataOutputStream(new BufferedOutputStream(bytes));
    out.writeInt(header.length);
    out.write(header);
    part.writeTo(Channels.newChannel(out));
    ChangeOrigin last = null;
    for (int row : rows) {
      ChangeOrigin origin = origins[row];
      out.writeBoolean(origin != null && origin != last);
      if (origin != null && origin != last) {
        origin.writeTo(out);
      }
      last = origin;
    }
    out.flush();
    return bytes.toByteArray();
  }

  /** Whole numbers and decimals are set as they are. */
  private static @Nullable Object promote(@Nullable Object value, Type type) {
    if (value instanceof List<?> elements) {
      return elements.stream()
          .map(element -> promote(element, type.asListType().elementType()))
          .toList();
    }
    return value instanceof Float real && type.typeId() == Type.TypeID.DOUBLE
        ? (Object) real.doubleValue()
        : value;
  }
}

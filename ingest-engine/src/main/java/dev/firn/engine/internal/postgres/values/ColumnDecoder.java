package dev.firn.engine.internal.postgres.values;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.internal.source.Mask;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.Vectors;
import dev.firn.writer.internal.ChangeBatch;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Reads a column's values into a batch, masking them or rescuing them as needed. Not thread-safe.
 */
public final class ColumnDecoder {
  private final ValueDecoder decoder;

  /** The type whose binary form is read, or null for text. */
  private final PgType.@Nullable Kind binary;

  private final int column;

  private ColumnDecoder(ValueDecoder decoder, PgType.@Nullable Kind binary, int column) {
    this.column = column;
    this.decoder = decoder;
    this.binary = binary;
  }

  /** For the text that PostgreSQL prints in a session that Firn has set up. */
  public static ColumnDecoder ofText(PgType type, Projection.Output output) {
    return new ColumnDecoder(
        output.mask() != null ? masking(output.mask()) : textDecoder(type, output),
        null,
        output.batchColumn());
  }

  /** For the binary form where Firn reads that, and else for text; see {@link #isBinary}. */
  public static ColumnDecoder fastest(PgType type, Projection.Output output) {
    ValueDecoder decoder = output.masked() ? null : BinaryValues.decoder(type, output.type());
    return decoder == null
        ? ofText(type, output)
        : new ColumnDecoder(decoder, type.kind(), output.batchColumn());
  }

  public static SourceTable.InitialValue decodeOne(
      PgType type, Projection.Output output, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    try (BufferAllocator allocator = new RootAllocator();
        FieldVector vector =
            Vectors.create(List.of(NestedField.optional(1, "value", output.type())), allocator)
                .get(0)) {
      boolean exact = ofText(type, output).decoder.decode(bytes, 0, bytes.length, vector, 0);
      vector.setValueCount(1);
      return new SourceTable.InitialValue(Cells.value(vector, 0), exact);
    }
  }

  private static ValueDecoder textDecoder(PgType type, Projection.Output output) {
    if (!output.numberText()) {
      return TextValues.decoder(type, output.type());
    }
    return type.isArray() ? new ArrayText(type.delimiter(), Numbers::trimmed) : Numbers::trimmed;
  }

  public boolean isBinary() {
    return binary != null;
  }

  /** Sets the column in the batch's current row. */
  public void decode(byte[] bytes, int from, int to, ChangeBatch batch) {
    FieldVector vector = batch.vector(column);
    if (decoder.decode(bytes, from, to, vector, batch.size())) {
      return;
    }
    String text =
        binary == null
            ? new String(bytes, from, to - from, UTF_8)
            : BinaryValues.text(binary, bytes, from);
    if ((vector instanceof ListVector list ? list.getDataVector() : vector)
        instanceof DecimalVector) {
      batch.rescue(new ChangeBatch.RescuedNumber(column, text, false));
    } else {
      batch.rescue(column, text);
    }
  }

  private static ValueDecoder masking(Mask mask) {
    Mask.Hasher hasher = mask.newHasher();
    return (bytes, from, to, vector, row) -> {
      ((VarCharVector) vector).setSafe(row, hasher.hash(bytes, from, to).getBytes(US_ASCII));
      return true;
    };
  }
}

package dev.firn.columnar.parquet;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.arrow.VectorValues;
import java.nio.ByteBuffer;
import java.util.PrimitiveIterator;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.FloatingPointVector;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.impl.ColumnReaderImpl;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.io.api.PrimitiveConverter;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;

/** Walks the values of one Parquet column chunk, over only the pages that hold wanted rows. */
final class LeafCursor {
  private static final PrimitiveConverter NO_CONVERTER = new PrimitiveConverter() {};

  private final ColumnReader values;
  private final PrimitiveTypeName physical;
  private final int presentLevel;
  private final PrimitiveIterator.OfLong rows;
  private long valuesLeft;
  private long row;

  LeafCursor(ColumnDescriptor leaf, ChunkPages chunk) {
    this.valuesLeft = chunk.getTotalValueCount();
    this.values = new ColumnReaderImpl(leaf, chunk, NO_CONVERTER, null);
    this.physical = leaf.getPrimitiveType().getPrimitiveTypeName();
    this.presentLevel = leaf.getMaxDefinitionLevel();
    this.rows = chunk.rows().iterator();
    this.row = rows.nextLong();
  }

  /** Moves to the first value of a row at or after the current one. */
  void seek(int target) {
    while (row < target) {
      if (values.getCurrentDefinitionLevel() == presentLevel) {
        values.skip();
      }
      advance();
    }
  }

  int definitionLevel() {
    return values.getCurrentDefinitionLevel();
  }

  /** Reads the current row's elements, and returns how many there were. */
  int readElements(FieldVector target, int start) {
    long current = row;
    int count = 0;
    while (row == current) {
      readValue(target, start + count++);
    }
    return count;
  }

  void readValue(FieldVector target, int index) {
    if (values.getCurrentDefinitionLevel() == presentLevel) {
      switch (physical) {
        case INT32 -> VectorValues.setLong(target, index, values.getInteger());
        case INT64 -> VectorValues.setLong(target, index, values.getLong());
        case BOOLEAN -> ((BitVector) target).setSafe(index, values.getBoolean() ? 1 : 0);
        case FLOAT ->
            ((FloatingPointVector) target).setSafeWithPossibleTruncate(index, values.getFloat());
        case DOUBLE -> ((Float8Vector) target).setSafe(index, values.getDouble());
        case BINARY, FIXED_LEN_BYTE_ARRAY -> setBytes(target, index, values.getBinary());
        case INT96 ->
            throw new FirnException.NeedsDecision(
                "Another engine added a file with INT96 timestamps, which Firn cannot read. Rewrite"
                    + " it with that engine.");
      }
    }
    advance();
  }

  private void advance() {
    if (--valuesLeft == 0) {
      row = Long.MAX_VALUE;
      return;
    }
    values.consume();
    if (values.getCurrentRepetitionLevel() == 0) {
      row = rows.nextLong();
    }
  }

  private static void setBytes(FieldVector target, int index, Binary value) {
    if (target instanceof BaseVariableWidthVector bytes) {
      ByteBuffer buffer = value.toByteBuffer();
      bytes.setSafe(index, buffer, buffer.position(), buffer.remaining());
    } else if (target instanceof DecimalVector decimals) {
      decimals.setBigEndianSafe(index, value.getBytes());
    } else {
      ((FixedSizeBinaryVector) target).setSafe(index, value.getBytesUnsafe());
    }
  }
}

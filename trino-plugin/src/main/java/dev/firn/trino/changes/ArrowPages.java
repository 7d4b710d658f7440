package dev.firn.trino.changes;

import static io.trino.spi.type.TimeZoneKey.UTC_KEY;
import static io.trino.spi.type.Timestamps.MICROSECONDS_PER_MILLISECOND;
import static io.trino.spi.type.Timestamps.PICOSECONDS_PER_MICROSECOND;

import dev.firn.columnar.arrow.Vectors;
import io.trino.spi.Page;
import io.trino.spi.block.ArrayBlockBuilder;
import io.trino.spi.block.Block;
import io.trino.spi.block.BlockBuilder;
import io.trino.spi.block.Int128ArrayBlockBuilder;
import io.trino.spi.block.MapBlockBuilder;
import io.trino.spi.block.VariableWidthBlockBuilder;
import io.trino.spi.type.ArrayType;
import io.trino.spi.type.DecimalType;
import io.trino.spi.type.LongTimestampWithTimeZone;
import io.trino.spi.type.MapType;
import io.trino.spi.type.Type;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.MapVector;

/** Copies Arrow batches into Trino's pages, with the values that its Iceberg connector gives. */
final class ArrowPages {
  /** Appends a row's value to a block. */
  private interface ValueWriter {
    void write(int row, BlockBuilder out);
  }

  private ArrowPages() {}

  static Page toPage(VectorSchemaRoot batch, List<ChangesColumn> columns) {
    int rows = batch.getRowCount();
    Block[] blocks = new Block[columns.size()];
    for (int channel = 0; channel < blocks.length; channel++) {
      ChangesColumn column = columns.get(channel);
      BlockBuilder block = column.type().createBlockBuilder(null, rows);
      write(writer(batch.getVector(column.name()), column.type()), 0, rows, block);
      blocks[channel] = block.build();
    }
    return new Page(rows, blocks);
  }

  private static void write(ValueWriter values, int from, int to, BlockBuilder out) {
    for (int row = from; row < to; row++) {
      values.write(row, out);
    }
  }

  private static ValueWriter writer(FieldVector vector, Type type) {
    ValueWriter present = presentValueWriter(vector, type);
    return (row, out) -> {
      if (vector.isNull(row)) {
        out.appendNull();
      } else {
        present.write(row, out);
      }
    };
  }

  private static ValueWriter presentValueWriter(FieldVector vector, Type type) {
    return switch (vector.getMinorType()) {
      case BIT -> (row, out) -> type.writeBoolean(out, ((BitVector) vector).get(row) != 0);
      // Trino has a real as its bits.
      case INT, DATEDAY, FLOAT4 ->
          (row, out) -> type.writeLong(out, vector.getDataBuffer().getInt(4L * row));
      case BIGINT, TIMESTAMPMICRO -> (row, out) -> type.writeLong(out, longAt(vector, row));
      case FLOAT8 -> (row, out) -> type.writeDouble(out, ((Float8Vector) vector).get(row));
      case TIMEMICRO ->
          (row, out) -> type.writeLong(out, longAt(vector, row) * PICOSECONDS_PER_MICROSECOND);
      case TIMESTAMPMICROTZ -> (row, out) -> type.writeObject(out, inUtc(longAt(vector, row)));
      case DECIMAL -> decimalWriter(vector.getDataBuffer(), (DecimalType) type);
      case FIXEDSIZEBINARY -> uuidWriter(vector.getDataBuffer());
      case VARCHAR, VARBINARY -> bytesWriter((BaseVariableWidthVector) vector);
      case MAP -> mapWriter((MapVector) vector, (MapType) type);
      case LIST -> listWriter((ListVector) vector, ((ArrayType) type).getElementType());
      default -> throw new IllegalArgumentException("Unknown vector for " + type);
    };
  }

  private static long longAt(FieldVector vector, int row) {
    return vector.getDataBuffer().getLong(8L * row);
  }

  private static LongTimestampWithTimeZone inUtc(long micros) {
    return LongTimestampWithTimeZone.fromEpochMillisAndFraction(
        Math.floorDiv(micros, MICROSECONDS_PER_MILLISECOND),
        Math.floorMod(micros, MICROSECONDS_PER_MILLISECOND) * PICOSECONDS_PER_MICROSECOND,
        UTC_KEY);
  }

  /** Arrow has the low half first, and Trino the high one. */
  private static ValueWriter decimalWriter(ArrowBuf data, DecimalType type) {
    if (type.isShort()) {
      return (row, out) -> type.writeLong(out, half(data, row, 0));
    }
    return (row, out) ->
        ((Int128ArrayBlockBuilder) out).writeInt128(half(data, row, 1), half(data, row, 0));
  }

  /** Both keep a UUID's bytes in the order in which it is written. */
  private static ValueWriter uuidWriter(ArrowBuf data) {
    return (row, out) ->
        ((Int128ArrayBlockBuilder) out).writeInt128(half(data, row, 0), half(data, row, 1));
  }

  private static long half(ArrowBuf data, int row, int half) {
    return data.getLong((2L * row + half) * Long.BYTES);
  }

  private static ValueWriter bytesWriter(BaseVariableWidthVector vector) {
    int rows = vector.getValueCount();
    byte[] all = new byte[rows == 0 ? 0 : vector.getStartOffset(rows)];
    vector.getDataBuffer().getBytes(0, all);
    return (row, out) ->
        ((VariableWidthBlockBuilder) out)
            .writeEntry(all, vector.getStartOffset(row), vector.getValueLength(row));
  }

  private static ValueWriter listWriter(ListVector list, Type elementType) {
    ValueWriter elements = writer(list.getDataVector(), elementType);
    return (row, out) ->
        ((ArrayBlockBuilder) out)
            .buildEntry(
                block ->
                    write(
                        elements,
                        list.getElementStartIndex(row),
                        list.getElementEndIndex(row),
                        block));
  }

  private static ValueWriter mapWriter(MapVector map, MapType type) {
    List<FieldVector> leaves = Vectors.leaves(map);
    ValueWriter keys = writer(leaves.get(0), type.getKeyType());
    ValueWriter values = writer(leaves.get(1), type.getValueType());
    return (row, out) ->
        ((MapBlockBuilder) out)
            .buildEntry(
                (keyBlock, valueBlock) -> {
                  int from = map.getElementStartIndex(row);
                  int to = map.getElementEndIndex(row);
                  write(keys, from, to, keyBlock);
                  write(values, from, to, valueBlock);
                });
  }
}

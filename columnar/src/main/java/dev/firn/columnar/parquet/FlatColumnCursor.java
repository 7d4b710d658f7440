package dev.firn.columnar.parquet;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.arrow.Vectors;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Set;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVectorHelper;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.EncodingStats;
import org.apache.parquet.column.page.DataPageV1;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.schema.LogicalTypeAnnotation.DecimalLogicalTypeAnnotation;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.apache.parquet.schema.Type;

/**
 * Reads a column of primitives a page at a time, if it has plain or dictionary encoding, as Firn's
 * and most other files do. Other columns go to {@link LeafCursor}, which uses Parquet's own reader
 * and makes several calls per value.
 */
final class FlatColumnCursor implements ColumnCursor {
  private static final int NULL = -1;

  @SuppressWarnings("deprecation") // still what Parquet's own writer names in version 1
  private static final Set<Encoding> ENCODINGS =
      EnumSet.of(
          Encoding.PLAIN,
          Encoding.PLAIN_DICTIONARY,
          Encoding.RLE_DICTIONARY,
          Encoding.RLE,
          Encoding.BIT_PACKED);

  private final PageReader pages;
  private final PrimitiveTypeName physical;
  private final boolean optional;

  /** The bytes of a value; 0 where each has its own length. */
  private final int width;

  private byte[] dictionary = {};
  private int[] dictionaryOffsets = {};

  /**
   * For each row of the page, where its value starts in {@link #values}; of a boolean, the value
   * itself.
   */
  private int[] starts = {};

  private int[] levels = {};
  private byte[] values = {};
  private int firstRow;
  private int endRow;

  FlatColumnCursor(ColumnDescriptor leaf, PageReader pages) {
    this.pages = pages;
    this.physical = leaf.getPrimitiveType().getPrimitiveTypeName();
    this.optional = leaf.getMaxDefinitionLevel() > 0;
    this.width =
        switch (physical) {
          case INT32, FLOAT -> Integer.BYTES;
          case INT64, DOUBLE -> Long.BYTES;
          case FIXED_LEN_BYTE_ARRAY -> leaf.getPrimitiveType().getTypeLength();
          default -> 0;
        };
    DictionaryPage page = pages.readDictionaryPage();
    if (page != null) {
      dictionary = PageCodecFactory.array(page.getBytes());
      dictionaryOffsets = new int[page.getDictionarySize()];
      locate(dictionary, 0, dictionaryOffsets, dictionaryOffsets.length);
    }
  }

  static boolean canRead(ColumnChunkMetaData chunk) {
    PrimitiveType type = chunk.getPrimitiveType();
    EncodingStats pages = chunk.getEncodingStats();
    return pages != null
        && !pages.usesV2Pages()
        && ENCODINGS.containsAll(chunk.getEncodings())
        && !pages.getDataEncodings().contains(Encoding.RLE)
        && (type.isRepetition(Type.Repetition.REQUIRED)
            || chunk.getEncodings().contains(Encoding.RLE))
        && type.getPrimitiveTypeName() != PrimitiveTypeName.INT96
        && !(type.getPrimitiveTypeName() == PrimitiveTypeName.BINARY
            && type.getLogicalTypeAnnotation() instanceof DecimalLogicalTypeAnnotation);
  }

  @Override
  public void read(int[] positions, int count, FieldVector vector) {
    Vectors.reserve(vector, count);
    int from = 0;
    while (from < count) {
      while (positions[from] >= endRow) {
        nextPage();
      }
      int to = from + 1;
      while (to < count && positions[to] < endRow) {
        to++;
      }
      if (vector instanceof BaseVariableWidthVector bytes) {
        copyBytes(positions, from, to, bytes);
      } else {
        copyFixed(positions, from, to, (BaseFixedWidthVector) vector);
      }
      from = to;
    }
  }

  private void copyBytes(int[] positions, int from, int to, BaseVariableWidthVector vector) {
    ArrowBuf valid = vector.getValidityBuffer();
    ArrowBuf ends = vector.getOffsetBuffer();
    long end = ends.getInt(4L * from);
    for (int row = from; row < to; row++) {
      int start = starts[positions[row] - firstRow];
      if (start != NULL) {
        int length = GrowableBytes.intLe(values, start);
        Vectors.reserveBytes(vector, end + length)
            .setBytes(end, values, start + Integer.BYTES, length);
        BitVectorHelper.setBit(valid, row);
        end += length;
      }
      ends.setInt(4L * row + 4, Math.toIntExact(end));
    }
    vector.setLastSet(to - 1);
  }

  private void copyFixed(int[] positions, int from, int to, BaseFixedWidthVector vector) {
    ArrowBuf valid = vector.getValidityBuffer();
    ArrowBuf data = vector.getDataBuffer();
    long target = vector.getTypeWidth();
    boolean same = target == width && !(vector instanceof DecimalVector);
    for (int row = from; row < to; row++) {
      int start = starts[positions[row] - firstRow];
      if (start == NULL) {
        continue;
      }
      BitVectorHelper.setBit(valid, row);
      if (!same) {
        widen(start, vector, row);
      } else if (width == 0) {
        BitVectorHelper.setValidityBit(data, row, start);
      } else if (width == Integer.BYTES) {
        data.setInt(row * target, GrowableBytes.intLe(values, start));
      } else {
        data.setLong(row * target, GrowableBytes.longLe(values, start));
        if (width > Long.BYTES) {
          data.setLong(row * target + Long.BYTES, GrowableBytes.longLe(values, start + Long.BYTES));
        }
      }
    }
  }

  private void widen(int start, FieldVector vector, int row) {
    switch (physical) {
      case INT32 -> VectorValues.setLong(vector, row, GrowableBytes.intLe(values, start));
      case INT64 -> VectorValues.setLong(vector, row, GrowableBytes.longLe(values, start));
      case FLOAT ->
          ((Float8Vector) vector)
              .set(row, Float.intBitsToFloat(GrowableBytes.intLe(values, start)));
      default ->
          ((DecimalVector) vector)
              .setBigEndian(row, Arrays.copyOfRange(values, start, start + width));
    }
  }

  private void nextPage() {
    DataPageV1 page = (DataPageV1) requireNonNull(pages.readPage(), "A column has too few pages");
    int rows = page.getValueCount();
    firstRow = Math.toIntExact(page.getFirstRowIndex().orElse((long) endRow));
    endRow = firstRow + rows;
    if (starts.length < rows) {
      starts = new int[rows];
      levels = new int[optional ? rows : 0];
    }
    values = PageCodecFactory.array(page.getBytes());
    int at = 0;
    int present = rows;
    if (optional) {
      RleBitPackingDecoder.decode(values, Integer.BYTES, 1, levels, rows);
      at = Integer.BYTES + GrowableBytes.intLe(values, 0);
      present = 0;
      for (int row = 0; row < rows; row++) {
        present += levels[row];
      }
    }
    if (present > 0 && page.getValueEncoding().usesDictionary()) {
      RleBitPackingDecoder.decode(values, at + 1, values[at], starts, present);
      for (int i = 0; i < present; i++) {
        starts[i] = dictionaryOffsets[starts[i]];
      }
      values = dictionary;
    } else {
      locate(values, at, starts, present);
    }
    // Spreads the values over the rows, from the end so that none is overwritten.
    for (int row = rows - 1; row >= present; row--) {
      starts[row] = levels[row] == 0 ? NULL : starts[--present];
    }
  }

  /** Finds where each plain-encoded value starts, from an offset on. */
  private void locate(byte[] bytes, int offset, int[] found, int count) {
    if (physical == PrimitiveTypeName.BOOLEAN) {
      RleBitPackingDecoder.unpack(bytes, offset, 1, found, 0, count);
      return;
    }
    int at = offset;
    for (int i = 0; i < count; i++) {
      found[i] = at;
      at += width > 0 ? width : Integer.BYTES + GrowableBytes.intLe(bytes, at);
    }
  }
}

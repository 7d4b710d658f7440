package dev.firn.feed.internal;

import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.stream.IntStream;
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
import org.apache.parquet.column.page.PageReadStore;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnPath;
import org.apache.parquet.internal.column.columnindex.OffsetIndex;
import org.apache.parquet.internal.filter2.columnindex.RowRanges;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.io.api.PrimitiveConverter;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.roaringbitmap.RoaringBitmap;

/** Walks the values of one Parquet column chunk, over only the pages that hold wanted rows. */
final class LeafCursor {
  private static final PrimitiveConverter NO_CONVERTER = new PrimitiveConverter() {};

  private final ColumnReader values;
  private final PrimitiveTypeName physical;
  private final int presentLevel;
  private final PrimitiveIterator.OfLong rows;
  private long valuesLeft;
  private long row;

  private LeafCursor(ColumnDescriptor leaf, PageReader pages, PrimitiveIterator.OfLong rows) {
    this.valuesLeft = pages.getTotalValueCount();
    this.values = new ColumnReaderImpl(leaf, pages, NO_CONVERTER, null);
    this.physical = leaf.getPrimitiveType().getPrimitiveTypeName();
    this.presentLevel = leaf.getMaxDefinitionLevel();
    this.rows = rows;
    this.row = rows.nextLong();
  }

  static LeafCursor open(
      ParquetFileReader file, int group, ColumnDescriptor leaf, RoaringBitmap wanted)
      throws IOException {
    BlockMetaData block = file.getRowGroups().get(group);
    long rowCount = block.getRowCount();
    ColumnPath path = ColumnPath.get(leaf.getPath());
    boolean indexed =
        block.getColumns().stream().allMatch(c -> c.getOffsetIndexReference() != null);
    RowRanges ranges = RowRanges.createSingle(rowCount);
    if (indexed && wanted.getLongCardinality() < rowCount) {
      // The file keeps the first index store that it makes, so that one must have every column.
      file.setRequestedSchema(file.getFileMetaData().getSchema());
      OffsetIndex pages = file.getColumnIndexStore(group).getOffsetIndex(path);
      IntStream holding =
          IntStream.range(0, pages.getPageCount())
              .filter(
                  page ->
                      wanted.intersects(
                          pages.getFirstRowIndex(page), pages.getLastRowIndex(page, rowCount) + 1));
      ranges = RowRanges.create(rowCount, holding.iterator(), pages);
    }
    file.setRequestedSchema(List.of(leaf));
    PageReadStore store =
        ranges.rowCount() == rowCount
            ? file.readRowGroup(group)
            : file.readFilteredRowGroup(group, ranges);
    return new LeafCursor(leaf, store.getPageReader(leaf), ranges.iterator());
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
        case INT32 -> Cells.setWhole(target, index, values.getInteger());
        case INT64 -> Cells.setWhole(target, index, values.getLong());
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

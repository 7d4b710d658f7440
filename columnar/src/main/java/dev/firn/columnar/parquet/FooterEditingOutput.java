package dev.firn.columnar.parquet;

import static dev.firn.columnar.parquet.ParquetFile.TRAILER_BYTES;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.BitSet;
import org.apache.parquet.bytes.BytesUtils;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.RowGroup;
import org.apache.parquet.format.Statistics;
import org.apache.parquet.format.Util;
import org.apache.parquet.hadoop.ParquetFileWriter;
import org.apache.parquet.io.OutputFile;
import org.apache.parquet.io.PositionOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Passes a Parquet file on to storage, and can take some columns' bounds out of its footer.
 * Parquet's library offers no way to keep a column's page index without its row groups' bounds.
 */
final class FooterEditingOutput extends PositionOutputStream implements OutputFile {
  private final org.apache.iceberg.io.PositionOutputStream storage;
  private BitSet unbounded = new BitSet();

  /** The page indexes and the footer, while they are held back. */
  private @Nullable ByteArrayOutputStream tail;

  FooterEditingOutput(org.apache.iceberg.io.PositionOutputStream storage) {
    this.storage = storage;
  }

  /** Call it after the last row group, with the numbers of the leaf columns. */
  void omitBounds(BitSet columns) {
    if (!columns.isEmpty()) {
      unbounded = columns;
      tail = new ByteArrayOutputStream();
    }
  }

  @Override
  public long getPos() throws IOException {
    return storage.getPos() + (tail == null ? 0 : tail.size());
  }

  @Override
  public void write(int value) throws IOException {
    (tail == null ? storage : tail).write(value);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    (tail == null ? storage : tail).write(bytes, offset, length);
  }

  @Override
  public void close() throws IOException {
    ByteArrayOutputStream held = tail;
    tail = null;
    try (storage) {
      if (held != null) {
        writeTail(held.toByteArray());
      }
    }
  }

  @Override
  public PositionOutputStream create(long blockSizeHint) {
    return this;
  }

  @Override
  public PositionOutputStream createOrOverwrite(long blockSizeHint) {
    return this;
  }

  @Override
  public boolean supportsBlockSize() {
    return false;
  }

  @Override
  public long defaultBlockSize() {
    return 0;
  }

  private void writeTail(byte[] bytes) throws IOException {
    int length = BytesUtils.readIntLittleEndian(bytes, bytes.length - TRAILER_BYTES);
    int start = bytes.length - TRAILER_BYTES - length;
    FileMetaData footer = Util.readFileMetaData(new ByteArrayInputStream(bytes, start, length));
    for (RowGroup group : footer.getRow_groups()) {
      for (int column : unbounded.stream().toArray()) {
        Statistics statistics = group.getColumns().get(column).getMeta_data().getStatistics();
        if (statistics != null) {
          statistics.unsetMin();
          statistics.unsetMax();
          statistics.unsetMin_value();
          statistics.unsetMax_value();
        }
      }
    }
    ByteArrayOutputStream edited = new ByteArrayOutputStream();
    Util.writeFileMetaData(footer, edited);
    BytesUtils.writeIntLittleEndian(edited, edited.size());
    edited.write(ParquetFileWriter.MAGIC);
    storage.write(bytes, 0, start);
    edited.writeTo(storage);
  }
}

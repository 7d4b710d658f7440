package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.GrowableBytes;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.util.Map;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.util.PropertyUtil;
import org.apache.parquet.compression.CompressionCodecFactory;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;

/** Buffers and a compressor that the files of one thread share, so that an open file is cheap. */
public final class PageBuffers implements AutoCloseable {
  /** Level 1 is about twice as fast as Parquet's 3, for files a few percent larger. */
  private static final int DEFAULT_ZSTD_LEVEL = 1;

  /** Pages are small, since a lookup and the change feed read a whole one for the sake of a row. */
  private static final int DEFAULT_PAGE_ROWS = 768;

  final int pageRows;
  final GrowableBytes page = new GrowableBytes();

  final IntArrayList codes = new IntArrayList();
  final CompressionCodecFactory.BytesInputCompressor compressor;
  private final PageCodecFactory codecs;

  public PageBuffers(Map<String, String> tableProperties) {
    pageRows =
        PropertyUtil.propertyAsInt(
            tableProperties, TableProperties.PARQUET_PAGE_ROW_LIMIT, DEFAULT_PAGE_ROWS);
    codecs =
        new PageCodecFactory(
            PropertyUtil.propertyAsInt(
                tableProperties, TableProperties.PARQUET_COMPRESSION_LEVEL, DEFAULT_ZSTD_LEVEL));
    compressor =
        codecs.getCompressor(
            CompressionCodecName.fromConf(
                tableProperties.getOrDefault(TableProperties.PARQUET_COMPRESSION, "zstd")));
  }

  void shrink() {
    page.shrink();
    codecs.release();
  }

  @Override
  public void close() {
    codecs.release();
  }
}

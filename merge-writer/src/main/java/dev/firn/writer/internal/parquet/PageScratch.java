package dev.firn.writer.internal.parquet;

import dev.firn.feed.internal.Codecs;
import dev.firn.feed.internal.Bytes;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.util.Map;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.util.PropertyUtil;
import org.apache.parquet.compression.CompressionCodecFactory;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;

/** Buffers and a compressor that the files of one thread share, so that an open file is cheap. */
public final class PageScratch implements AutoCloseable {
  /** Level 1 is about twice as fast as Parquet's 3, for files a few percent larger. */
  private static final int DEFAULT_ZSTD_LEVEL = 1;

  final Bytes page = new Bytes();

  final IntArrayList codes = new IntArrayList();
  final CompressionCodecFactory.BytesInputCompressor compressor;
  private final Codecs codecs;

  public PageScratch(Map<String, String> tableProperties) {
    codecs =
        new Codecs(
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

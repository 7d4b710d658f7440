package dev.firn.columnar.parquet;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import dev.firn.catalog.FirnException;
import io.airlift.compress.Compressor;
import io.airlift.compress.Decompressor;
import io.airlift.compress.lz4.Lz4Decompressor;
import io.airlift.compress.snappy.SnappyCompressor;
import io.airlift.compress.snappy.SnappyDecompressor;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.bytes.HeapByteBufferAllocator;
import org.apache.parquet.compression.CompressionCodecFactory.BytesInputCompressor;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.jspecify.annotations.Nullable;

/**
 * Compresses and decompresses Parquet pages by calling the compression libraries directly.
 * Parquet's own factory needs Hadoop's configuration and codec pool, which Firn does not ship. Not
 * thread-safe.
 */
final class PageCodecFactory {
  private final int zstdLevel;
  private @Nullable ZstdCompressCtx zstdCompressor;
  private @Nullable ZstdDecompressCtx zstdDecompressor;
  private byte[] output = new byte[0];

  PageCodecFactory(int zstdLevel) {
    this.zstdLevel = zstdLevel;
  }

  /** The result of a compression is valid until the next one. */
  BytesInputCompressor getCompressor(CompressionCodecName codec) {
    return new BytesInputCompressor() {
      @Override
      public BytesInput compress(BytesInput page) throws IOException {
        return PageCodecFactory.this.compress(codec, heap(page));
      }

      @Override
      public CompressionCodecName getCodecName() {
        return codec;
      }

      @Override
      public void release() {}
    };
  }

  void release() {
    if (zstdCompressor != null) {
      zstdCompressor.close();
      zstdCompressor = null;
    }
    if (zstdDecompressor != null) {
      zstdDecompressor.close();
      zstdDecompressor = null;
    }
    output = new byte[0];
  }

  private BytesInput compress(CompressionCodecName codec, ByteBuffer page) throws IOException {
    byte[] input = page.array();
    int offset = page.arrayOffset() + page.position();
    int length = page.remaining();
    switch (codec) {
      case UNCOMPRESSED -> {
        return BytesInput.from(input, offset, length);
      }
      case ZSTD -> {
        if (zstdCompressor == null) {
          zstdCompressor = new ZstdCompressCtx().setLevel(zstdLevel);
        }
        reserve((int) Zstd.compressBound(length));
        int size =
            zstdCompressor.compressByteArray(output, 0, output.length, input, offset, length);
        return BytesInput.from(output, 0, size);
      }
      case SNAPPY -> {
        Compressor snappy = new SnappyCompressor();
        reserve(snappy.maxCompressedLength(length));
        int size = snappy.compress(input, offset, length, output, 0, output.length);
        return BytesInput.from(output, 0, size);
      }
      case GZIP -> {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream gzip = new GZIPOutputStream(bytes)) {
          gzip.write(input, offset, length);
        }
        return BytesInput.from(bytes.toByteArray());
      }
      default ->
          throw new FirnException.BadSettings(
              "Firn cannot write Parquet with %s. Use zstd, snappy, gzip or uncompressed."
                  .formatted(codec));
    }
  }

  byte[] decompress(CompressionCodecName codec, ByteBuffer page, int size) throws IOException {
    byte[] input = page.array();
    int offset = page.arrayOffset() + page.position();
    int length = page.remaining();
    byte[] result = new byte[size];
    if (size == 0) {
      return result; // some writers store an empty page without the codec's framing
    }
    long actual =
        switch (codec) {
          case UNCOMPRESSED -> ByteBuffer.wrap(result).put(page).position();
          case ZSTD -> {
            zstdDecompressor =
                zstdDecompressor == null ? new ZstdDecompressCtx() : zstdDecompressor;
            yield zstdDecompressor.decompressByteArray(result, 0, size, input, offset, length);
          }
          case SNAPPY, LZ4_RAW -> {
            Decompressor decompressor =
                codec == CompressionCodecName.SNAPPY
                    ? new SnappyDecompressor()
                    : new Lz4Decompressor();
            yield decompressor.decompress(input, offset, length, result, 0, size);
          }
          case GZIP -> {
            try (InputStream gzip =
                new GZIPInputStream(new ByteArrayInputStream(input, offset, length))) {
              yield gzip.readNBytes(result, 0, size);
            }
          }
          default ->
              throw new FirnException.NeedsDecision(
                  "Another engine wrote Parquet with %s, which Firn cannot read. Rewrite those files with zstd, snappy or gzip."
                      .formatted(codec));
        };
    if (actual != size) {
      throw new IOException("A Parquet page holds " + actual + " bytes instead of " + size);
    }
    return result;
  }

  private void reserve(int bytes) {
    if (output.length < bytes) {
      output = new byte[bytes];
    }
  }

  /**
   * A page's bytes as an array in which they start at index 0. They are copied only if they must
   * be.
   */
  static byte[] array(BytesInput page) {
    ByteBuffer bytes = heap(page);
    return bytes.arrayOffset() + bytes.position() == 0
        ? bytes.array()
        : ByteBuffers.toByteArray(bytes);
  }

  private static ByteBuffer heap(BytesInput page) {
    return page.toByteBuffer(HeapByteBufferAllocator.getInstance(), unused -> {});
  }
}

package dev.firn.columnar.parquet;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.storage.ByteRange;
import dev.firn.catalog.storage.RangeReader;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.iceberg.io.InputFile;
import org.apache.parquet.bytes.ByteBufferInputStream;
import org.apache.parquet.format.Util;
import org.apache.parquet.format.converter.ParquetMetadataConverter;
import org.apache.parquet.hadoop.ParquetFileWriter;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.hadoop.metadata.ParquetMetadata;
import org.apache.parquet.internal.column.columnindex.ColumnIndex;
import org.apache.parquet.internal.column.columnindex.OffsetIndex;
import org.apache.parquet.internal.hadoop.metadata.IndexReference;
import org.apache.parquet.io.ParquetDecodingException;
import org.apache.parquet.schema.MessageType;
import org.jspecify.annotations.Nullable;

/**
 * The footer, page indexes and bytes of one Parquet file. Parquet's own file reader fetches one
 * part after another, and the indexes of every column. Here each step asks storage for all that it
 * needs at once, and for nothing else. Not thread-safe.
 */
final class ParquetFile implements AutoCloseable {
  /** The footer's length and Parquet's magic number. */
  static final int TRAILER_BYTES = 8;

  /** One of the parsers of Parquet's library. */
  interface Parser<T> {
    T parse(InputStream bytes) throws IOException;
  }

  private final String location;
  private final long length;
  private final RangeReader storage;
  private final ParquetMetadata footer;
  private final Map<ColumnChunkMetaData, OffsetIndex> offsetIndexes = new HashMap<>();

  /** Ranges that were fetched before their use, by offset. */
  private final NavigableMap<Long, ByteBuffer> prefetched = new TreeMap<>();

  private long bytesRead;

  ParquetFile(InputFile file, long length) {
    this.location = file.location();
    this.length = length;
    this.storage = RangeReader.open(file);
    try {
      this.footer = readFooter();
    } catch (RuntimeException e) {
      storage.close();
      throw e;
    }
  }

  static ColumnChunkMetaData chunk(BlockMetaData group, String... path) {
    return group.getColumns().stream()
        .filter(c -> Arrays.equals(c.getPath().toArray(), path))
        .findAny()
        .orElseThrow();
  }

  MessageType schema() {
    return footer.getFileMetaData().getSchema();
  }

  List<BlockMetaData> rowGroups() {
    return footer.getBlocks();
  }

  /**
   * Loads the offset indexes of those chunks that have one. If asked, it also returns their column
   * indexes.
   */
  Map<ColumnChunkMetaData, ColumnIndex> loadIndexes(
      List<ColumnChunkMetaData> chunks, boolean withColumnIndexes) {
    List<ColumnChunkMetaData> withOffsets =
        chunks.stream()
            .filter(c -> c.getOffsetIndexReference() != null && !offsetIndexes.containsKey(c))
            .toList();
    List<ColumnChunkMetaData> withBounds =
        chunks.stream()
            .filter(c -> withColumnIndexes && c.getColumnIndexReference() != null)
            .toList();
    Stream<IndexReference> references =
        Stream.concat(
            withOffsets.stream().map(ColumnChunkMetaData::getOffsetIndexReference),
            withBounds.stream().map(ColumnChunkMetaData::getColumnIndexReference));
    Iterator<ByteBuffer> bytes =
        read(references.map(index -> new ByteRange(index.getOffset(), index.getLength())).toList())
            .iterator();
    for (ColumnChunkMetaData chunk : withOffsets) {
      offsetIndexes.put(
          chunk,
          ParquetMetadataConverter.fromParquetOffsetIndex(
              parse(bytes.next(), Util::readOffsetIndex)));
    }
    Map<ColumnChunkMetaData, ColumnIndex> columnIndexes = new HashMap<>();
    for (ColumnChunkMetaData chunk : withBounds) {
      columnIndexes.put(
          chunk,
          ParquetMetadataConverter.fromParquetColumnIndex(
              chunk.getPrimitiveType(), parse(bytes.next(), Util::readColumnIndex)));
    }
    return columnIndexes;
  }

  /** Null if the chunk has none, or it is not loaded. */
  @Nullable OffsetIndex offsetIndex(ColumnChunkMetaData chunk) {
    return offsetIndexes.get(chunk);
  }

  /** Returns a buffer for each range. */
  List<ByteBuffer> read(List<ByteRange> ranges) {
    List<@Nullable ByteBuffer> held = new ArrayList<>();
    List<ByteRange> missing = new ArrayList<>();
    for (ByteRange range : ranges) {
      if (range.offset() < 0 || range.length() < 0 || range.end() > length) {
        throw damaged("it refers to bytes that it does not have", null);
      }
      ByteBuffer buffer = fromPrefetched(range);
      held.add(buffer);
      if (buffer == null) {
        missing.add(range);
        bytesRead += range.length();
      }
    }
    Iterator<ByteBuffer> fetched = storage.read(missing).iterator();
    return held.stream()
        .map(buffer -> Objects.requireNonNullElseGet(buffer, fetched::next))
        .toList();
  }

  /** Fetches ranges, and serves reads within them from memory until {@link #dropPrefetched}. */
  void prefetch(List<ByteRange> ranges) {
    Iterator<ByteBuffer> buffers = read(ranges).iterator();
    ranges.forEach(range -> prefetched.put(range.offset(), buffers.next()));
  }

  long bytesRead() {
    return bytesRead;
  }

  void dropPrefetched() {
    prefetched.clear();
  }

  /** Parses the start of a buffer, and moves its position past that. */
  <T> T parse(ByteBuffer bytes, Parser<T> parser) {
    ByteBufferInputStream stream = ByteBufferInputStream.wrap(bytes);
    try {
      T parsed = requireNonNull(parser.parse(stream));
      bytes.position(bytes.limit() - stream.available());
      return parsed;
    } catch (IOException e) {
      throw damaged("its metadata cannot be parsed", e);
    }
  }

  ParquetDecodingException damaged(String sign, @Nullable Exception cause) {
    return new ParquetDecodingException("%s is damaged: %s".formatted(location, sign), cause);
  }

  @Override
  public void close() {
    dropPrefetched();
    storage.close();
  }

  private @Nullable ByteBuffer fromPrefetched(ByteRange range) {
    Map.Entry<Long, ByteBuffer> held = prefetched.floorEntry(range.offset());
    return held == null || range.end() > held.getKey() + held.getValue().limit()
        ? null
        : held.getValue().slice((int) (range.offset() - held.getKey()), range.length());
  }

  private ParquetMetadata readFooter() {
    long end = length - TRAILER_BYTES;
    ByteBuffer trailer = read(List.of(new ByteRange(end, TRAILER_BYTES))).get(0);
    int footerBytes = trailer.order(ByteOrder.LITTLE_ENDIAN).getInt();
    if (!trailer.equals(ByteBuffer.wrap(ParquetFileWriter.MAGIC))) {
      throw damaged("it does not end as a Parquet file does", null);
    }
    return parse(
        read(List.of(new ByteRange(end - footerBytes, footerBytes))).get(0),
        bytes -> new ParquetMetadataConverter().fromParquetMetadata(Util.readFileMetaData(bytes)));
  }
}

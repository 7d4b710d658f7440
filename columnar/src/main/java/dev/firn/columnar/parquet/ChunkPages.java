package dev.firn.columnar.parquet;

import dev.firn.catalog.storage.ByteRange;
import it.unimi.dsi.fastutil.longs.LongList;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.zip.CRC32;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.page.DataPage;
import org.apache.parquet.column.page.DataPageV1;
import org.apache.parquet.column.page.DataPageV2;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.format.DataPageHeader;
import org.apache.parquet.format.DataPageHeaderV2;
import org.apache.parquet.format.DictionaryPageHeader;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.Util;
import org.apache.parquet.internal.filter2.columnindex.RowRanges;
import org.jspecify.annotations.Nullable;

/**
 * The fetched pages of a {@link PageSelection}. Each is checked and decompressed when it is read.
 */
final class ChunkPages implements PageReader {
  private record StoredPage(PageHeader header, ByteBuffer bytes) {
    boolean usesDictionary() {
      return encoding(
              header.isSetData_page_header_v2()
                  ? header.getData_page_header_v2().getEncoding()
                  : header.getData_page_header().getEncoding())
          .usesDictionary();
    }
  }

  private final ParquetFile file;
  private final PageSelection selection;
  private final PageCodecFactory codecs;
  private final Queue<StoredPage> pages = new ArrayDeque<>();
  private @Nullable StoredPage dictionary;
  private long valueCount;
  private int pagesRead;

  /**
   * @param buffers the bytes of the selection's ranges
   */
  ChunkPages(
      ParquetFile file,
      PageSelection selection,
      List<ByteBuffer> buffers,
      PageCodecFactory codecs) {
    this.file = file;
    this.selection = selection;
    this.codecs = codecs;
    long chunkValues = selection.chunk().getValueCount();
    for (ByteBuffer buffer : buffers) {
      while (buffer.hasRemaining() && valueCount < chunkValues) {
        takePage(buffer);
      }
    }
    LongList firstRows = selection.firstRows();
    if (firstRows == null ? valueCount != chunkValues : pages.size() != firstRows.size()) {
      throw file.damaged("a column does not have the pages that its metadata lists", null);
    }
    ByteRange deferred = selection.deferredDictionary();
    if (deferred != null && pages.stream().anyMatch(StoredPage::usesDictionary)) {
      takePage(file.read(List.of(deferred)).get(0));
    }
  }

  /** The rows of these pages. */
  RowRanges rows() {
    return selection.rows();
  }

  @Override
  public long getTotalValueCount() {
    return valueCount;
  }

  @Override
  public @Nullable DictionaryPage readDictionaryPage() {
    if (dictionary == null) {
      return null;
    }
    DictionaryPageHeader header = dictionary.header.getDictionary_page_header();
    return new DictionaryPage(
        decompress(checked(dictionary), dictionary.header.getUncompressed_page_size()),
        header.getNum_values(),
        encoding(header.getEncoding()));
  }

  /** A page of the first version knows its first row, unless the chunk is read whole. */
  @Override
  public @Nullable DataPage readPage() {
    StoredPage page = pages.poll();
    if (page == null) {
      return null;
    }
    LongList firstRows = selection.firstRows();
    long firstRow = firstRows == null ? -1 : firstRows.getLong(pagesRead++);
    if (page.header.isSetData_page_header_v2()) {
      return secondVersion(page);
    }
    DataPageHeader header = page.header.getData_page_header();
    int size = page.header.getUncompressed_page_size();
    return new DataPageV1(
        decompress(checked(page), size),
        header.getNum_values(),
        size,
        firstRow,
        -1,
        null,
        encoding(header.getRepetition_level_encoding()),
        encoding(header.getDefinition_level_encoding()),
        encoding(header.getEncoding()));
  }

  private void takePage(ByteBuffer buffer) {
    PageHeader header = file.parse(buffer, Util::readPageHeader);
    int size = header.getCompressed_page_size();
    if (size < 0 || size > buffer.remaining()) {
      throw file.damaged("a page ends early", null);
    }
    StoredPage page = new StoredPage(header, buffer.slice(buffer.position(), size));
    buffer.position(buffer.position() + size);
    if (header.isSetDictionary_page_header()) {
      dictionary = page;
    } else if (header.isSetData_page_header_v2()) {
      valueCount += header.getData_page_header_v2().getNum_values();
      pages.add(page);
    } else if (header.isSetData_page_header()) {
      valueCount += header.getData_page_header().getNum_values();
      pages.add(page);
    }
  }

  /** Such a page has its levels first, and never compresses them. */
  private DataPage secondVersion(StoredPage page) {
    DataPageHeaderV2 header = page.header.getData_page_header_v2();
    ByteBuffer bytes = checked(page);
    int repetition = header.getRepetition_levels_byte_length();
    int levels = repetition + header.getDefinition_levels_byte_length();
    ByteBuffer values = bytes.slice(levels, bytes.limit() - levels);
    return DataPageV2.uncompressed(
        header.getNum_rows(),
        header.getNum_nulls(),
        header.getNum_values(),
        BytesInput.from(bytes.slice(0, repetition)),
        BytesInput.from(bytes.slice(repetition, levels - repetition)),
        encoding(header.getEncoding()),
        header.isIs_compressed()
            ? decompress(values, page.header.getUncompressed_page_size() - levels)
            : BytesInput.from(values),
        null);
  }

  private ByteBuffer checked(StoredPage page) {
    if (page.header.isSetCrc()) {
      CRC32 crc = new CRC32();
      crc.update(page.bytes.duplicate());
      if ((int) crc.getValue() != page.header.getCrc()) {
        throw file.damaged("a page does not match its checksum", null);
      }
    }
    return page.bytes.duplicate();
  }

  private BytesInput decompress(ByteBuffer bytes, int size) {
    try {
      return BytesInput.from(codecs.decompress(selection.chunk().getCodec(), bytes, size));
    } catch (IOException e) {
      throw file.damaged("a page cannot be decompressed", e);
    }
  }

  private static Encoding encoding(org.apache.parquet.format.Encoding stored) {
    return Encoding.valueOf(stored.name());
  }
}

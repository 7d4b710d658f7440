package dev.firn.columnar.parquet;

import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.columnar.arrow.LargeValues;
import dev.firn.columnar.arrow.Vectors;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.iceberg.FieldMetrics;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.Schema;
import org.apache.iceberg.avro.AvroSchemaUtil;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.apache.iceberg.parquet.ParquetSchemaUtil;
import org.apache.iceberg.parquet.ParquetUtil;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.bytes.HeapByteBufferAllocator;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.hadoop.ColumnChunkPageWriteStore;
import org.apache.parquet.hadoop.ParquetFileWriter;
import org.apache.parquet.schema.LogicalTypeAnnotation.UUIDLogicalTypeAnnotation;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.PrimitiveType;

/**
 * One Parquet file, written a column at a time from Arrow vectors. Firn encodes the pages;
 * Parquet's library frames them and writes the page indexes and the footer. Not thread-safe.
 */
public final class ParquetRowWriter implements Closeable {
  /** How many rows to pass at once: enough to tell whether a column's values repeat. */
  public static final int BATCH_ROWS = 16_384;

  private static final int PAGE_BYTES = 256 << 10;
  private static final int INDEX_BOUND_BYTES = 64;
  private static final int FOOTER_BOUND_BYTES = 256;

  /** A finished file. */
  public record WrittenFile(
      String location, long bytes, Metrics metrics, List<Long> splitOffsets) {}

  private final String location;
  private final PageBuffers buffers;
  private final MessageType type;
  private final List<Leaf> leaves = new ArrayList<>();
  private final PositionOutputStream stream;
  private final FooterEditingOutput footer;
  private final ParquetFileWriter file;
  private ColumnChunkPageWriteStore pages;
  private int rows;
  private int groupRows;

  public ParquetRowWriter(OutputFile output, Schema schema, PageBuffers buffers)
      throws IOException {
    this.location = output.location();
    this.buffers = buffers;
    this.type = ParquetSchemaUtil.convert(withDistinctNames(schema), "table");
    for (int column = 0; column < type.getFieldCount(); column++) {
      List<ColumnDescriptor> parts = new MessageType("table", type.getType(column)).getColumns();
      for (int part = 0; part < parts.size(); part++) {
        leaves.add(new Leaf(column, part, parts.get(part), buffers));
      }
    }
    this.stream = output.create();
    this.footer = new FooterEditingOutput(stream);
    this.file =
        new ParquetFileWriter(
            footer,
            type,
            ParquetFileWriter.Mode.CREATE,
            Long.MAX_VALUE,
            0,
            INDEX_BOUND_BYTES,
            FOOTER_BOUND_BYTES,
            true);
    this.pages = newGroup();
    file.start();
  }

  /** Appends rows of sealed vectors, which start with one per column of the schema. */
  public void write(List<FieldVector> vectors, int from, int to) throws IOException {
    if (from == to) {
      return;
    }
    for (Leaf leaf : leaves) {
      FieldVector column = vectors.get(leaf.column);
      FieldVector values = Vectors.leaves(column).get(leaf.part);
      boolean hasNulls = values.getNullCount() > 0;
      leaf.encoder.preview(values, firstValue(column, from), endOfValues(column, to));
      int pageRows = leaf.encoder.pageRows(buffers.pageRows);
      int pageCount = (to - from + pageRows - 1) / pageRows;
      int start = from;
      while (start < to) {
        int count = Math.min((to - from + pageCount - 1) / pageCount, to - start);
        while (count > 1 && Vectors.bytes(column, start, start + count) > PAGE_BYTES) {
          count = (count + 1) / 2;
        }
        if (Vectors.bytes(column, start, start + count) <= LargeValues.THRESHOLD_BYTES) {
          writePage(leaf, column, start, start + count, hasNulls);
        } else {
          synchronized (LargeValues.LOCK) {
            writePage(leaf, column, start, start + count, hasNulls);
            buffers.shrink();
          }
        }
        start += count;
      }
    }
    rows += to - from;
    groupRows += to - from;
  }

  public int rows() {
    return rows;
  }

  /** The compressed pages that wait in memory for the end of their row group. */
  public long bufferedBytes() {
    long bytes = 0;
    for (Leaf leaf : leaves) {
      bytes += pages.getPageWriter(leaf.descriptor).getMemSize();
    }
    return bytes;
  }

  public long bytes() throws IOException {
    return stream.getPos() + bufferedBytes();
  }

  public void endRowGroup() throws IOException {
    if (groupRows == 0) {
      return;
    }
    for (Leaf leaf : leaves) {
      DictionaryPage dictionary = leaf.encoder.takeDictionary().orElse(null);
      if (dictionary != null) {
        pages.getPageWriter(leaf.descriptor).writeDictionaryPage(dictionary);
      }
    }
    file.startBlock(groupRows);
    pages.flushToFileWriter(file);
    file.endBlock();
    pages.close();
    pages = newGroup();
    groupRows = 0;
  }

  public WrittenFile finish(MetricsConfig config) throws IOException {
    endRowGroup();
    footer.omitBounds(uuidColumns());
    file.end(Map.of());
    footer.close();
    List<FieldMetrics<?>> exact = new ArrayList<>();
    for (Leaf leaf : leaves) {
      int fieldId = leaf.descriptor.getPrimitiveType().getId().intValue();
      leaf.encoder.metrics(fieldId, leaf.values, leaf.nulls).ifPresent(exact::add);
    }
    return new WrittenFile(
        location,
        stream.storedLength(),
        ParquetUtil.footerMetrics(file.getFooter(), exact.stream(), config),
        ParquetUtil.getSplitOffsets(file.getFooter()));
  }

  /** Closes the stream, whether or not the file was finished. */
  @Override
  public void close() throws IOException {
    stream.close();
  }

  /**
   * Parquet orders UUIDs as unsigned, but Iceberg's Java reader takes a row group's bounds as
   * signed, and so skips rows that match. It does not read the page index, which stays.
   */
  private BitSet uuidColumns() {
    BitSet columns = new BitSet();
    for (int i = 0; i < leaves.size(); i++) {
      PrimitiveType column = leaves.get(i).descriptor.getPrimitiveType();
      columns.set(i, column.getLogicalTypeAnnotation() instanceof UUIDLogicalTypeAnnotation);
    }
    return columns;
  }

  private void writePage(Leaf leaf, FieldVector column, int from, int to, boolean mayHaveNulls)
      throws IOException {
    FieldVector values = Vectors.leaves(column).get(leaf.part);
    int first = firstValue(column, from);
    int end = endOfValues(column, to);
    int present = end - first;
    for (int i = first; mayHaveNulls && i < end; i++) {
      present -= values.isNull(i) ? 1 : 0;
    }
    GrowableBytes page = buffers.page;
    page.truncate(0);
    int count =
        column instanceof ListVector list
            ? LevelEncoder.writeNested(leaf.descriptor, list, values, from, to, page)
            : LevelEncoder.writeFlat(
                leaf.descriptor, values, from, to, present < end - first, page);
    Statistics<?> statistics = Statistics.createStats(leaf.descriptor.getPrimitiveType());
    statistics.incrementNumNulls(count - present);
    Encoding encoding = leaf.encoder.encode(values, first, end, present, page, statistics);
    pages
        .getPageWriter(leaf.descriptor)
        .writePage(
            BytesInput.from(page.array(), 0, page.size()),
            count,
            to - from,
            statistics,
            Encoding.RLE,
            Encoding.RLE,
            encoding);
    leaf.values += count;
    leaf.nulls += count - present;
  }

  private static int firstValue(FieldVector column, int row) {
    return column instanceof ListVector list ? list.getElementStartIndex(row) : row;
  }

  private static int endOfValues(FieldVector column, int endRow) {
    return column instanceof ListVector list ? list.getElementEndIndex(endRow - 1) : endRow;
  }

  private ColumnChunkPageWriteStore newGroup() {
    return new ColumnChunkPageWriteStore(
        buffers.compressor, type, HeapByteBufferAllocator.getInstance(), INDEX_BOUND_BYTES, true);
  }

  /** Readers go by field id, but Iceberg's escaping can make two column names one in the file. */
  private static Schema withDistinctNames(Schema schema) {
    Set<String> taken = new HashSet<>();
    List<NestedField> fields = new ArrayList<>();
    for (NestedField field : schema.columns()) {
      String name = AvroSchemaUtil.makeCompatibleName(field.name());
      while (!taken.add(name.toLowerCase(Locale.ROOT))) {
        name = name + "_" + field.fieldId();
      }
      fields.add(NestedField.from(field).withName(name).build());
    }
    return new Schema(fields);
  }

  private static final class Leaf {
    private final int column;
    private final int part;
    private final ColumnDescriptor descriptor;
    private final ValueEncoder encoder;
    private long values;
    private long nulls;

    Leaf(int column, int part, ColumnDescriptor descriptor, PageBuffers buffers) {
      this.column = column;
      this.part = part;
      this.descriptor = descriptor;
      this.encoder = ValueEncoder.of(descriptor.getPrimitiveType(), buffers);
    }
  }
}

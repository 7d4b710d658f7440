package dev.firn.benchmarks.internal.micro;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.parquet.PageBuffers;
import dev.firn.columnar.parquet.ParquetRowReader;
import dev.firn.columnar.parquet.ParquetRowWriter;
import dev.firn.postgres.types.PostgresColumnDecoder;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.inmemory.InMemoryFileIO;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.Blackhole;
import org.roaringbitmap.RoaringBitmap;

/** Rows of six types into a Parquet file in memory, with zstd, and out of it again. */
@SuppressWarnings("NullAway.Init") // JMH fills the fields
public class ParquetBenchmark extends ShortRun {
  private static final int ROWS = 1 << 16;
  private static final int SCATTERED_ROWS = 64;
  private static final List<PostgresType.Kind> KINDS =
      List.of(
          PostgresType.Kind.INT8,
          PostgresType.Kind.FLOAT8,
          PostgresType.Kind.NUMERIC,
          PostgresType.Kind.TIMESTAMPTZ,
          PostgresType.Kind.UUID,
          PostgresType.Kind.TEXT);

  private final BufferAllocator allocator = new RootAllocator();
  private final InMemoryFileIO io = new InMemoryFileIO();
  private final PageBuffers scratch = new PageBuffers(Map.of());
  private final RoaringBitmap everyRow = RoaringBitmap.bitmapOfRange(0, ROWS);
  private final RoaringBitmap scattered = new RoaringBitmap();
  private Schema schema;
  private ChangeBatch batch;
  private DataFile file;

  @Setup
  @SuppressWarnings("ByteBufferBackingArray") // each starts where its array does
  public void prepare() throws IOException {
    List<NestedField> fields = new ArrayList<>();
    List<Projection.Output> outputs = new ArrayList<>();
    for (PostgresType.Kind kind : KINDS) {
      Type type = SampleValue.type(kind).icebergType();
      SourceColumn column = new SourceColumn(fields.size() + 1, kind.name(), "", type, true, false);
      outputs.add(new Projection.Output(column, type, null, fields.size()));
      fields.add(NestedField.optional(column.id(), column.name(), type));
    }
    schema = new Schema(fields);
    batch = ChangeBatch.standalone(fields.stream().map(NestedField::type).toList(), allocator);
    RowBatcher rows = RowBatcher.ofCopy(outputs, Integer.MAX_VALUE, () -> batch, full -> full);
    Random random = new Random(0);
    for (int row = 0; row < ROWS; row++) {
      for (int column = 0; column < KINDS.size(); column++) {
        ByteBuffer text = SampleValue.of(KINDS.get(column), random).text();
        PostgresColumnDecoder.ofText(SampleValue.type(KINDS.get(column)), rows.column(column))
            .decode(text.array(), 0, text.limit());
      }
      batch.endRow(ChangeBatch.Operation.INSERT);
    }
    random.ints(0, ROWS).distinct().limit(SCATTERED_ROWS).forEach(scattered::add);
    ParquetRowWriter.WrittenFile written = writeTo("read.parquet");
    file =
        DataFiles.builder(PartitionSpec.unpartitioned())
            .withPath(written.location())
            .withFileSizeInBytes(written.bytes())
            .withRecordCount(ROWS)
            .build();
  }

  @TearDown
  public void release() {
    io.deleteFile(file.location());
    scratch.close();
    batch.close();
    allocator.close();
  }

  @Benchmark
  @OperationsPerInvocation(ROWS)
  public long write() throws IOException {
    ParquetRowWriter.WrittenFile written = writeTo("written.parquet");
    io.deleteFile(written.location());
    return written.bytes();
  }

  @Benchmark
  @OperationsPerInvocation(ROWS)
  public void readAll(Blackhole sink) {
    read(schema.columns(), everyRow, sink);
  }

  /** As a cold index does. */
  @Benchmark
  @OperationsPerInvocation(ROWS)
  public void readKeys(Blackhole sink) {
    read(schema.columns().subList(0, 1), everyRow, sink);
  }

  /** As updates with absent values do. */
  @Benchmark
  @OperationsPerInvocation(SCATTERED_ROWS)
  public void readScattered(Blackhole sink) {
    read(schema.columns(), scattered, sink);
  }

  private ParquetRowWriter.WrittenFile writeTo(String location) throws IOException {
    try (ParquetRowWriter output =
        new ParquetRowWriter(io.newOutputFile(location), schema, scratch)) {
      output.write(batch.sealedVectors(), 0, ROWS);
      return output.finish(MetricsConfig.getDefault());
    }
  }

  private void read(List<NestedField> fields, RoaringBitmap rows, Blackhole sink) {
    try (ParquetRowReader parquet = ParquetRowReader.open(io, file)) {
      parquet.read(fields, rows, allocator, (vectors, positions, count) -> sink.consume(vectors));
    }
  }
}

package dev.firn.benchmarks.internal.micro;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.postgres.types.PostgresColumnDecoder;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.types.Type;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** A value into a batch: from text, as in the log, and from binary, as in a copy. */
@SuppressWarnings("NullAway.Init") // JMH fills the fields
public class DecoderBenchmark extends ShortRun {
  private static final int VALUES = 8192;

  @Param({"INT8", "FLOAT8", "NUMERIC", "TIMESTAMPTZ", "UUID", "TEXT"})
  public PostgresType.Kind kind;

  private final BufferAllocator allocator = new RootAllocator();
  private ChangeBatch batch;
  private PostgresColumnDecoder ofText;
  private PostgresColumnDecoder ofBinary;
  private ByteBuffer[] texts;
  private ByteBuffer[] binaries;

  @Setup
  public void prepare() {
    PostgresType type = SampleValue.type(kind);
    Type target = type.icebergType();
    Projection.Output output =
        new Projection.Output(new SourceColumn(1, "c", "", target, true, false), target, null, 0);
    batch = ChangeBatch.standalone(List.of(target), allocator);
    ColumnWriter column =
        RowBatcher.ofCopy(List.of(output), Integer.MAX_VALUE, () -> batch, full -> full).column(0);
    ofText = PostgresColumnDecoder.ofText(type, column);
    ofBinary = PostgresColumnDecoder.preferBinary(type, column);
    Random random = new Random(0);
    List<SampleValue> values =
        Stream.generate(() -> SampleValue.of(kind, random)).limit(VALUES).toList();
    texts = values.stream().map(SampleValue::text).toArray(ByteBuffer[]::new);
    binaries = values.stream().map(SampleValue::binary).toArray(ByteBuffer[]::new);
  }

  @TearDown
  public void release() {
    batch.close();
    allocator.close();
  }

  @Benchmark
  @OperationsPerInvocation(VALUES)
  public ChangeBatch text() {
    return decode(ofText, texts);
  }

  @Benchmark
  @OperationsPerInvocation(VALUES)
  public ChangeBatch binary() {
    return decode(ofBinary, binaries);
  }

  @SuppressWarnings("ByteBufferBackingArray") // each starts where its array does
  private ChangeBatch decode(PostgresColumnDecoder decoder, ByteBuffer[] values) {
    batch.clear();
    for (ByteBuffer value : values) {
      decoder.decode(value.array(), 0, value.limit());
      batch.endRow(ChangeBatch.Operation.INSERT);
    }
    return batch;
  }
}

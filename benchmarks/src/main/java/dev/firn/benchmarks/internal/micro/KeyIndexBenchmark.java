package dev.firn.benchmarks.internal.micro;

import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.index.KeyIndex;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** Finding and moving random bigint keys, in an index too large for the processor's caches. */
@SuppressWarnings("NullAway.Init") // JMH fills the fields
public class KeyIndexBenchmark extends ShortRun {
  private static final int BATCH = 1 << 20;

  @Param({"2000000"})
  public int rows;

  private final KeyList present = new KeyList();
  private final KeyList absent = new KeyList();
  private Path folder;
  private KeyIndex index;
  private KeyIndex.IndexedFile file;

  @Setup
  public void prepare() throws IOException {
    folder = Files.createTempDirectory("index");
    index = KeyIndex.open(folder, "long");
    file = index.file("data.parquet", "");
    index.reserve(rows);
    KeyList all = new KeyList();
    IntStream.range(0, rows).forEach(row -> add(all, row));
    put(all);
    Random random = new Random(0);
    for (int i = 0; i < BATCH; i++) {
      add(present, random.nextInt(rows));
      add(absent, (long) rows + random.nextInt(rows));
    }
  }

  @TearDown
  public void release() throws IOException {
    index.close();
    KeyIndex.delete(folder);
  }

  @Benchmark
  @OperationsPerInvocation(BATCH)
  public long[] findPresent() {
    return find(present);
  }

  @Benchmark
  @OperationsPerInvocation(BATCH)
  public long[] findAbsent() {
    return find(absent);
  }

  @Benchmark
  @OperationsPerInvocation(BATCH)
  public void move() throws IOException {
    put(present);
  }

  private long[] find(KeyList keys) {
    return index.find(keys, IntStream.range(0, keys.size()).toArray());
  }

  private void put(KeyList keys) throws IOException {
    index.put(
        keys,
        IntStream.range(0, keys.size()).toArray(),
        IntStream.range(0, keys.size()).mapToLong(row -> KeyIndex.rowAddress(file, row)).toArray());
  }

  private static void add(KeyList keys, long key) {
    keys.bytes().putLongBe(key);
    keys.endKey();
  }
}

package dev.firn.catalog.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.SeekableInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MetadataCacheTest {
  private static final int FILES = 40;
  private static final int THREADS = 8;

  @TempDir Path folder;
  private final CountingStorage storage = new CountingStorage();

  @Test
  void manyThreadsLoadEachFileOnceIfAllFit() throws Exception {
    readFromManyThreads(new MetadataCache(storage, 1 << 20), 1 << 20);
    assertThat(storage.loads).hasSize(FILES).allSatisfy((file, n) -> assertThat(n).isOne());
  }

  @Test
  void manyThreadsGetTheRightBytesWhileFilesAreEvicted() throws Exception {
    readFromManyThreads(new MetadataCache(storage, 16_000), 16_000);
    assertThat(storage.loads.values()).anyMatch(loads -> loads > 1);
  }

  @Test
  void aMissingFileIsNotRememberedNorADeletedOne() throws IOException {
    MetadataCache cache = new MetadataCache(storage, 1 << 20);
    String location = LocalFileIO.location(folder.resolve("late.puffin"));
    assertThatThrownBy(() -> read(cache.newInputFile(location)))
        .isInstanceOf(NotFoundException.class);
    write("late.puffin", content(1));
    assertThat(read(cache.newInputFile(location))).isEqualTo(content(1));
    cache.deleteFile(location);
    assertThatThrownBy(() -> read(cache.newInputFile(location)))
        .isInstanceOf(NotFoundException.class);
  }

  @Test
  void dataFilesAndOversizedFilesAreReadFromStorage() throws IOException {
    MetadataCache cache = new MetadataCache(storage, 16_000);
    for (String location :
        List.of(write("data.parquet", content(1)), write("large.avro", new byte[4000]))) {
      read(cache.newInputFile(location));
      read(cache.newInputFile(location));
      assertThat(storage.loads).containsEntry(location, 2);
    }
    assertThat(cache.cachedBytes()).isZero();
  }

  @Test
  void aCachedStreamSeeksAndEnds() throws IOException {
    String location = write("v1.avro", new byte[] {1, 2, -3});
    try (SeekableInputStream stream =
        new MetadataCache(storage, 1 << 20).newInputFile(location, 3).newStream()) {
      stream.seek(2);
      assertThat(stream.read()).isEqualTo(253);
      assertThat(stream.getPos()).isEqualTo(3);
      assertThat(stream.read()).isEqualTo(-1);
      assertThatThrownBy(() -> stream.seek(4)).isInstanceOf(IOException.class);
    }
  }

  private void readFromManyThreads(MetadataCache cache, long capacity) throws Exception {
    List<String> locations = new ArrayList<>();
    for (int file = 0; file < FILES; file++) {
      locations.add(write(file + ".avro", content(file)));
    }
    CyclicBarrier start = new CyclicBarrier(THREADS);
    List<Callable<Void>> readers = new ArrayList<>();
    for (int thread = 0; thread < THREADS; thread++) {
      Random random = new Random(thread);
      readers.add(
          () -> {
            start.await();
            for (int file : random.ints(1000, 0, FILES).toArray()) {
              assertThat(read(cache.newInputFile(locations.get(file)))).isEqualTo(content(file));
            }
            return null;
          });
    }
    ExecutorService threads = Executors.newFixedThreadPool(THREADS);
    try {
      for (Future<Void> reader : threads.invokeAll(readers)) {
        reader.get();
      }
    } finally {
      threads.shutdown();
    }
    assertThat(cache.cachedBytes()).isBetween(1L, capacity);
  }

  private String write(String name, byte[] content) throws IOException {
    return LocalFileIO.location(Files.write(folder.resolve(name), content));
  }

  private static byte[] content(int file) {
    byte[] bytes = new byte[1000 + file];
    new Random(file).nextBytes(bytes);
    return bytes;
  }

  private static byte[] read(InputFile file) throws IOException {
    try (InputStream stream = file.newStream()) {
      return stream.readAllBytes();
    }
  }

  private static final class CountingStorage implements FileIO {
    private static final long serialVersionUID = 1L;

    private final FileIO local = new LocalFileIO();
    private final Map<String, Integer> loads = new ConcurrentHashMap<>();

    @Override
    public InputFile newInputFile(String location) {
      InputFile file = local.newInputFile(location);
      return new InputFile() {
        @Override
        public long getLength() {
          return file.getLength();
        }

        @Override
        public SeekableInputStream newStream() {
          loads.merge(location, 1, Integer::sum);
          return file.newStream();
        }

        @Override
        public String location() {
          return location;
        }

        @Override
        public boolean exists() {
          return file.exists();
        }
      };
    }

    @Override
    public OutputFile newOutputFile(String location) {
      return local.newOutputFile(location);
    }

    @Override
    public void deleteFile(String location) {
      local.deleteFile(location);
    }
  }
}

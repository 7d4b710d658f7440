package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.catalog.storage.LakeStorage;
import dev.firn.feed.TableRows;
import dev.firn.writer.fixtures.MemoryS3;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A writer on S3, with an empty disk and empty caches for each commit. */
@Timeout(value = 200, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ObjectStorageTest {
  private static final TableIdentifier NAME = TableIdentifier.of("public", "notes");
  private static final int PARTITIONS = 6;
  private static final TableSpec SPEC =
      TableFixture.keyedByFirst(NOTES, new TableSpec.Partitioning(2, Transforms.identity()));

  @TempDir Path folder;
  @AutoClose private final MemoryS3 s3 = new MemoryS3();
  @AutoClose private final BufferAllocator allocator = new RootAllocator();
  private TableSpec spec = SPEC;
  private int position;

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void aCommitReadsAndWritesEachKindOfFileSideBySide(int formatVersion) {
    create(formatVersion);
    // Each leaves its own manifests and its own file of deletes.
    for (int id = 0; id < PARTITIONS; id++) {
      commit(note(id, "second"));
    }
    String deletes = formatVersion == 3 ? "puffin" : "parquet";
    Map<String, CountDownLatch> kinds = new HashMap<>();
    for (String kind :
        List.of(
            "GET .*-m\\d+\\.avro",
            "GET .*(?<!-deletes)\\.parquet",
            "GET .*-deletes\\." + deletes,
            "PUT .*(?<!-deletes)\\.parquet",
            "PUT .*-m[1-9]\\d*\\.avro")) {
      kinds.put(kind, new CountDownLatch(PARTITIONS - 1));
    }
    if (formatVersion == 2) {
      kinds.put("PUT .*-deletes\\.parquet", new CountDownLatch(PARTITIONS));
    }
    Set<String> alone = ConcurrentHashMap.newKeySet();
    s3.onRequest(
        request -> {
          kinds.forEach(
              (kind, others) -> {
                if (request.matches(kind) && !alone.contains(kind) && !meet(others)) {
                  alone.add(kind);
                }
              });
          return 0;
        });
    s3.takeRequests();

    commit(notes(PARTITIONS, 2 * PARTITIONS, "third"));

    assertThat(alone).isEmpty();
    assertThat(kinds.values()).allMatch(others -> others.getCount() == 0);
    List<String> requests = s3.takeRequests();
    assertThat(requests).doesNotHaveDuplicates().noneMatch(request -> request.startsWith("HEAD"));
    assertThat(requests.stream().map(request -> request.replaceFirst("^GET", "PUT")))
        .as("nothing is read that has just been written")
        .doesNotHaveDuplicates();
    assertBodies("second", "third", "first");
  }

  @Test
  void aTableWithoutAKeyIsSearchedSideBySideAndNoFurtherThanTwiceTheNeed() {
    spec = new TableSpec(NOTES, List.of(), SPEC.partitioning(), Set.of(), Map.of());
    createEmpty(3);

    TestChange[] rows =
        LongStream.range(0, 2).mapToObj(id -> insert(id, "title", "a")).toArray(TestChange[]::new);
    for (int file = 0; file < 9; file++) {
      commit(rows);
    }
    CountDownLatch lastStep = new CountDownLatch(4);
    AtomicInteger opened = new AtomicInteger();
    AtomicInteger alone = new AtomicInteger();
    s3.onRequest(
        request -> {
          if (request.matches("GET .*parquet") && opened.incrementAndGet() > 3 && !meet(lastStep)) {
            alone.incrementAndGet();
          }
          return 0;
        });

    commit(Collections.nCopies(4, delete(0L, "title", "a")).toArray(TestChange[]::new));

    assertThat(alone).hasValue(0);
    assertThat(opened).hasValue(1 + 2 + 4);
    withTable(
        table ->
            assertThat(table.currentSnapshot().summary())
                .containsEntry("total-position-deletes", "4"));
  }

  @ParameterizedTest
  @ValueSource(ints = {503, 429})
  void throttledRequestsAreRepeatedAndTheCommitIsAppliedOnce(int status) {
    create(3);
    Map<String, AtomicInteger> attempts = new ConcurrentHashMap<>();
    s3.onRequest(
        request ->
            attempts.computeIfAbsent(request, unused -> new AtomicInteger()).incrementAndGet() <= 2
                ? status
                : 0);

    commit(notes(0, PARTITIONS, "second"));

    assertThat(attempts.values()).hasSizeGreaterThan(2 * PARTITIONS).allMatch(n -> n.get() == 3);
    s3.onRequest(request -> 0);
    assertBodies("second", "first", "first");
    withTable(table -> assertThat(table.history()).hasSize(2));
  }

  @Test
  void aDownloadThatBreaksOffIsRepeated() {
    create(3);
    commit(notes(0, PARTITIONS, "second"));
    Set<String> broken = ConcurrentHashMap.newKeySet();
    s3.breakOff(broken::add);

    commit(notes(PARTITIONS, 2 * PARTITIONS, "third"));

    assertThat(broken.stream().map(request -> request.replaceFirst(".*\\.", "")))
        .contains("json", "avro", "puffin", "parquet");
    assertBodies("second", "third", "first");
  }

  @Test
  void aDamagedDataFileIsReadAgainAfterItHasFailedACompaction() {
    create(3);
    String path = s3.paths().stream().filter(it -> it.endsWith(".parquet")).findAny().orElseThrow();
    commit(notes(3 * PARTITIONS, 4 * PARTITIONS, "more"));
    Runnable restore = s3.damage(path);
    CompactionPolicy policy = new CompactionPolicy(Effort.THOROUGH, 2, 10);
    WriterSettings settings = new WriterSettings("shop", folder.resolve("cache"), 1 << 20);

    withTable(
        table -> {
          try (MergeWriter writer = MergeWriter.open(table, spec, settings, allocator)) {
            BooleanSupplier compact =
                () -> {
                  try (Compaction next =
                      writer.maintenance().nextCompaction(policy, Long.MAX_VALUE).orElseThrow()) {
                    next.run();
                    return writer.maintenance().commit(next);
                  }
                };
            assertThatThrownBy(compact::getAsBoolean)
                .isInstanceOf(Compaction.FailedException.class);
            restore.run();
            assertThat(compact.getAsBoolean()).isTrue();
          }
        });
  }

  @Test
  void aSmallerPoolOfConnectionsIsKept() {
    s3.onRequest(
        request -> {
          LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(30));
          return 0;
        });
    Map<String, String> properties = new HashMap<>(s3.properties());
    properties.put("http-client.apache.max-connections", "3");

    try (LakeStorage storage = LakeStorage.open();
        FileIO io = storage.newFileIO(properties)) {
      Overlap.forEach(
          IntStream.range(0, 20).boxed().toList(),
          file -> writeReadAndDelete(io, "s3://lake/w/t/data/" + file + ".parquet", 600 << 10));
    }

    assertThat(s3.peakInFlight()).isBetween(1, 3);
  }

  @Test
  void anUploadThatStaysThrottledFailsTheCommitAndLeavesNoFile() {
    create(3);
    Set<String> before = s3.paths();
    Map<String, Boolean> refused = new ConcurrentHashMap<>();
    AtomicInteger uploads = new AtomicInteger();
    s3.onRequest(
        request ->
            request.matches("PUT .*parquet")
                    && refused.computeIfAbsent(request, unused -> uploads.incrementAndGet() == 3)
                ? 503
                : 0);

    assertThatThrownBy(() -> commit(notes(0, PARTITIONS, "second")))
        .hasStackTraceContaining("Nothing is lost; try again");

    assertThat(s3.paths()).isEqualTo(before);
  }

  /**
   * Iceberg's own client stands for the other stores' clients, which know nothing of the limit. The
   * default pool must be enlarged, and only one of 500 leaves it to the limit to hold requests
   * back.
   */
  @ParameterizedTest
  @CsvSource({"true, ''", "true, 500", "false, 500"})
  void manyTablesFillTheLimitOnRequestsAndNeverExceedIt(boolean firnsClient, String connections) {
    AtomicInteger arrived = new AtomicInteger();
    CountDownLatch released = new CountDownLatch(1);
    s3.onRequest(
        request -> {
          // All are held until the limit is nearly full, and others have had the time to exceed it.
          if (arrived.incrementAndGet() == 52) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(700));
            released.countDown();
          }
          return await(released) ? 0 : 400;
        });
    Map<String, String> properties = new HashMap<>(s3.properties());
    properties.put("s3.multipart.part-size-bytes", Integer.toString(5 << 20));
    if (!connections.isEmpty()) {
      properties.put("http-client.apache.max-connections", connections);
    }
    if (!firnsClient) {
      properties.put("s3.client-factory-impl", "");
    }

    try (LakeStorage storage = LakeStorage.open();
        FileIO io = storage.newFileIO(properties)) {
      Overlap.forEachTable(
          IntStream.range(0, 30).boxed().toList(),
          table ->
              Overlap.forEach(
                  IntStream.range(0, 5).boxed().toList(),
                  file ->
                      writeReadAndDelete(
                          io,
                          "s3://lake/w/t%d/data/%d.parquet".formatted(table, file),
                          firnsClient && table + file == 0 ? 11 << 20 : 10)));
    }

    assertThat(s3.peakInFlight()).isBetween(52, RequestLimit.MAX_REQUESTS);
    assertThat(s3.takeRequests())
        .filteredOn(request -> request.contains("partNumber="))
        .hasSize(firnsClient ? 3 : 0);
    assertThat(s3.paths()).isEmpty();
  }

  private static void writeReadAndDelete(FileIO io, String location, int bytes) {
    try {
      try (OutputStream out = io.newOutputFile(location).create()) {
        out.write(new byte[bytes]);
      }
      try (InputStream in = io.newInputFile(location).newStream()) {
        assertThat(in.readNBytes(10)).hasSize(10);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    io.deleteFile(location);
  }

  /** Waits for the other requests of a kind, and says whether they have come. */
  private static boolean meet(CountDownLatch others) {
    others.countDown();
    return await(others);
  }

  private static boolean await(CountDownLatch latch) {
    try {
      return latch.await(20, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  /** Three rows in each partition. */
  private void create(int formatVersion) {
    createEmpty(formatVersion);
    commit(notes(0, 3 * PARTITIONS, "first"));
  }

  private void createEmpty(int formatVersion) {
    try (Lake lake = open()) {
      lake.namespaces().createNamespace(NAME.namespace());
      lake.catalog()
          .buildTable(NAME, NOTES)
          .withProperty("format-version", Integer.toString(formatVersion))
          .create();
    }
  }

  private static TestChange note(long id, String body) {
    return update(id, "title " + id % PARTITIONS, body);
  }

  private static TestChange[] notes(int from, int to, String body) {
    return LongStream.range(from, to).mapToObj(id -> note(id, body)).toArray(TestChange[]::new);
  }

  private void commit(TestChange... changes) {
    WriterSettings settings =
        new WriterSettings("shop", folder.resolve(UUID.randomUUID().toString()), 1 << 20);
    withTable(
        table -> {
          try (MergeWriter writer = MergeWriter.open(table, spec, settings, allocator)) {
            TableFixture.apply(writer, changes);
            writer.commit(
                new CommitInfo(CommitInfo.Kind.CHANGES, Integer.toString(++position), ""));
          }
        });
  }

  /** Checks the first, second and third row of every partition. */
  private void assertBodies(String... bodies) {
    s3.onRequest(request -> 0);
    List<List<Object>> rows = new ArrayList<>();
    withTable(table -> TableRows.current(table).forEachRow(each -> rows.add(each.subList(0, 3))));
    assertThat(rows)
        .containsExactlyInAnyOrderElementsOf(
            LongStream.range(0, 3 * PARTITIONS)
                .mapToObj(id -> row(id, "title " + id % PARTITIONS, bodies[(int) id / PARTITIONS]))
                .toList());
  }

  private void withTable(Consumer<Table> action) {
    try (Lake lake = open()) {
      action.accept(lake.catalog().loadTable(NAME));
    }
  }

  private Lake open() {
    Map<String, String> properties = new HashMap<>(s3.properties());
    properties.put("type", "jdbc");
    properties.put("uri", "jdbc:sqlite:" + folder.resolve("catalog.db") + "?synchronous=OFF");
    properties.put("s3.retry.min-wait-ms", "2");
    return new RemoteLake(properties).open();
  }
}

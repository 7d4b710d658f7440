package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.servers.TcpRelay;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Requests cost time and money, so they are counted as the catalog and the store receive them. */
class RequestCountTest {
  private static final String ONE_COMMIT = "commit: {interval: 1h}";

  @AutoClose private final TcpRelay store = new TcpRelay(SharedServers.s3().port());
  @AutoClose private CatalogKind.Deployment site;
  private PostgresPipeline pipeline;
  private final Queue<String> toStore = new ConcurrentLinkedQueue<>();

  RequestCountTest() throws IOException {}

  private void copyInto(CatalogKind kind) {
    site = kind.open();
    pipeline = site.pipeline;
    Pattern line = Pattern.compile("([A-Z]+) /\\S*?(\\.\\w+)?(\\?\\S*)? HTTP/1.1\r");
    store.listen(
        sent -> {
          Matcher request = line.matcher(sent);
          if (request.lookingAt()) {
            toStore.add(request.group(1) + " " + request.group(2));
          }
        });
    site.with(Map.of("s3.endpoint", "http://127.0.0.1:" + store.port()));
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, v text);
        INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 100000) g
        """);
    pipeline.sync();
  }

  @Test
  void ofASyncOnANewMachine() {
    copyInto(CatalogKind.REST_ON_S3);
    pipeline.settings(ONE_COMMIT).deleteCache();
    take();
    pipeline.sync();
    assertThat(take())
        .as("with no changes, which writes only a checkpoint")
        .isEqualTo(
            Map.of(
                "catalog GET",
                6L,
                "catalog HEAD",
                2L,
                "catalog POST",
                2L,
                "GET .avro",
                2L,
                "GET .parquet",
                1L,
                "PUT .avro",
                3L,
                "PUT .parquet",
                1L));

    pipeline.deleteCache();
    pipeline.sql("UPDATE t SET v = 'new' WHERE id % 100 = 0");
    pipeline.sync();
    assertThat(take())
        .as("with changes all over the table, whose first deletion vector brings the expiry guard")
        .isEqualTo(
            Map.of(
                "catalog GET",
                9L,
                "catalog HEAD",
                2L,
                "catalog POST",
                5L,
                "GET .avro",
                4L,
                "GET .parquet",
                3L,
                "PUT .avro",
                7L,
                "PUT .parquet",
                2L,
                "PUT .puffin",
                1L));
    pipeline.assertEqual();
  }

  @Test
  void ofTheSameChangesAtTenTimesTheIdleTables() {
    copyInto(CatalogKind.REST_ON_S3);
    addIdleTables(0, 3);
    Map<String, Long> syncAtFew = ofAColdSync();
    long atFew = ofAServicesChanges("a");
    pipeline.sql("DROP TABLE a");
    addIdleTables(3, 30);
    Map<String, Long> syncAtMany = ofAColdSync();
    long atMany = ofAServicesChanges("b");

    assertThat((double) atMany).as("after " + atFew).isLessThanOrEqualTo(1.5 * atFew);
    // A sync has to ask the catalog whether another engine has changed a table. That is all.
    syncAtFew.merge("catalog GET", 27L + 1, Long::sum);
    assertThat(syncAtMany).isEqualTo(syncAtFew);
    pipeline.assertEqual("t", "b");
  }

  private void addIdleTables(int from, int to) {
    for (int number = from; number < to; number++) {
      pipeline.sql(
          "CREATE TABLE idle%d AS SELECT 1 id; ALTER TABLE idle%1$d ADD PRIMARY KEY (id)"
              .formatted(number));
    }
    pipeline.sync();
  }

  private Map<String, Long> ofAColdSync() {
    pipeline.settings(ONE_COMMIT).deleteCache();
    take();
    pipeline.sync();
    return take();
  }

  /** Updates, a new column and a new table, while someone watches the status page. */
  private long ofAServicesChanges(String name) {
    IngestEngine engine = pipeline.settings("commit: {interval: 50ms}").engine();
    try (BackgroundRun service = new BackgroundRun(engine)) {
      String update = "UPDATE t SET v = v || '.' WHERE id = 1";
      Consumer<String> change =
          sql -> {
            Optional<Instant> before = committedAt(engine);
            pipeline.sql(sql);
            service.await(sql, () -> !committedAt(engine).equals(before));
            engine.storedStatus();
            engine.logStatus();
          };
      change.accept(update);
      take();
      change.accept(update);
      change.accept("ALTER TABLE t ADD %s int; %s".formatted(name, update));
      pipeline.sql("CREATE TABLE %s (id int PRIMARY KEY)".formatted(name));
      service.await(
          "it is followed",
          () ->
              engine.control().activity().tables().all().stream()
                  .anyMatch(
                      table ->
                          table.name().equals("public." + name)
                              && table.status() == TableState.Status.LIVE));
      change.accept(update);
      // The lease is read by the clock, whatever the tables.
      return site.rest.takeRequests().stream()
              .filter(request -> !request.contains("service_"))
              .count()
          + toStore.size();
    }
  }

  private static Optional<Instant> committedAt(IngestEngine engine) {
    return engine.control().activity().tables().all().stream()
        .filter(table -> table.name().equals("public.t"))
        .findAny()
        .flatMap(TableCondition::committedAt);
  }

  @Test
  void ofACommitThroughRest() {
    copyInto(CatalogKind.REST_ON_S3);
    assertThat(ofTheThirdCommit())
        .isEqualTo(
            Map.of(
                "catalog GET",
                1L,
                "catalog POST",
                1L,
                "PUT .avro",
                4L,
                "PUT .parquet",
                1L,
                "PUT .puffin",
                1L));
  }

  @Test
  void ofACommitThroughJdbc() {
    copyInto(CatalogKind.POSTGRES_ON_S3);
    assertThat(ofTheThirdCommit())
        .isEqualTo(Map.of("PUT .json", 1L, "PUT .avro", 4L, "PUT .parquet", 1L, "PUT .puffin", 1L));
  }

  private Map<String, Long> ofTheThirdCommit() {
    Table table = pipeline.lake().table("t");
    WriterSettings settings = new WriterSettings(pipeline.name(), pipeline.cache(), 1 << 20);
    try (BufferAllocator allocator = new RootAllocator();
        MergeWriter writer = MergeWriter.open(table, TableSpec.of(table), settings, allocator)) {
      for (int id = 1; id <= 3; id++) {
        take();
        ChangeBatch batch = writer.newBatch();
        VectorValues.set(batch.vector(0), 0, id);
        VectorValues.set(batch.vector(1), 0, "new");
        batch.endRow(ChangeBatch.Operation.UPDATE);
        writer.apply(batch);
        writer.commit(new CommitInfo(CommitInfo.Kind.CHANGES, "0/" + id, ""));
      }
    }
    Map<String, Long> requests = take();
    assertThat(pipeline.lake().query("SELECT id FROM t WHERE v = 'new' ORDER BY id"))
        .containsExactly("1", "2", "3");
    return requests;
  }

  /** The requests since the last call, by server, method and kind of file. */
  private Map<String, Long> take() {
    List<String> toCatalog =
        new ArrayList<>(site.rest == null ? List.of() : site.rest.takeRequests());
    // Only a sync that lasts long enough connects once more, to see whether its lock is challenged.
    if (toCatalog.removeIf(request -> request.contains("/service_"))) {
      toCatalog.remove("GET v1/config");
      toCatalog.remove("POST v1/oauth/tokens");
    }
    return Stream.concat(
            toCatalog.stream().map(request -> "catalog " + request.split(" ", 2)[0]),
            Stream.generate(toStore::poll).takeWhile(Objects::nonNull))
        .collect(Collectors.groupingBy(request -> request, TreeMap::new, Collectors.counting()));
  }
}

package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.storage.LakeUsage;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.TableState;
import dev.firn.feed.TableRows;
import dev.firn.source.Source;
import dev.firn.source.support.Polling;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.StreamSupport;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;

/** A pipeline from a {@link MemoryDatabase} to an embedded lake. Tables go by their short names. */
final class MemoryPipeline implements AutoCloseable {
  private static final Duration TIMEOUT = Duration.ofMinutes(1);

  final MemoryDatabase database = new MemoryDatabase();

  /** Each takes the name of a table that the engine is about to load, to create or to commit to. */
  volatile Consumer<String> beforeLoad = table -> {};

  volatile Consumer<String> beforeCommit = table -> {};
  volatile Consumer<String> beforeNewFile = table -> {};

  /** Takes the names of the tables in a transaction that the engine is about to send. */
  volatile Consumer<List<String>> beforeTransaction = tables -> {};

  /** Whether the lake is opened like a catalog without transactions. */
  volatile boolean commitsOneByOne;

  private final Path folder;
  private volatile Lake lake;
  private final List<CountDownLatch> gates = new ArrayList<>();
  private final Map<String, String> properties = new HashMap<>();
  private String settings = "commit: {interval: 50ms}";
  private IngestEngine service;
  private CompletableFuture<Void> running = CompletableFuture.completedFuture(null);

  MemoryPipeline(Path folder) {
    this.folder = folder;
    this.lake = load().lake().open();
    property("firn.retry.min-delay-ms", 20);
  }

  /** Sets a system property until this is closed. */
  void property(String name, long value) {
    properties.put(name, System.setProperty(name, Long.toString(value)));
  }

  void settings(String yaml) {
    settings = yaml;
  }

  /** A latch for a hook to wait at. It is opened when this is closed, at the latest. */
  CountDownLatch newGate() {
    CountDownLatch gate = new CountDownLatch(1);
    gates.add(gate);
    return gate;
  }

  static void pass(CountDownLatch gate) {
    try {
      assertThat(gate.await(TIMEOUT.toSeconds(), TimeUnit.SECONDS)).isTrue();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  IngestEngine engine() {
    return new IngestEngine(load(), this::openLake, this::connect);
  }

  /** The lake as the engine gets it, with the hooks. */
  Lake openLake() {
    Catalog catalog = proxy(Catalog.class, this::callCatalog);
    return new OpenLake(
        catalog,
        lake.namespaces(),
        () -> {},
        new LakeUsage(),
        OpenLake.transactionsOf(lake).filter(unused -> !commitsOneByOne).map(this::withHooks));
  }

  /** Goes on as a new process would. Nothing may be running. */
  void forgetCachedFiles() {
    lake.close();
    lake = load().lake().open();
  }

  private Source connect() {
    Source source = new MemorySource(database);
    // The proxy has none of the source's abilities.
    return database.keepsLog
        ? proxy(Source.class, (method, arguments) -> method.invoke(source, arguments))
        : source;
  }

  /** Syncs to the end, and returns why each table is parked. */
  Map<String, String> sync() {
    SessionOutcome outcome = engine().sync();
    assertThat(outcome.complete()).isTrue();
    return outcome.parked();
  }

  IngestEngine serve() {
    service = engine();
    running = CompletableFuture.runAsync(service::run, task -> new Thread(task).start());
    return service;
  }

  /** Waits, and fails if the service ends or has to start a new session meanwhile. */
  void await(String what, BooleanSupplier condition) {
    boolean met =
        Polling.until(
            () -> {
              if (service != null) {
                assertThat(running).isNotDone();
                assertThat(service.control().activity().failure()).isEmpty();
              }
              return condition.getAsBoolean();
            },
            TIMEOUT,
            Duration.ofMillis(20));
    assertThat(met).as(what).isTrue();
  }

  /** Waits until a checkpoint has a table as it is in the source now. */
  void awaitCheckpointed(String table) {
    int end = database.end();
    await(
        table + " is in a checkpoint",
        () ->
            CheckpointTable.last(lake, "shop")
                .filter(last -> MemorySource.parse(last.position()) >= end)
                .filter(last -> last.isLive("db." + table))
                .isPresent());
    assertEqual(table);
  }

  void assertEqual(String... tables) {
    for (String table : tables) {
      assertThat(rows(table)).as(table).isEqualTo(database.rows(table, database.end()));
    }
  }

  Map<Long, String> rows(String table) {
    Map<Long, String> rows = new TreeMap<>();
    TableRows.current(table(table))
        .forEachRow(
            row -> assertThat(rows.put((Long) row.get(0), String.valueOf(row.get(1)))).isNull());
    return rows;
  }

  Table table(String name) {
    return lake.catalog().loadTable(TableIdentifier.of("db", name));
  }

  Lake lake() {
    return lake;
  }

  boolean hasTable(String name) {
    return lake.catalog().tableExists(TableIdentifier.of("db", name));
  }

  long copies(String table) {
    return StreamSupport.stream(table(table).snapshots().spliterator(), false)
        .filter(snapshot -> "copy".equals(snapshot.summary().get(CommittedPosition.KIND)))
        .count();
  }

  Checkpoint checkpoint() {
    return CheckpointTable.last(lake, "shop").orElseThrow();
  }

  TableState.Status statusInCheckpoint(String table) {
    return checkpoint().tables().stream()
        .filter(entry -> entry.table().equals("db." + table))
        .map(Checkpoint.TableEntry::status)
        .findAny()
        .orElse(null);
  }

  PipelineStatus.TableStatus status(String table) {
    return engine().status().tables().stream()
        .filter(status -> status.name().equals("db." + table))
        .findAny()
        .orElseThrow();
  }

  @Override
  public void close() {
    gates.forEach(CountDownLatch::countDown);
    try (Lake unused = lake) {
      if (service != null) {
        service.control().stop();
        running.join();
      }
    } finally {
      properties.keySet().forEach(System::clearProperty);
    }
  }

  PipelineSettings load() {
    String file =
        """
        name: shop
        source: {type: postgres, url: "postgresql://unused@127.0.0.1/unused"}
        lake: {path: lake}
        %s
        """;
    return PipelineFile.parse(file.formatted(settings), folder.resolve("firn.yaml"), Map.of());
  }

  private Object callCatalog(Method method, Object[] arguments)
      throws ReflectiveOperationException {
    if (method.getName().equals("buildTable")) {
      beforeCommit.accept(((TableIdentifier) arguments[0]).name());
    }
    if (!method.getName().equals("loadTable")) {
      return method.invoke(lake.catalog(), arguments);
    }
    TableIdentifier id = (TableIdentifier) arguments[0];
    beforeLoad.accept(id.name());
    BaseTable table = (BaseTable) lake.catalog().loadTable(id);
    Call operations =
        (called, given) -> {
          if (called.getName().equals("commit")) {
            beforeCommit.accept(id.name());
          } else if (called.getName().equals("locationProvider")) {
            beforeNewFile.accept(id.name());
          }
          return called.invoke(table.operations(), given);
        };
    return new BaseTable(proxy(TableOperations.class, operations), table.name());
  }

  private CatalogTransactions withHooks(CatalogTransactions transactions) {
    return proxy(
        CatalogTransactions.class,
        (method, arguments) -> {
          if (method.getName().equals("stage")) {
            beforeCommit.accept(((TableIdentifier) arguments[0]).name());
          } else if (method.getName().equals("commit")) {
            beforeTransaction.accept(
                ((List<?>) arguments[0])
                    .stream().map(change -> ((StagedChange) change).table().name()).toList());
          }
          return method.invoke(transactions, arguments);
        });
  }

  private interface Call {
    Object run(Method method, Object[] arguments) throws ReflectiveOperationException;
  }

  private static <T> T proxy(Class<T> type, Call call) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (self, method, arguments) -> {
              try {
                return call.run(method, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }
}

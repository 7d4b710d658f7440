package dev.firn.mongodb.internal;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.PendingTable;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.source.table.UnavailableTable;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Finds the fields of the collections that are new to the pipeline. A large one is scanned in the
 * background, and has no description until then: its first one decides the types of its columns,
 * and under a hiding rule which of them are stored.
 */
final class FirstScans implements AutoCloseable {
  private static final int THREADS = 2;

  /** Each description waits this long in all for the scans that it starts, which saves a cycle. */
  private static final Duration QUICK_TIME = Duration.ofMillis(500);

  /**
   * One try for a collection.
   *
   * @param failure why the last try has failed, if it has
   */
  private record Scan(
      String identity, CompletableFuture<MongoTable> result, @Nullable String failure) {}

  private final MongoSession session;
  private final BooleanSupplier inBackground;
  private final BooleanSupplier firstSync;
  private final Map<TableName, Scan> scans = new HashMap<>();
  private final ExecutorService threads =
      Executors.newFixedThreadPool(THREADS, task -> DaemonThreads.newThread("firn-scan", task));
  private long quickUntil;

  /**
   * @param inBackground whether the source serves a command that writes. Any other has nothing to
   *     go on with
   */
  FirstScans(MongoSession session, BooleanSupplier inBackground, BooleanSupplier firstSync) {
    this.session = session;
    this.inBackground = inBackground;
    this.firstSync = firstSync;
  }

  void beginDescription() {
    quickUntil = System.nanoTime() + QUICK_TIME.toNanos();
  }

  /** The table with its columns, or what stands for it until those are known. */
  SourceTable describe(MongoTable empty) {
    TableName name = empty.name();
    Scan scan = scans.get(name);
    if (scan == null || !scan.identity.equals(empty.identity())) {
      if (!inBackground.getAsBoolean()
          || session.estimateCount(name) <= SchemaSampler.Extent.QUICK.maxScanned()) {
        return SchemaSampler.sample(session, empty, SchemaSampler.Extent.THOROUGH);
      }
      scan = start(empty, null);
      scan.result
          .handle((table, failure) -> true)
          .completeOnTimeout(false, quickUntil - System.nanoTime(), TimeUnit.NANOSECONDS)
          .join();
    }
    if (!scan.result.isDone()) {
      return scan.failure != null
          ? new UnavailableTable(name, scan.failure)
          : new PendingTable(
              name, "Its documents are being scanned for their fields.", scan.result);
    }
    scans.remove(name);
    try {
      return scan.result.join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof TableUnavailableException unavailable) {
        start(empty, unavailable.reason());
      }
      throw ParallelTasks.unchecked(e.getCause() == null ? e : e.getCause());
    }
  }

  @Override
  public void close() {
    threads.shutdownNow();
  }

  private Scan start(MongoTable empty, @Nullable String failure) {
    boolean first = firstSync.getAsBoolean();
    CompletableFuture<MongoTable> result =
        CompletableFuture.supplyAsync(
                () -> SchemaSampler.sample(session, empty, SchemaSampler.Extent.THOROUGH), threads)
            .thenApply(table -> first ? table.asOfFirstSync() : table);
    Scan scan = new Scan(empty.identity(), result, failure);
    scans.put(empty.name(), scan);
    return scan;
  }
}

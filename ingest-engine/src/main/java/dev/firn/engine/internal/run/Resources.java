package dev.firn.engine.internal.run;

import dev.firn.catalog.Lake;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.TableShape;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.Table;

/** What one connection to the source, and the work done over it, has at hand. */
record Resources(
    PipelineSettings settings,
    Lake lake,
    Source source,
    BufferAllocator allocator,
    Control control) {
  /** How much of the open commits all tables together may hold in memory. */
  static final long BUFFER_BYTES = 160L << 20;

  private static final int MOST_AT_ONCE =
      Math.min(16, 2 * Runtime.getRuntime().availableProcessors());

  MergeWriter writer(Table table, TableShape shape) {
    return MergeWriter.open(
        table,
        shape,
        new MergeWriter.Settings(settings.name(), settings.cacheFolder(), BUFFER_BYTES),
        allocator);
  }

  /** The source tables that the pipeline file asks for, as they are now. */
  Map<TableName, SourceTable> describe() {
    Map<TableName, SourceTable> tables = new LinkedHashMap<>();
    source
        .describe(name -> settings.ruleFor(name).isPresent())
        .forEach(table -> tables.put(table.name(), table));
    return tables;
  }

  /** Acts on several items at once. Waits for all, then throws the first failure. */
  static <T> void forEachConcurrently(Collection<T> items, Consumer<T> action) {
    if (items.size() < 2) {
      items.forEach(action);
      return;
    }
    ExecutorService threads = Executors.newFixedThreadPool(Math.min(MOST_AT_ONCE, items.size()));
    try {
      CompletableFuture.allOf(
              items.stream()
                  .map(item -> CompletableFuture.runAsync(() -> action.accept(item), threads))
                  .toArray(CompletableFuture<?>[]::new))
          .join();
    } catch (CompletionException e) {
      throw unwrap(e);
    } finally {
      threads.shutdown();
    }
  }

  static RuntimeException unwrap(Throwable failure) {
    Throwable cause =
        failure instanceof CompletionException && failure.getCause() != null
            ? failure.getCause()
            : failure;
    if (cause instanceof Error error) {
      throw error;
    }
    return cause instanceof RuntimeException unchecked
        ? unchecked
        : new IllegalStateException(cause);
  }
}

package dev.firn.catalog.concurrent;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToLongFunction;

/**
 * Runs tasks that read or write the lake so that their requests overlap.
 *
 * <p>The calling thread works through the tasks itself. Whenever a task is about to wait for a
 * request, one more thread joins in. So tasks on a local disk, or served from a cache, use no other
 * thread and cost what a loop costs. Calls may be nested to any depth: threads and memory for the
 * helpers are bounded for the whole process, and a call that gets none goes on alone.
 *
 * <p>A call returns or throws only when all tasks that it has started have ended. After a failure
 * it starts no more, and throws the first failure as it was thrown. An interrupt is passed on to
 * the running tasks, and stays set.
 */
public final class Overlap {
  /** What one table's commit is taken to need of the heap, beside its buffered changes. */
  private static final long BYTES_PER_TABLE = 32L << 20;

  private static final int MAX_TABLES =
      (int) Math.min(RequestLimit.MAX_REQUESTS, Runtime.getRuntime().maxMemory() / BYTES_PER_TABLE);

  /** No more requests than this are in flight for one table's files. */
  static final int MAX_FILES = (RequestLimit.MAX_REQUESTS + 1) / 2;

  private Overlap() {}

  /** For tasks that hold little memory. */
  public static <T> void forEach(Collection<T> items, Consumer<T> task) {
    forEach(items, item -> 0, task);
  }

  /**
   * For tasks whose number at once must also fit in memory.
   *
   * @param bytes about how much memory an item's task holds, or how much it uploads
   */
  public static <T> void forEach(Collection<T> items, ToLongFunction<T> bytes, Consumer<T> task) {
    if (items.size() < 2) {
      items.forEach(task);
      return;
    }
    List<T> list = List.copyOf(items);
    new TaskGroup(
            list.size(),
            MAX_FILES,
            index -> bytes.applyAsLong(list.get(index)),
            index -> task.accept(list.get(index)))
        .runAll(1);
  }

  /** Returns the results in the order of the items. They are all in memory at once. */
  public static <T, R> List<R> map(Collection<T> items, Function<T, R> task) {
    List<R> results = new ArrayList<>(items.size());
    try (ReadAhead<R> ahead = readAhead(items, item -> 0, task)) {
      ahead.forEachRemaining(results::add);
    }
    return results;
  }

  /**
   * Gives the results one by one, in the order of the items, and fetches a bounded number ahead.
   *
   * @param bytes about how much memory an item's result holds
   */
  public static <T, R> ReadAhead<R> readAhead(
      Collection<T> items, ToLongFunction<T> bytes, Function<T, R> fetch) {
    List<T> list = List.copyOf(items);
    return new ReadAhead<>(
        list.size(),
        index -> bytes.applyAsLong(list.get(index)),
        index -> fetch.apply(list.get(index)));
  }

  /**
   * For a task per table. Several run from the start, as they also compute and wait for the disk.
   * Every table gets its turn even if some fail, and then the first failure is thrown.
   */
  public static <T> void forEachTable(Collection<T> tables, Consumer<T> task) {
    if (tables.size() < 2) {
      tables.forEach(task);
      return;
    }
    List<T> list = List.copyOf(tables);
    int threads = Math.max(ParallelTasks.COMMIT_THREADS, MAX_TABLES);
    new TaskGroup(list.size(), threads, index -> 0, index -> task.accept(list.get(index)))
        .perTable()
        .runAll(ParallelTasks.COMMIT_THREADS);
  }

  /**
   * Says that this thread is about to wait for the network, so that other tasks start meanwhile.
   * {@link RequestLimit} does so for each request.
   */
  public static void beforeWaiting() {
    TaskGroup.addHelpersToCurrent();
  }
}

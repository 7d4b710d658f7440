package dev.firn.catalog.concurrent;

import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;

/** Runs tasks on several threads, and returns only when all of them have ended. */
public final class ParallelTasks {
  /** Commits mostly wait for storage, so more of them than cores run at once. */
  public static final int COMMIT_THREADS =
      Math.min(16, 2 * Runtime.getRuntime().availableProcessors());

  private ParallelTasks() {}

  /** Runs the action for every item, even if some fail, and then throws the first failure. */
  public static <T> void forEach(Collection<T> items, int threads, Consumer<T> action) {
    if (items.size() < 2) {
      items.forEach(action);
      return;
    }
    ExecutorService pool = Executors.newFixedThreadPool(Math.min(threads, items.size()));
    try {
      CompletableFuture.allOf(
              items.stream()
                  .map(item -> CompletableFuture.runAsync(() -> action.accept(item), pool))
                  .toArray(CompletableFuture<?>[]::new))
          .join();
    } catch (CompletionException e) {
      throw unchecked(Objects.requireNonNullElse(e.getCause(), e));
    } finally {
      pool.shutdown();
    }
  }

  /** Makes another thread's failure throwable on this one. An {@link Error} is thrown at once. */
  public static RuntimeException unchecked(Throwable failure) {
    if (failure instanceof Error error) {
      throw error;
    }
    return failure instanceof RuntimeException unchecked
        ? unchecked
        : new IllegalStateException(failure);
  }
}

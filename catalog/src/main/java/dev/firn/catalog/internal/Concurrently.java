package dev.firn.catalog.internal;

import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;

/** Work on several threads that is over, one way or the other, when the call returns. */
public final class Concurrently {
  /** Commits mostly wait for storage, so more of them than cores run at once. */
  public static final int COMMITS = Math.min(16, 2 * Runtime.getRuntime().availableProcessors());

  private Concurrently() {}

  /** Acts on every item, then throws the first failure if there was one. */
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

  /** A failure from another thread, to be thrown on this one. */
  public static RuntimeException unchecked(Throwable failure) {
    if (failure instanceof Error error) {
      throw error;
    }
    return failure instanceof RuntimeException unchecked
        ? unchecked
        : new IllegalStateException(failure);
  }
}

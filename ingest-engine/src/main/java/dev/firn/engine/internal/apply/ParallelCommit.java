package dev.firn.engine.internal.apply;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ParallelTasks;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Commits tables side by side, without waiting for ever for the last. One table's commit can take
 * very long, as when it fills a cold index, or scans what another engine has written.
 */
public final class ParallelCommit {
  private ParallelCommit() {}

  /**
   * Runs a commit, or a step of one, for each table, and returns those that are still under way
   * when none has ended for a time. Throws the first failure, once all have ended.
   */
  public static Map<TableApplier, CompletableFuture<?>> run(
      List<TableApplier> appliers, Consumer<TableApplier> step, Duration timeout) {
    Map<TableApplier, CompletableFuture<?>> commits = new LinkedHashMap<>();
    if (appliers.isEmpty()) {
      return commits;
    }
    appliers.forEach(applier -> commits.put(applier, new CompletableFuture<>()));
    Map<TableApplier, CompletableFuture<?>> all = Map.copyOf(commits);
    Semaphore ended = new Semaphore(0);
    Consumer<TableApplier> commit =
        applier -> {
          CompletableFuture<?> outcome = requireNonNull(all.get(applier));
          try {
            step.accept(applier);
            outcome.complete(null);
          } catch (RuntimeException | Error e) {
            outcome.completeExceptionally(e);
          }
          ended.release();
        };
    // On a thread of its own, as this one must be free to leave slow commits behind.
    new Thread(() -> Overlap.forEachTable(appliers, commit), "firn-commit").start();
    int left = appliers.size();
    try {
      while (left > 0 && ended.tryAcquire(timeout.toNanos(), TimeUnit.NANOSECONDS)) {
        left--;
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    commits.values().removeIf(each -> each.isDone() && !each.isCompletedExceptionally());
    if (commits.values().stream().anyMatch(CompletableFuture::isDone)) {
      try {
        CompletableFuture.allOf(commits.values().toArray(CompletableFuture<?>[]::new)).join();
        commits.clear();
      } catch (CompletionException e) {
        throw ParallelTasks.unchecked(Objects.requireNonNullElse(e.getCause(), e));
      }
    }
    return commits;
  }
}

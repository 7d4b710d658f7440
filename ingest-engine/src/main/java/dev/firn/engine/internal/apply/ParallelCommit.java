package dev.firn.engine.internal.apply;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.source.SourcePosition;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Commits tables side by side, without waiting for ever for the last. One table's commit can take
 * very long, as when it fills a cold index, or scans what another engine has written.
 */
public final class ParallelCommit {
  private ParallelCommit() {}

  /**
   * Runs the commits, and returns those that are still under way when none has ended for a time.
   * Throws the first failure, once all have ended.
   */
  public static Map<TableApplier, CompletableFuture<?>> run(
      List<TableApplier> appliers, SourcePosition position, Duration timeout) {
    Map<TableApplier, CompletableFuture<?>> commits = new LinkedHashMap<>();
    if (appliers.isEmpty()) {
      return commits;
    }
    ExecutorService pool =
        Executors.newFixedThreadPool(Math.min(ParallelTasks.COMMIT_THREADS, appliers.size()));
    Semaphore ended = new Semaphore(0);
    for (TableApplier applier : appliers) {
      CompletableFuture<Boolean> commit = new CompletableFuture<>();
      commits.put(applier, commit);
      pool.execute(
          () -> {
            try {
              applier.commit(position);
              commit.complete(true);
            } catch (RuntimeException | Error e) {
              commit.completeExceptionally(e);
            }
            ended.release();
          });
    }
    pool.shutdown();
    int left = appliers.size();
    try {
      while (left > 0 && ended.tryAcquire(timeout.toNanos(), TimeUnit.NANOSECONDS)) {
        left--;
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    commits.values().removeIf(commit -> commit.isDone() && !commit.isCompletedExceptionally());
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

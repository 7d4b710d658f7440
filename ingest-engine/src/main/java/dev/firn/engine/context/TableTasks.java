package dev.firn.engine.context;

import dev.firn.engine.plan.LakeTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;

/**
 * What other threads ask a session to do with its tables. A task stays here, across sessions, until
 * its result is complete or cancelled. Thread-safe.
 */
public final class TableTasks {
  /** One request. */
  public sealed interface Task {
    CompletableFuture<?> result();
  }

  /**
   * A new copy of a table, by its name in the lake.
   *
   * @param result why the table is parked instead, if it is
   */
  public record Recopy(String table, CompletableFuture<Optional<String>> result) implements Task {}

  /** A new copy of every table. */
  public record RecopyAll(CompletableFuture<Void> result) implements Task {}

  /**
   * Work that needs a table to itself.
   *
   * @param doing a sentence for the table's status meanwhile
   */
  public record Work<T>(
      String table,
      String doing,
      BiFunction<PipelineContext, LakeTable, T> work,
      CompletableFuture<T> result)
      implements Task {
    /** Completes the result, unless the session has cut the work short. */
    public void run(PipelineContext context, LakeTable target) {
      try {
        T value = work.apply(context.cancelledWhen(result::isCancelled), target);
        if (!context.isCancelled()) {
          result.complete(value);
        }
      } catch (RuntimeException e) {
        if (!(e instanceof CancellationException && context.isCancelled())) {
          result.completeExceptionally(e);
        }
      }
    }
  }

  private final List<Task> tasks = new ArrayList<>();
  private volatile long added;

  /**
   * Asks for a new copy, or joins one that is under way. The result is empty once the table is back
   * in a checkpoint. It fails with {@code BadSettings} for a table that the pipeline does not have.
   */
  public CompletableFuture<Optional<String>> recopy(String table) {
    return add(new Recopy(table, new CompletableFuture<>())).result();
  }

  /**
   * Asks for a new copy of every table. A session that finds this when it begins also accepts a gap
   * in the log. It is complete when every table is copied or parked.
   */
  public CompletableFuture<Void> recopyAll() {
    return add(new RecopyAll(new CompletableFuture<>())).result();
  }

  /**
   * Takes a table out of the stream, with its log held and no writer open, and runs some work on a
   * thread of its own. The work must keep the table's position, must not use the context's source,
   * and must end soon after {@link PipelineContext#isCancelled}. It waits for a copy of the table.
   */
  public <T> CompletableFuture<T> withTable(
      String table, String doing, BiFunction<PipelineContext, LakeTable, T> work) {
    return add(new Work<>(table, doing, work, new CompletableFuture<>())).result();
  }

  /** The tasks that are not complete, oldest first. */
  public synchronized List<Task> open() {
    tasks.removeIf(task -> task.result().isDone());
    return List.copyOf(tasks);
  }

  /** How many tasks have ever been added. */
  public long count() {
    return added;
  }

  private synchronized <T extends Task> T add(T task) {
    tasks.add(task);
    added = added + 1;
    return task;
  }
}

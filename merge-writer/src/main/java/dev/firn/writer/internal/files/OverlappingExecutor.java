package dev.firn.writer.internal.files;

import dev.firn.catalog.concurrent.Overlap;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Runs Iceberg's work on manifests through {@link Overlap}. Iceberg's own pool has a thread for
 * each core, and is polled in steps of 10 ms, which is longer than that work takes on a local disk.
 *
 * <p>Iceberg submits a task for each manifest, and then asks whether they are done. They wait until
 * it asks, and then all run. A task without a future runs at once.
 */
public final class OverlappingExecutor extends ThreadPoolExecutor {
  private final List<Runnable> submitted = new ArrayList<>();

  /** The pool never starts a thread, since no task reaches it. */
  public OverlappingExecutor() {
    super(0, 1, 0, TimeUnit.SECONDS, new SynchronousQueue<>());
  }

  @Override
  public void execute(Runnable task) {
    task.run();
  }

  @Override
  public Future<?> submit(Runnable task) {
    return submit(Executors.callable(task));
  }

  @Override
  public synchronized <T> Future<T> submit(Callable<T> task) {
    DeferredTask<T> future = new DeferredTask<>(task);
    submitted.add(future);
    return future;
  }

  private void runSubmitted() {
    List<Runnable> tasks;
    synchronized (this) {
      tasks = List.copyOf(submitted);
      submitted.clear();
    }
    Overlap.forEach(tasks, Runnable::run);
  }

  private final class DeferredTask<T> extends FutureTask<T> {
    DeferredTask(Callable<T> task) {
      super(task);
    }

    @Override
    public boolean isDone() {
      runSubmitted();
      return super.isDone();
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
      runSubmitted();
      return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit)
        throws InterruptedException, ExecutionException, TimeoutException {
      runSubmitted();
      return super.get(timeout, unit);
    }
  }
}

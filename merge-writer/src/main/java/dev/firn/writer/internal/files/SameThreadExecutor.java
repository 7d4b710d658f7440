package dev.firn.writer.internal.files;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Runs each task at once, in the caller. Iceberg polls for the end of work in its own pool, in
 * steps of 10 ms, which is longer than a commit's work on manifests takes.
 */
public final class SameThreadExecutor extends ThreadPoolExecutor {
  public static final ExecutorService INSTANCE = new SameThreadExecutor();

  /** The pool never starts a thread, since no task reaches it. */
  private SameThreadExecutor() {
    super(0, 1, 0, TimeUnit.SECONDS, new SynchronousQueue<>());
  }

  @Override
  public void execute(Runnable task) {
    task.run();
  }
}

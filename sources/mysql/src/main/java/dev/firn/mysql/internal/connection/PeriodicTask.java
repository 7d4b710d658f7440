package dev.firn.mysql.internal.connection;

import dev.firn.catalog.concurrent.DaemonThreads;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** Runs a task again and again in the background, until that fails or this is closed. */
public final class PeriodicTask implements AutoCloseable {
  private final ScheduledExecutorService executor;

  @SuppressWarnings("FutureReturnValueIgnored")
  public // the tasks use connections, whose other users meet a failure too
  PeriodicTask(String name, Duration pause, Runnable task) {
    executor =
        Executors.newSingleThreadScheduledExecutor(work -> DaemonThreads.newThread(name, work));
    executor.scheduleWithFixedDelay(
        task, pause.toMillis(), pause.toMillis(), TimeUnit.MILLISECONDS);
  }

  @Override
  public void close() {
    executor.shutdown();
  }
}

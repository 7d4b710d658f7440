package dev.firn.engine.internal.mysql;

import dev.firn.catalog.internal.Daemons;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** Runs a task again and again in the background, until that fails or this is closed. */
final class Repeater implements AutoCloseable {
  private final ScheduledExecutorService executor;

  @SuppressWarnings(
      "FutureReturnValueIgnored") // the tasks use connections, whose other users meet a failure too
  Repeater(String name, Duration pause, Runnable task) {
    executor = Executors.newSingleThreadScheduledExecutor(work -> Daemons.thread(name, work));
    executor.scheduleWithFixedDelay(
        task, pause.toMillis(), pause.toMillis(), TimeUnit.MILLISECONDS);
  }

  @Override
  public void close() {
    executor.shutdown();
  }
}

package dev.firn.query;

import dev.firn.engine.runtime.IngestEngine;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** {@code firn run} on a thread of this JVM. Closing stops it, and throws what it threw. */
final class BackgroundRun implements AutoCloseable {
  private final IngestEngine engine;
  private final CompletableFuture<Void> ended;

  BackgroundRun(IngestEngine engine) {
    this.engine = engine;
    this.ended = CompletableFuture.runAsync(engine::run, task -> new Thread(task, "run").start());
  }

  /** Waits for a condition, and fails at once if the service ends first. */
  void await(String what, BooleanSupplier condition) {
    Await.until(
        what,
        () -> {
          if (ended.isDone()) {
            ended.join();
            throw new AssertionError("The service ended before " + what);
          }
          return condition.getAsBoolean();
        });
  }

  @Override
  public void close() {
    engine.control().stop();
    ended.orTimeout(Await.TIMEOUT.toSeconds(), TimeUnit.SECONDS).join();
  }
}

package dev.firn.query;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/** Runs a script on the source again and again, until closed. */
final class BackgroundLoad implements AutoCloseable {
  private final AtomicBoolean running = new AtomicBoolean(true);
  private final CompletableFuture<Void> ended;

  BackgroundLoad(PostgresPipeline pipeline, String script) {
    Runnable loop =
        () -> {
          try (Connection connection = pipeline.source().connect()) {
            while (running.get()) {
              PostgresTestDatabase.execute(connection, script + "; SELECT pg_sleep(0.02)");
            }
          } catch (SQLException e) {
            throw new IllegalStateException(e);
          }
        };
    ended = CompletableFuture.runAsync(loop, task -> new Thread(task, "load").start());
  }

  @Override
  public void close() {
    running.set(false);
    ended.join();
  }
}
